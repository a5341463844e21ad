"""The rules on series, groups and editions that turn a ranking into a list."""

from typing import NamedTuple, Self

import numpy as np

from ..._jit import bare_kernel
from ..._options import RecommendOptions, SimilarOptions
from ...data import Catalogue
from .works import WorkIndex

#: The columns of the walk's state, whose rows stand for items, works, series or groups.
#: The first five hold the number of the last list for which the statement was true, so
#: that they need no clearing between lists. The last two count the present list.
_SERIES_BEGUN, _ITEM_TAKEN, _WORK_TAKEN, _ITEM_SEEN, _WORK_USED = range(5)
_SERIES_COUNT, _GROUP_COUNT, _NUM_COLUMNS = range(5, 8)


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


def apply_rules(
    options: RecommendOptions | SimilarOptions,
    catalogue: Catalogue,
    works: WorkIndex,
    ranked: ItemRows,
    taken: ItemRows,
    seen: ItemRows,
) -> np.ndarray:
    """A mask of `ranked.item`: each list's first `k` items that pass all the rules.

    An item is judged against the better ones that are on the list. One that any rule
    withholds therefore uses up no place of its series or group, and not its work.

    Args:
        options: The length of a list, and the rules.
        catalogue: The items' series and groups.
        works: The items' works.
        ranked: Each list's candidates, best first. -1 is padding.
        taken: Its user's history. These items begin their series, and rule out their
            other editions. -1 is skipped.
        seen: Items that are ruled out with their other editions, but begin no series.
    """
    num_items, is_kept = len(works.work), np.zeros(len(ranked.item), bool)
    _walk(
        *(*ranked, *taken, *seen),
        *(catalogue.series, catalogue.opens_series, catalogue.group),
        *(works.ptr, works.held, works.series),
        *(options.k, options.skip_unbegun, options.skip_editions),
        options.max_per_series or num_items,
        options.max_per_group or num_items,
        np.zeros((num_items + 1, _NUM_COLUMNS), np.int32),
        is_kept,
    )
    return is_kept


@bare_kernel
def _walk(
    ranked: np.ndarray,
    ranked_start: np.ndarray,
    ranked_end: np.ndarray,
    taken: np.ndarray,
    taken_start: np.ndarray,
    taken_end: np.ndarray,
    seen: np.ndarray,
    seen_start: np.ndarray,
    seen_end: np.ndarray,
    series: np.ndarray,
    opens_series: np.ndarray,
    group: np.ndarray,
    held_ptr: np.ndarray,
    held: np.ndarray,
    work_series: np.ndarray,
    k: int,
    skip_unbegun: bool,
    skip_editions: bool,
    max_per_series: int,
    max_per_group: int,
    state: np.ndarray,
    is_kept: np.ndarray,
) -> None:
    """Goes down each ranking. "No series" and "no group" index the spare last row."""
    for t in range(len(ranked_start)):
        now, length = t + 1, 0
        for slot in range(taken_start[t], taken_end[t]):
            item = taken[slot]
            if item >= 0:
                state[item, _ITEM_TAKEN] = state[series[item], _SERIES_BEGUN] = now
                for at in range(held_ptr[item], held_ptr[item + 1]):
                    state[held[at], _WORK_TAKEN] = now
                    state[work_series[held[at]], _SERIES_BEGUN] = now
        for slot in range(seen_start[t], seen_end[t]):
            item = seen[slot]
            state[item, _ITEM_SEEN] = now
            for at in range(held_ptr[item], held_ptr[item + 1]):
                state[held[at], _WORK_USED] = now

        for place in range(ranked_start[t], ranked_end[t]):
            item = ranked[place]
            if item < 0 or length == k:
                break
            own_series, own_group = series[item], group[item]
            passes = state[item, _ITEM_SEEN] != now
            passes &= state[own_series, _SERIES_COUNT] < max_per_series
            passes &= state[own_group, _GROUP_COUNT] < max_per_group
            if skip_unbegun and own_series >= 0:
                passes &= opens_series[item] or state[own_series, _SERIES_BEGUN] == now
            own_works = range(held_ptr[item], held_ptr[item + 1])
            if skip_editions:
                # Whether the very item may come again is up to `exclude_seen`.
                is_repeat = state[item, _ITEM_TAKEN] == now
                for at in own_works:
                    passes &= state[held[at], _WORK_USED] != now
                    passes &= is_repeat or state[held[at], _WORK_TAKEN] != now
            if passes:
                is_kept[place] = True
                length += 1
                state[own_series, _SERIES_COUNT] += own_series >= 0
                state[own_group, _GROUP_COUNT] += own_group >= 0
                for at in own_works:
                    state[held[at], _WORK_USED] = now

        for place in range(ranked_start[t], ranked_end[t]):
            if is_kept[place]:
                state[series[ranked[place]], _SERIES_COUNT] = 0
                state[group[ranked[place]], _GROUP_COUNT] = 0
