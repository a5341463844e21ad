"""Chooses and describes each target's candidates, from events up to its cutoff."""

from typing import NamedTuple

import numpy as np

from .._jit import bare_kernel, inner_kernel
from ..data.index import Catalogue, Log
from ..data.schema import EARLIER_VOLUME, NEXT_VOLUME, REPEAT, SAME_GROUP, VOTE, WARM
from ..ops.simd import add_to, load
from . import features as f
from .history import (
    BEFORE_LAST,
    COUNT,
    GROUP_STAYS,
    LAST,
    SERIES_STAYS,
    START,
    History,
    move_to,
)
from .selection import keep_top
from .trend import count_recent
from .votes import AS_SUMS, NUM_BALLOTS, Ballots, count_ballot

#: How many of the last events are searched for series and for items to repeat.
LOOK_BACK = 512
#: How many volumes are searched, from the one last taken, for one that is on offer.
LOOK_ALONG = 64
#: The weight of a ballot, relative to that of the next later event.
BALLOT_DECAY = 0.7
#: The leading bits of a cutoff that the ballots of all but the last event heed.
BALLOT_STEP_BITS = 4


class Rules(NamedTuple):
    """The most candidates of each kind; votes fill what room the others leave."""

    num_series: int
    num_groups: int
    num_repeats: int
    max_takers: int
    trend: bool
    exclude_seen: bool


class Groups(NamedTuple):
    """Group g offers `item[ptr[g]]` to `item[ptr[g + 1] - 1]`."""

    ptr: np.ndarray
    item: np.ndarray


class Asked(NamedTuple):
    """Targets: their histories' slots, and when they are asked."""

    start: np.ndarray
    end: np.ndarray
    cut: np.ndarray  # `start` where earlier slots are left out, or else -1.
    cutoff: np.ndarray
    step: np.ndarray
    ballot_step: np.ndarray
    time: np.ndarray


class Found(NamedTuple):
    """`Candidates` as arrays, for all targets or for one."""

    item: np.ndarray
    features: np.ndarray
    kind: np.ndarray
    source: np.ndarray


class Desk(NamedTuple):
    """One thread's working memory, with an entry for each item."""

    column: np.ndarray  # 1 + its place among the present candidates, or 0.
    total: np.ndarray  # Zero between targets.
    trend: np.ndarray  # The counts as of `trend_step - 2`.
    trend_step: np.ndarray
    listed: np.ndarray  # Spare room, as is the next.
    weight: np.ndarray

    @classmethod
    def empty(cls, size: int) -> 'Desk':
        return cls(
            np.zeros(size, np.int32),
            np.zeros(size, np.float32),
            np.zeros((size, 3), np.float32),
            np.zeros(size, np.int64),
            np.zeros(2 * size + 1, np.int32),
            np.zeros(size, np.float32),
        )


class _Target(NamedTuple):
    start: int
    end: int
    cutoff: int
    step: int
    ballot_step: int
    time: float


@bare_kernel
def propose(
    own: Log,
    public: Log,
    items: Catalogue,
    groups: Groups,
    rules: Rules,
    asked: Asked,
    first: int,
    stop: int,
    out: Found,
    history: History,
    ballots: Ballots,
    desk: Desk,
) -> None:
    """Fills the rows `first` to `stop - 1` of `out`."""
    for t in range(first, stop):
        target = _Target(
            asked.start[t],
            asked.end[t],
            asked.cutoff[t],
            asked.step[t],
            asked.ballot_step[t],
            asked.time[t],
        )
        row = Found(out.item[t], out.features[t], out.kind[t], out.source[t])
        row.item[:], row.kind[:], row.source[:] = -1, 0, -1
        row.features.fill(0)
        if target.end == target.start:
            continue
        if target.start != history.span[START]:
            ballots.key[:] = -1  # They leave out what the tally had as seen.
        move_to(history, own, items, target.start, target.end)
        size = _add_volumes(own, items, rules, target, history, desk, row)
        size = _add_repeats(own, items, rules, target, history, desk, row, size)
        size = _add_group(
            own, public, items, groups, rules, target, history, desk, row, size
        )
        if rules.max_takers > 0:
            _count_ballots(own, public, rules, target, history, ballots, desk)
            size = _add_votes(items, rules, target, history, ballots, desk, row, size)
            _describe_votes(own, target, ballots, desk, row, size)
        _describe_items(public, rules, target, desk, row, size)
        _describe_ties(own, items, target, history, row, size)
        for k in range(size):
            desk.column[row.item[k]] = 0
    move_to(history, own, items, -1, -1)


