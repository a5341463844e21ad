"""From scores to the lists that people are shown."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from ..._jit import bare_kernel
from ...events.histories import Histories
from .works import Works

#: The columns of a walk's notes. These hold the last row, from 1, in which a series was
#: begun, an item or a work was taken, an item was only seen, or a work was used up.
BEGUN, TAKEN_ITEM, TAKEN_WORK, SEEN, USED_WORK = range(5)
#: These count the present row's items of a series and of a group.
OF_SERIES, OF_GROUP, NUM_NOTES = range(5, 8)


class ListRules(NamedTuple):
    """The options of :meth:`Recommender.recommend` that bear these names.

    Without `works`, only the items at one position of a series are editions.
    """

    skip_unbegun: bool = True
    max_per_series: int | None = 2
    skip_editions: bool = True
    max_per_group: int | None = None
    works: Works | None = None

    def keeps(
        self, ranked: np.ndarray, k: int, histories: Histories, seen: np.ndarray | None
    ) -> np.ndarray:
        """Marks the first `k` items of each row that the rules leave on its list.

        Args:
            ranked: `[T, M]`. Each history's best items, best first, and then -1.
            k: The length of a list.
            histories: Whose lists they are.
            seen: `[2, N]`: pairs of a row and an item that its user has seen besides.
        """
        store = histories.segment
        items, works = store.catalogue, self.works or Works.of(store.catalogue)
        seen_ptr, seen_item = np.zeros(len(ranked) + 1, np.int64), np.empty(0, np.int64)
        if seen is not None and seen.size:
            seen_ptr[1:] = np.bincount(seen[0], minlength=len(ranked)).cumsum()
            seen_item = seen[1, seen[0].argsort()].astype(np.int64)
        is_kept = np.zeros(ranked.shape, bool)
        _walk(
            *(ranked, k, store.taken, histories.start, histories.end),
            *(seen_ptr, seen_item, items.series, items.opens_series, items.group),
            *(works.ptr, works.held, works.series),
            *(self.skip_unbegun, self.skip_editions),
            self.max_per_series or store.num_items,
            self.max_per_group or store.num_items,
            np.zeros((store.num_items + 1, NUM_NOTES), np.int32),
            is_kept,
        )
        return is_kept

    def apply(
        self, score: Tensor, histories: Histories, seen: np.ndarray | None = None
    ) -> Tensor:
        """Sets to `-inf` the float32 scores of all that the rules keep off a list."""
        items, scores = histories.segment.catalogue, score.numpy()
        works = self.works or Works.of(items)
        is_ruled = items.series >= 0
        is_ruled[works.shared] = is_ruled[works.boxes] = True
        if self.max_per_group is not None:
            is_ruled |= items.group >= 0
        if seen is not None:
            scores[seen[0], seen[1]] = -np.inf
        ranked = _best_first(scores, np.flatnonzero(is_ruled))
        is_kept = self.keeps(ranked, len(is_ruled), histories, seen)
        scores[(~is_kept).nonzero()[0], ranked[~is_kept]] = -np.inf
        return score


def _best_first(score: np.ndarray, item: np.ndarray) -> np.ndarray:
    """Each row's ranking of some items. Of equal scores the first wins."""
    # NumPy sorts whole numbers many times faster than it sorts stably. The bits of a
    # float rise with it, once those of a negative one are flipped.
    score = np.float32(0) - score.take(item, axis=1).astype(np.float32, copy=False)
    bits = score.view(np.int32)
    keys = (bits ^ (bits >> 31 & 0x7FFFFFFF)).astype(np.int64) << 32 | item
    return np.sort(keys) & 0xFFFFFFFF


@bare_kernel
def _walk(
    ranked: np.ndarray,
    k: int,
    taken: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
    seen_ptr: np.ndarray,
    seen: np.ndarray,
    series: np.ndarray,
    opens_series: np.ndarray,
    group: np.ndarray,
    held_ptr: np.ndarray,
    held: np.ndarray,
    work_series: np.ndarray,
    skip_unbegun: bool,
    skip_editions: bool,
    max_per_series: int,
    max_per_group: int,
    notes: np.ndarray,
    is_kept: np.ndarray,
) -> None:
    """Goes down each ranking. The last row of `notes` takes the -1 of "none"."""
    for t in range(len(ranked)):
        now, size = t + 1, 0
        for slot in range(start[t], end[t]):
            item = taken[slot]
            if item >= 0:
                notes[item, TAKEN_ITEM] = notes[series[item], BEGUN] = now
                for at in range(held_ptr[item], held_ptr[item + 1]):
                    work = held[at]
                    notes[work, TAKEN_WORK] = notes[work_series[work], BEGUN] = now
        for place in range(seen_ptr[t], seen_ptr[t + 1]):
            notes[seen[place], SEEN] = now
            for at in range(held_ptr[seen[place]], held_ptr[seen[place] + 1]):
                notes[held[at], USED_WORK] = now

        for place in range(ranked.shape[1]):
            item = ranked[t, place]
            if item < 0 or size == k:
                break
            is_open = series[item] < 0 or opens_series[item] or not skip_unbegun
            stays = notes[item, SEEN] != now
            stays &= is_open or notes[series[item], BEGUN] == now
            works = range(held_ptr[item], held_ptr[item + skip_editions])
            for at in works:
                is_taken = notes[held[at], TAKEN_WORK] == now
                stays &= notes[held[at], USED_WORK] != now
                stays &= not is_taken or notes[item, TAKEN_ITEM] == now
            if not stays:
                continue
            # An item that a later rule withholds still counts for the earlier ones.
            for at in works:
                notes[held[at], USED_WORK] = now
            notes[series[item], OF_SERIES] += series[item] >= 0
            if notes[series[item], OF_SERIES] <= max_per_series:
                notes[group[item], OF_GROUP] += group[item] >= 0
                is_kept[t, place] = notes[group[item], OF_GROUP] <= max_per_group
                size += is_kept[t, place]

        for item in ranked[t]:
            notes[series[item], OF_SERIES] = notes[group[item], OF_GROUP] = 0
