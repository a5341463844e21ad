"""One target's candidates and their evidence, with lists, dicts and loops.

Of the package it takes only the tuned constants and the names of the columns.
"""

from collections import Counter, defaultdict
from itertools import pairwise
from types import SimpleNamespace

from literal_sampler import events_of, is_out

from torch_geometric_hsal.candidates.built_in import FIRST_FEATURES, FIRST_KINDS
from torch_geometric_hsal.candidates.cooccurrence import CoOccurrence
from torch_geometric_hsal.candidates.cooccurrence_lists import IN_WEIGHT, SUMS
from torch_geometric_hsal.candidates.groups import Groups
from torch_geometric_hsal.candidates.own_history import Repeats
from torch_geometric_hsal.candidates.series import Series
from torch_geometric_hsal.candidates.trend import Trend

KIND = {name: number for number, name in enumerate(FIRST_KINDS)}
BANDS = ['last'] + ['near'] * 2 + ['far'] * (CoOccurrence.num_lists - 3)


def rules_of(sampler):
    """What a sampler's switches and size amount to."""
    size, on = sampler.num_candidates, {x.name: x for x in sampler.sources}
    return SimpleNamespace(
        num_series=-(-size // 4),
        num_groups=size // 8,
        num_repeats=0 if sampler.exclude_seen else -(-3 * size // 8),
        max_users=on['cooccurrence'].max_users if 'cooccurrence' in on else 0,
        trend='trend' in on,
        exclude_seen=sampler.exclude_seen,
    )


def leading_bits(number, count):
    digits = f'{number:b}'
    return int(digits[:count].ljust(len(digits), '0'), 2) if number > 0 else number


def literal_trend(events, item, cutoff):
    step = leading_bits(cutoff, Trend.step_bits)
    ages = [step - e.ordinal for e in events if e.item == item and not e.private]
    windows = (Trend.short, Trend.long, 1)
    return [sum(0 <= age < int(w * (step + 1)) for age in ages) for w in windows]


def heaviest(weights, count):
    """The heaviest keys in their order; of equal ones the first."""
    top = sorted(weights, key=lambda key: -weights[key])[:count]
    return [key for key in weights if key in top]


def in_weight(sums):
    return sum(sums[name] * share for name, share in zip(SUMS, IN_WEIGHT.tolist()))


class LiteralTarget:
    """A user at a cutoff, who asks at `time`. `rules` are from `rules_of`."""

    def __init__(self, data, user, cutoff, time, rules, series=True, groups=True):
        self.user, self.cutoff, self.rules = user, cutoff, rules
        past = [e for e in events_of(data) if e.ordinal <= cutoff]
        self.own = [e for e in past if e.user == user]
        self.public = [e for e in past if not e.private]
        self.latest = [e.item for e in reversed(self.own)]

        items, size = data['item'], data['item'].num_nodes
        self.position = items.position.tolist()
        self.series = items.series.tolist() if series else [-1] * size
        self.group = (
            items.group.tolist() if groups and 'group' in items else [-1] * size
        )
        self.on_offer = [
            i
            for i in range(size)
            if is_out(data, i, time) and not (rules.exclude_seen and i in self.latest)
        ]
        self.lists = []
        if rules.max_users > 0:
            ranks = range(min(CoOccurrence.num_lists, len(self.own)))
            self.lists = [self.neighbours_of(rank) for rank in ranks]

    def last_of_each(self, label, look_back):
        """For each series or group, latest first, the item last taken from it."""
        last = {}
        for item in self.latest[:look_back]:
            if label[item] >= 0:
                last.setdefault(label[item], item)
        return list(last.values())

    def volumes(self):
        """A dict from item to kind, source and the column of its role."""
        found = {}
        for last in self.last_of_each(self.series, Series.look_back):
            volumes = [i for i, s in enumerate(self.series) if s == self.series[last]]
            volumes.sort(key=self.position.__getitem__)
            at = volumes.index(last)
            for way, kind, roles in [
                (
                    volumes[at + 1 :],
                    KIND['next volume'],
                    ['next_volume', 'next_volume_but_one'],
                ),
                (volumes[:at][::-1], KIND['earlier volume'], ['earlier_volume']),
            ]:
                editions = defaultdict(list)
                for i in way[: Series.look_along]:
                    if i in self.on_offer and self.position[i] != self.position[last]:
                        editions[self.position[i]].append(i)
                for role, volume in zip(roles, editions.values()):
                    found |= dict.fromkeys(volume, (kind, last, role))
        return dict(list(found.items())[: self.rules.num_series])

    def before_cooccurrence(self):
        """The volumes, repeats and items of groups, as `volumes` gives them."""
        found = self.volumes()
        weights = {
            i: self.latest.count(i) + 16 / (1 + self.latest.index(i))
            for i in self.latest[: Repeats.look_back]
            if i in self.on_offer
        }
        for i in heaviest(weights, self.rules.num_repeats):
            found.setdefault(i, (KIND['repeat'], i, None))

        room = self.rules.num_groups
        for last in self.last_of_each(self.group, Groups.look_back):
            group = [i for i, g in enumerate(self.group) if g == self.group[last]]
            weights = {}
            for i in group if len(group) <= Groups.max_size else []:
                if i in self.on_offer and i not in found:
                    _, lately, ever = literal_trend(self.public, i, self.cutoff)
                    weights[i] = ever + 4 * lately
            share = room if last == self.latest[0] else (room + 1) // 2
            for i in heaviest(weights, share):
                found[i] = (KIND['same group'], last, None)
                room -= 1
        return found

    def neighbours_of(self, rank):
        """The number of users of the user's `rank`-th last item, and their sums."""
        *before, event = self.own[: len(self.own) - rank]
        cutoff = self.cutoff
        if rank > 0:
            cutoff = max(event.ordinal, leading_bits(cutoff, CoOccurrence.step_bits))
        public = [e for e in self.public if e.ordinal <= cutoff]
        others = [e for e in public if e.item == event.item and e.user != self.user]
        others = others[::-1][: self.rules.max_users]
        recent = {e.item for e in before[::-1][: CoOccurrence.num_lists - 1]} - {
            event.item
        }
        seen = {e.item for e in [*before, event] if self.rules.exclude_seen}

        found, share = defaultdict(Counter), 100 / (len(others) + 2)
        for age, other in enumerate(others):
            history = [e for e in public if e.user == other.user]
            at = history.index(other)
            around = [(k - at, e.item) for k, e in enumerate(history)]
            similarity = (
                sum(
                    abs(d) <= CoOccurrence.similarity_reach and i in recent
                    for d, i in around
                )
                ** 2
            )
            for offset, item in around:
                if not 0 < abs(offset) <= CoOccurrence.reach or item in seen:
                    continue
                near, far, similar = 'just_before', 'before', 'similar_before'
                if offset > 0:
                    near, far, similar = 'just_after', 'after', 'similar_after'
                sums, distance = found[item], abs(offset)
                sums[near if distance == 1 else far] += share / distance
                sums[similar] += similarity * share / distance
                sums['recent'] += CoOccurrence.user_decay**age / distance
                sums['number'] += 1
        return len(others), dict(found)

    def sums_for(self, item):
        """For each rank whose list has the item, its sums after the decay."""
        return {
            rank: Counter(
                {k: v * CoOccurrence.list_decay**rank for k, v in found[item].items()}
            )
            for rank, (_, found) in enumerate(self.lists)
            if item in found
        }

    def total(self, item):
        return sum(map(in_weight, self.sums_for(item).values()))

    def evidence(self, item, role, best_total):
        """An item's features before their logarithm, each up to a constant factor."""
        x, length = Counter(), len(self.own)
        if role is not None:
            x[role] = 1
        for rank, sums in self.sums_for(item).items():
            x['cooccurrence_lists'] += 1
            for column, value in sums.items():
                x[f'cooccurrence_{BANDS[rank]}_{column}'] += value
        if self.lists:
            x['cooccurrence_total'], x['cooccurrence_users'] = (
                self.total(item),
                self.lists[0][0],
            )
            x['cooccurrence_share'] = self.total(item) / (best_total or 1)
        x['warm'] = any(e.item == item for e in self.public)
        x['history_length'] = length
        if self.rules.trend:
            counts = literal_trend(self.public, item, self.cutoff)
            x['trend_short'], x['trend_long'], x['trend_all'] = counts

        for label, is_last, recency, count, stay_rate in [
            (
                self.series,
                'series_is_last',
                'series_recency',
                'series_count',
                'series_stay_rate',
            ),
            (
                self.group,
                'group_is_last',
                'group_recency',
                'group_count',
                'group_stay_rate',
            ),
        ]:
            labels = [label[i] for i in self.latest]
            if label[item] >= 0 and label[item] in labels:
                ago = labels.index(label[item])
                x[is_last], x[recency] = ago == 0, 1 / (1 + ago)
                x[count] = labels.count(label[item])
                x[stay_rate] = sum(a == b >= 0 for a, b in pairwise(labels)) / (
                    length + 4
                )
        if self.series[item] >= 0:
            taken = [
                self.position[i]
                for i in self.latest
                if self.series[i] == self.series[item]
            ]
            if taken:
                ahead = self.position[item] - taken[0]
                x['just_later'], x['just_earlier'] = ahead == 1, ahead == -1
                x['same_direction'] = ahead * (taken[0] - taken[:2][-1]) > 0
            else:
                x['unbegun_first' if self.position[item] == 1 else 'unbegun_later'] = 1
        if item in self.latest:
            x['repeat_count'] = self.latest.count(item)
            x['repeat_recency'] = 1 / (1 + self.latest.index(item))
            x['repeat_share'] = self.latest.count(item) / (length + 4)
        return [float(x[column]) for column in FIRST_FEATURES]