@inner_kernel
def _put(
    row: Found, column: np.ndarray, size: int, item: int, kind: int, source: int
) -> int:
    """Appends a candidate that is new and has room, and returns their number."""
    if column[item] or size == len(row.item):
        return size
    row.item[size], row.kind[size], row.source[size] = item, kind, source
    column[item] = size + 1
    return size + 1


@inner_kernel
def _add_volumes(
    own: Log,
    items: Catalogue,
    rules: Rules,
    target: _Target,
    history: History,
    desk: Desk,
    row: Found,
) -> int:
    """For each series, latest first: two volumes after the last taken, one before."""
    size, limit = 0, min(rules.num_series, len(row.item))
    for slot in range(
        target.end - 1, max(target.start, target.end - LOOK_BACK) - 1, -1
    ):
        last = own.item[slot]
        series = items.series[last]
        if size == limit:
            break
        if series < 0 or history.series[series, LAST] != slot:
            continue
        for way, wanted, kind in ((1, 2, NEXT_VOLUME), (-1, 1, EARLIER_VOLUME)):
            position, found = items.position[last], 0
            for distance in range(1, LOOK_ALONG + 1):
                at = items.shelf_place[last] + way * distance
                if size == limit or not 0 <= at < len(items.shelf):
                    break
                item = items.shelf[at]
                is_further = items.position[item] != position
                if items.series[item] != series or (is_further and found == wanted):
                    break
                is_seen = rules.exclude_seen and history.item[item, COUNT] > 0
                is_edition = items.position[item] == items.position[last]
                if not (is_seen or is_edition or items.release[item] > target.time):
                    position, found = items.position[item], found + is_further
                    role = f.EARLIER if way < 0 else f.NEXT + found - 1
                    row.features[size, role] = f.YES
                    size = _put(row, desk.column, size, item, kind, last)
    return size


@inner_kernel
def _add_repeats(
    own: Log,
    items: Catalogue,
    rules: Rules,
    target: _Target,
    history: History,
    desk: Desk,
    row: Found,
    size: int,
) -> int:
    """The user's own items that were taken most often or just now."""
    if rules.num_repeats == 0:
        return size
    count = 0
    for ago in range(min(target.end - target.start, LOOK_BACK)):
        item = own.item[target.end - 1 - ago]
        is_latest = history.item[item, LAST] == target.end - 1 - ago
        if is_latest and items.release[item] <= target.time:
            desk.listed[count] = item
            desk.weight[count] = history.item[item, COUNT] + 16 / (1 + ago)
            count += 1
    for k in range(keep_top(desk.listed, desk.weight, count, rules.num_repeats)):
        size = _put(row, desk.column, size, desk.listed[k], REPEAT, desk.listed[k])
    return size


