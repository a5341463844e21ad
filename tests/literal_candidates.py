"""One target's candidates and their evidence, with lists, dicts and loops.

Of the package it takes only the tuned constants and the names of the columns.
"""

from collections import Counter, defaultdict
from itertools import pairwise

from literal_sampler import events_of, is_out

from torch_geometric_hsal.data import schema
from torch_geometric_hsal.sampler import candidate_kernel as kernel
from torch_geometric_hsal.sampler import features as f
from torch_geometric_hsal.sampler import trend, votes
from torch_geometric_hsal.sampler.candidates import MAX_GROUP_SIZE


def leading_bits(number, count):
    digits = f'{number:b}'
    return int(digits[:count].ljust(len(digits), '0'), 2) if number > 0 else number


def literal_trend(events, item, cutoff):
    step = leading_bits(cutoff, trend.STEP_BITS)
    ages = [step - e.ordinal for e in events if e.item == item and not e.private]
    return [sum(0 <= age < int(w * (step + 1)) for age in ages) for w in trend.WINDOWS]


def heaviest(weights, count):
    """The heaviest keys in their order; of equal ones the first."""
    top = sorted(weights, key=lambda key: -weights[key])[:count]
    return [key for key in weights if key in top]


def in_weight(sums):
    return sum(sums[column] * share for column, share in enumerate(votes.IN_WEIGHT))


