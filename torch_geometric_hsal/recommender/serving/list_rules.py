"""The rules on series, groups and editions that turn a ranking into a list."""

from typing import NamedTuple, Self

import numpy as np

from ..._jit import bare_kernel, inner_kernel
from ..._options import RecommendOptions, SimilarOptions
from .places import Habits, Places
from .series_index import SeriesIndex, Volumes
from .works import WorkIndex

#: The columns of the walk's state, whose rows stand for items, works, series or groups.
#: The first seven hold the number of the last list for which the statement was true, so
#: that they need no clearing between lists. A series *waits* until its next volume is
#: listed. `_NEXT` holds that volume plus 1, and the last two count the present list.
_SERIES_BEGUN, _SERIES_CLOSED, _SERIES_WAITS = range(3)
_ITEM_TAKEN, _WORK_TAKEN, _ITEM_SEEN, _WORK_USED = range(3, 7)
_NEXT, _SERIES_COUNT, _GROUP_COUNT, _NUM_COLUMNS = range(7, 11)


class ItemRows(NamedTuple):
    """Some items for each list: list `t` has `item[start[t] : end[t]]`."""

    item: np.ndarray
    start: np.ndarray
    end: np.ndarray

    @classmethod
    def of_pairs(cls, row: np.ndarray, item: np.ndarray, num_rows: int) -> Self:
        """From pairs of a list's number and an item. Items keep their order."""
        count = np.bincount(row, minlength=num_rows)
        end = count.cumsum()
        return cls(item[row.argsort(kind='stable')], end - count, end)

    @classmethod
    def of_matrix(cls, item: np.ndarray) -> Self:
        """From a matrix with a row for each list."""
        start = np.arange(len(item)) * item.shape[1]
        return cls(item.ravel(), start, start + item.shape[1])

    def of_rows(self, rows: np.ndarray) -> 'ItemRows':
        """Those of some of the lists."""
        return ItemRows(self.item, self.start[rows], self.end[rows])


class _Rules(NamedTuple):
    """The options, and what they need to know of the items and the series."""

    k: int
    in_order: bool
    skip_editions: bool
    max_per_series: int
    max_per_group: int
    group: np.ndarray
    own: np.ndarray
    is_collection: np.ndarray
    is_any_order: np.ndarray


def apply_rules(
    options: RecommendOptions | SimilarOptions,
    index: SeriesIndex,
    habits: Habits,
    ranked: ItemRows,
    taken: ItemRows,
    seen: ItemRows,
    places: Places | None = None,
) -> np.ndarray:
    """A mask of `ranked.item`: each list's first `k` items that pass all the rules.

    An item is judged against the better ones that are on the list. One that any rule
    withholds therefore uses up no place of its series or group, and not its work.

    Args:
        options: The length of a list, and the rules.
        index: The items' series, groups and works.
        habits: How people take those series.
        ranked: Each list's candidates, best first. -1 is padding.
        taken: Its user's history. These items begin their series, and rule out their
            other editions. -1 is skipped.
        seen: Items that are ruled out with their other editions, but begin no series.
        places: The users' places. Without them, all of a begun series may be listed.
    """
    size, is_kept = len(index.own), np.zeros(len(ranked.item), bool)
    rules = _Rules(
        *(options.k, options.skip_unbegun, options.skip_editions),
        *(options.max_per_series or size, options.max_per_group or size),
        *(index.group, index.own, habits.is_collection, habits.is_any_order),
    )
    stops = np.empty((4, 0), np.int64)
    if places is not None:
        stops = np.array([places.row, places.series, places.volume, places.is_closed])
    state = np.zeros((max(size, len(index.names)) + 1, _NUM_COLUMNS), np.int32)
    _walk(ranked, taken, seen, stops, rules, index.works, index.volumes, state, is_kept)
    return is_kept