@inner_kernel
def _add_group(
    own: Log,
    public: Log,
    items: Catalogue,
    groups: Groups,
    rules: Rules,
    target: _Target,
    history: History,
    desk: Desk,
    row: Found,
    size: int,
) -> int:
    """The most taken items of the last event's group, then of the groups before."""
    room = rules.num_groups
    for slot in range(
        target.end - 1, max(target.start, target.end - NUM_BALLOTS) - 1, -1
    ):
        group = items.group[own.item[slot]]
        if room == 0:
            break
        if group < 0 or history.group[group, LAST] != slot:
            continue
        count = 0
        for item in groups.item[groups.ptr[group] : groups.ptr[group + 1]]:
            is_seen = rules.exclude_seen and history.item[item, COUNT] > 0
            if not (is_seen or desk.column[item] or items.release[item] > target.time):
                if desk.trend_step[item] != target.step + 2:
                    _count_trend(public, desk, item, target.step)
                desk.listed[count] = item
                desk.weight[count] = 1 + desk.trend[item, 2] + 4 * desk.trend[item, 1]
                count += 1
        share = room if slot == target.end - 1 else (room + 1) // 2
        count = keep_top(desk.listed, desk.weight, count, share)
        for k in range(count):
            size = _put(
                row, desk.column, size, desk.listed[k], SAME_GROUP, own.item[slot]
            )
        room -= count
    return size


@inner_kernel
def _count_ballots(
    own: Log,
    public: Log,
    rules: Rules,
    target: _Target,
    history: History,
    ballots: Ballots,
    desk: Desk,
) -> None:
    for slot in range(max(target.start, target.end - NUM_BALLOTS), target.end):
        # Older ballots lag behind the cutoff, so that the next targets can reuse them.
        cutoff = max(own.ordinal[slot], target.ballot_step)
        if slot == target.end - 1:
            cutoff = target.cutoff
        row = slot % NUM_BALLOTS
        if ballots.key[row, 0] != slot or ballots.key[row, 1] != cutoff:
            count_ballot(
                ballots,
                own,
                public,
                slot,
                cutoff,
                rules.max_takers,
                history.item,
                rules.exclude_seen,
                desk.listed,
                desk.weight,
            )


@inner_kernel
def _add_votes(
    items: Catalogue,
    rules: Rules,
    target: _Target,
    history: History,
    ballots: Ballots,
    desk: Desk,
    row: Found,
    size: int,
) -> int:
    """Fills the row with the items that have the highest total over all ballots."""
    total, listed, count = desk.total, desk.listed, 0
    decay = np.float32(1)
    for rank in range(min(NUM_BALLOTS, target.end - target.start)):
        ballot = (target.end - 1 - rank) % NUM_BALLOTS
        for k in range(ballots.size[ballot]):
            item = ballots.item[ballot, k]
            listed[count] = item
            count += total[item] == 0
            total[item] += decay * ballots.weight[ballot, k]
        decay *= np.float32(BALLOT_DECAY)
    for k in range(count):
        item = listed[k]
        is_seen = rules.exclude_seen & (history.item[item, COUNT] > 0)
        is_out = items.release[item] <= target.time
        desk.weight[k] = total[item] * (
            is_out & (not is_seen) & (desk.column[item] == 0)
        )
        total[item] = 0
    for k in range(keep_top(listed, desk.weight, count, len(row.item) - size)):
        size = _put(row, desk.column, size, listed[k], VOTE, -1)
    return size


@inner_kernel
def _describe_votes(
    own: Log, target: _Target, ballots: Ballots, desk: Desk, row: Found, size: int
) -> None:
    features, strongest, hits = row.features, desk.weight, desk.listed
    strongest[:size] = 0
    decay = np.float32(1)
    for rank in range(min(NUM_BALLOTS, target.end - target.start)):
        slot, band = target.end - 1 - rank, f.BAND_OF_RANK[rank]
        ballot, count = slot % NUM_BALLOTS, 0
        for k in range(ballots.size[ballot]):
            hits[count] = k
            count += desk.column[ballots.item[ballot, k]] > 0
        for hit in range(count):
            k = hits[hit]
            at = desk.column[ballots.item[ballot, k]] - 1
            sums = load((ballots.sums[ballot], AS_SUMS), k)
            add_to((features[at], AS_SUMS), band, decay * sums)
            weight = decay * ballots.weight[ballot, k]
            features[at, f.VOTE_TOTAL] += weight
            features[at, f.VOTE_BALLOTS] += 1
            if row.kind[at] == VOTE and weight > strongest[at]:
                strongest[at], row.source[at] = weight, own.item[slot]
        decay *= np.float32(BALLOT_DECAY)
    best = np.float32(1e-9)
    for at in range(size):
        best = max(best, features[at, f.VOTE_TOTAL])
    for at in range(size):
        features[at, f.VOTE_SHARE] = 10 * features[at, f.VOTE_TOTAL] / best
        features[at, f.TAKERS] = ballots.num_takers[(target.end - 1) % NUM_BALLOTS] / 8