class LiteralTarget:
    """A user at a cutoff, who asks at `time`. `rules` are a sampler's."""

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
        self.ballots = []
        if rules.max_takers > 0:
            ranks = range(min(votes.NUM_BALLOTS, len(self.own)))
            self.ballots = [self.ballot(rank) for rank in ranks]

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
        for last in self.last_of_each(self.series, kernel.LOOK_BACK):
            shelf = [i for i, s in enumerate(self.series) if s == self.series[last]]
            shelf.sort(key=self.position.__getitem__)
            at = shelf.index(last)
            for way, kind, roles in [
                (shelf[at + 1 :], schema.NEXT_VOLUME, [f.NEXT, f.NEXT_BUT_ONE]),
                (shelf[:at][::-1], schema.EARLIER_VOLUME, [f.EARLIER]),
            ]:
                editions = defaultdict(list)
                for i in way[: kernel.LOOK_ALONG]:
                    if i in self.on_offer and self.position[i] != self.position[last]:
                        editions[self.position[i]].append(i)
                for role, volume in zip(roles, editions.values()):
                    found |= dict.fromkeys(volume, (kind, last, role))
        return dict(list(found.items())[: self.rules.num_series])

    def before_votes(self):
        """The volumes, repeats and items of groups, as `volumes` gives them."""
        found = self.volumes()
        weights = {
            i: self.latest.count(i) + 16 / (1 + self.latest.index(i))
            for i in self.latest[: kernel.LOOK_BACK]
            if i in self.on_offer
        }
        for i in heaviest(weights, self.rules.num_repeats):
            found.setdefault(i, (schema.REPEAT, i, None))

        room = self.rules.num_groups
        for last in self.last_of_each(self.group, votes.NUM_BALLOTS):
            group = [i for i, g in enumerate(self.group) if g == self.group[last]]
            weights = {}
            for i in group if len(group) <= MAX_GROUP_SIZE else []:
                if i in self.on_offer and i not in found:
                    _, lately, ever = literal_trend(self.public, i, self.cutoff)
                    weights[i] = ever + 4 * lately
            share = room if last == self.latest[0] else (room + 1) // 2
            for i in heaviest(weights, share):
                found[i] = (schema.SAME_GROUP, last, None)
                room -= 1
        return found

    def ballot(self, rank):
        """The number of takers of the user's `rank`-th last item, and their votes."""
        *before, event = self.own[: len(self.own) - rank]
        cutoff = self.cutoff
        if rank > 0:
            cutoff = max(event.ordinal, leading_bits(cutoff, kernel.BALLOT_STEP_BITS))
        public = [e for e in self.public if e.ordinal <= cutoff]
        takers = [e for e in public if e.item == event.item and e.user != self.user]
        takers = takers[::-1][: self.rules.max_takers]
        recent = {e.item for e in before[::-1][: votes.NUM_BALLOTS - 1]} - {event.item}
        seen = {e.item for e in [*before, event] if self.rules.exclude_seen}

        ballot, share = defaultdict(Counter), 100 / (len(takers) + 2)
        for age, taker in enumerate(takers):
            history = [e for e in public if e.user == taker.user]
            at = history.index(taker)
            around = [(k - at, e.item) for k, e in enumerate(history)]
            kinship = (
                sum(abs(d) <= votes.KIN_REACH and i in recent for d, i in around) ** 2
            )
            for offset, item in around:
                if not 0 < abs(offset) <= votes.REACH or item in seen:
                    continue
                near, far, kin = votes.JUST_BEFORE, votes.BEFORE, votes.KIN_BEFORE
                if offset > 0:
                    near, far, kin = votes.JUST_AFTER, votes.AFTER, votes.KIN_AFTER
                sums, distance = ballot[item], abs(offset)
                sums[near if distance == 1 else far] += share / distance
                sums[kin] += kinship * share / distance
                sums[votes.RECENT] += votes.RECENT_DECAY**age / distance
                sums[votes.NUMBER] += 1
        return len(takers), dict(ballot)

    def votes_for(self, item):
        """For each rank whose ballot has the item, its sums after the decay."""
        return {
            rank: Counter(
                {k: v * kernel.BALLOT_DECAY**rank for k, v in ballot[item].items()}
            )
            for rank, (_, ballot) in enumerate(self.ballots)
            if item in ballot
        }

    def total(self, item):
        return sum(map(in_weight, self.votes_for(item).values()))

    def evidence(self, item, role, best_total):
        """An item's features before their logarithm, each up to a constant factor."""
        x, length = Counter(), len(self.own)
        if role is not None:
            x[role] = 1
        for rank, sums in self.votes_for(item).items():
            x[f.VOTE_BALLOTS] += 1
            for column, value in sums.items():
                x[f.BAND_OF_RANK[rank] * votes.NUM_SUMS + column] += value
        if self.ballots:
            x[f.VOTE_TOTAL], x[f.TAKERS] = self.total(item), self.ballots[0][0]
            x[f.VOTE_SHARE] = self.total(item) / (best_total or 1)
        x[schema.WARM] = any(e.item == item for e in self.public)
        x[f.HISTORY_LENGTH] = length
        if self.rules.trend:
            counts = literal_trend(self.public, item, self.cutoff)
            x[f.TREND_SHORT], x[f.TREND_LONG], x[f.TREND_ALL] = counts

        for label, is_last, recency, count, stay_rate in [
            (
                self.series,
                f.SERIES_IS_LAST,
                f.SERIES_RECENCY,
                f.SERIES_COUNT,
                f.SERIES_STAY_RATE,
            ),
            (
                self.group,
                f.GROUP_IS_LAST,
                f.GROUP_RECENCY,
                f.GROUP_COUNT,
                f.GROUP_STAY_RATE,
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
                x[f.JUST_LATER], x[f.JUST_EARLIER] = ahead == 1, ahead == -1
                x[f.SAME_DIRECTION] = ahead * (taken[0] - taken[:2][-1]) > 0
            else:
                x[f.UNBEGUN_FIRST if self.position[item] == 1 else f.UNBEGUN_LATER] = 1
        if item in self.latest:
            x[f.REPEAT_COUNT] = self.latest.count(item)
            x[f.REPEAT_RECENCY] = 1 / (1 + self.latest.index(item))
            x[f.REPEAT_SHARE] = self.latest.count(item) / (length + 4)
        return [float(x[column]) for column in range(schema.NUM_FEATURES)]