@bare_kernel
def _walk(
    ranked: ItemRows,
    taken: ItemRows,
    seen: ItemRows,
    stops: np.ndarray,
    rules: _Rules,
    works: WorkIndex,
    volumes: Volumes,
    state: np.ndarray,
    is_kept: np.ndarray,
) -> None:
    """Goes down each ranking. "No series" and "no group" index the spare last row.

    A column of `stops` has a list, a series, its next volume, and whether it is closed.
    """
    stop = 0
    for t in range(len(ranked.start)):
        now, length = t + 1, 0
        for item in taken.item[taken.start[t] : taken.end[t]]:
            if item >= 0:
                state[item, _ITEM_TAKEN] = now
                for at in range(works.ptr[item], works.ptr[item + 1]):
                    state[works.held[at], _WORK_TAKEN] = now
                for at in range(volumes.held_ptr[item], volumes.held_ptr[item + 1]):
                    state[volumes.series[volumes.held[at]], _SERIES_BEGUN] = now
        for item in seen.item[seen.start[t] : seen.end[t]]:
            state[item, _ITEM_SEEN] = now
            for at in range(works.ptr[item], works.ptr[item + 1]):
                state[works.held[at], _WORK_USED] = now
        while stop < stops.shape[1] and stops[0, stop] == t:
            series, volume = stops[1, stop], stops[2, stop]
            state[series, _SERIES_WAITS] = now * (volume >= 0)
            state[series, _SERIES_CLOSED] = now * stops[3, stop]
            state[series, _NEXT], stop = volume + 1, stop + 1

        for place in range(ranked.start[t], ranked.end[t]):
            item = ranked.item[place]
            if item < 0 or length == rules.k:
                break
            series, group = _capped_series(rules, volumes, item), rules.group[item]
            held = volumes.held[volumes.held_ptr[item] : volumes.held_ptr[item + 1]]
            passes = state[item, _ITEM_SEEN] != now
            passes &= state[series, _SERIES_COUNT] < rules.max_per_series
            passes &= state[group, _GROUP_COUNT] < rules.max_per_group
            if rules.in_order:
                passes &= _is_in_order(rules, volumes, held, state, now)
            own_works = works.held[works.ptr[item] : works.ptr[item + 1]]
            if rules.skip_editions:
                # Whether the very item may come again is up to `exclude_seen`.
                is_repeat = state[item, _ITEM_TAKEN] == now
                for work in own_works:
                    passes &= state[work, _WORK_USED] != now
                    passes &= is_repeat or state[work, _WORK_TAKEN] != now
            if passes:
                is_kept[place] = True
                length += 1
                state[series, _SERIES_COUNT] += series >= 0
                state[group, _GROUP_COUNT] += group >= 0
                for work in own_works:
                    state[work, _WORK_USED] = now
                for volume in held:
                    if state[volumes.series[volume], _NEXT] == volume + 1:
                        state[volumes.series[volume], _SERIES_WAITS] = 0

        for place in range(ranked.start[t], ranked.end[t]):
            if is_kept[place]:
                item = ranked.item[place]
                state[_capped_series(rules, volumes, item), _SERIES_COUNT] = 0
                state[rules.group[item], _GROUP_COUNT] = 0


@inner_kernel
def _capped_series(rules: _Rules, volumes: Volumes, item: int) -> int:
    """The item's main series, or -1 if it has none or that is a mere collection."""
    if rules.own[item] < 0 or rules.is_collection[volumes.series[rules.own[item]]]:
        return -1
    return volumes.series[rules.own[item]]


@inner_kernel
def _is_in_order(
    rules: _Rules, volumes: Volumes, held: np.ndarray, state: np.ndarray, now: int
) -> bool:
    """Whether an item that holds these volumes may be listed at this point.

    In each series, a box set counts as its first volume. One series that leads to the
    item is enough, unless another is closed.
    """
    series, is_next, is_early, is_reached = -1, False, False, False
    for volume in held:
        own = volumes.series[volume]
        if rules.is_collection[own] or own == series:
            continue
        series = own
        if state[series, _SERIES_CLOSED] == now:
            return False
        is_reached |= volumes.opens[volume] or state[series, _SERIES_BEGUN] == now
        if state[series, _SERIES_WAITS] == now and not rules.is_any_order[series]:
            is_next |= volume + 1 == state[series, _NEXT]
            is_early |= volume + 1 > state[series, _NEXT]
    return series < 0 or is_next or (is_reached and not is_early)