@inner_kernel
def _count_trend(public: Log, desk: Desk, item: int, step: int) -> None:
    counts = count_recent(public.item_ptr, public.taker_ordinal, item, step)
    desk.trend[item, 0], desk.trend[item, 1], desk.trend[item, 2] = counts
    desk.trend_step[item] = step + 2


@inner_kernel
def _describe_items(
    public: Log, rules: Rules, target: _Target, desk: Desk, row: Found, size: int
) -> None:
    for at in range(size):
        item = row.item[at]
        first = public.item_ptr[item]
        if (
            first < public.item_ptr[item + 1]
            and public.taker_ordinal[first] <= target.cutoff
        ):
            row.features[at, WARM] = 1
        if rules.trend:
            if desk.trend_step[item] != target.step + 2:
                _count_trend(public, desk, item, target.step)
            row.features[at, f.TREND_SHORT] = desk.trend[item, 0]
            row.features[at, f.TREND_LONG] = desk.trend[item, 1] / 2
            row.features[at, f.TREND_ALL] = desk.trend[item, 2] / 8


@inner_kernel
def _describe_ties(
    own: Log, items: Catalogue, target: _Target, history: History, row: Found, size: int
) -> None:
    """What the user has had to do with each candidate, its series and its group."""
    out, length, now = row.features, target.end - target.start, target.end - 1
    for at in range(size):
        item = row.item[at]
        series, group = items.series[item], items.group[item]
        out[at, f.HISTORY_LENGTH] = length / 16
        if history.series[series, COUNT] > 0:
            ago = now - history.series[series, LAST]
            last = items.position[own.item[now - ago]]
            before = items.position[own.item[history.series[series, BEFORE_LAST]]]
            ahead = items.position[item] - last
            out[at, f.SERIES_IS_LAST] = f.YES * (ago == 0)
            out[at, f.SERIES_RECENCY] = 64 / (1 + ago)
            out[at, f.SERIES_COUNT] = history.series[series, COUNT]
            out[at, f.SERIES_STAY_RATE] = 20 * history.span[SERIES_STAYS] / (length + 4)
            out[at, f.JUST_LATER] = f.YES * (ahead == 1)
            out[at, f.JUST_EARLIER] = f.YES * (ahead == -1)
            out[at, f.SAME_DIRECTION] = f.YES * (ahead * (last - before) > 0)
        elif series >= 0:
            out[at, f.UNBEGUN_FIRST + (items.position[item] > 1)] = f.YES
        if history.group[group, COUNT] > 0:
            ago = now - history.group[group, LAST]
            out[at, f.GROUP_IS_LAST] = f.YES * (ago == 0)
            out[at, f.GROUP_RECENCY] = 64 / (1 + ago)
            out[at, f.GROUP_COUNT] = history.group[group, COUNT]
            out[at, f.GROUP_STAY_RATE] = 20 * history.span[GROUP_STAYS] / (length + 4)
        if history.item[item, COUNT] > 0:
            out[at, f.REPEAT_COUNT] = history.item[item, COUNT]
            out[at, f.REPEAT_RECENCY] = 64 / (1 + now - history.item[item, LAST])
            out[at, f.REPEAT_SHARE] = 50 * history.item[item, COUNT] / (length + 4)
