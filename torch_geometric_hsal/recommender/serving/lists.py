"""From scores to the lists that people are shown."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from ..._jit import bare_kernel, kernel
from ...data import Catalogue
from ...data.histories import Histories
from .works import Works


class ListRules(NamedTuple):
    """The options of :meth:`Recommender.recommend` that bear these names.

    Without `works`, only the items at one position of a series are editions.
    """

    skip_unbegun: bool = True
    max_per_series: int | None = 2
    skip_editions: bool = True
    max_per_group: int | None = None
    works: Works | None = None

    def apply(
        self, score: Tensor, histories: Histories, seen: np.ndarray | None = None
    ) -> Tensor:
        """Sets to `-inf` the float32 scores of all that the rules keep off a list.

        `seen` is `[2, N]`: pairs of a row and an item that its user has seen besides.
        """
        store, scores = histories.segment, score.numpy()
        items, past = store.catalogue, (store.taken, histories.start, histories.end)
        works = Works.of(items) if self.works is None else self.works
        row, item = np.empty((2, 0), np.int64) if seen is None else seen
        scores[row, item] = -np.inf
        if self.skip_unbegun:
            _skip_unbegun(scores, *past, items, works)
        if self.skip_editions:
            _skip_editions(scores, *past, works)
            row, item = row[order := row.argsort()], item[order]
            ptr = row.searchsorted(np.arange(len(scores) + 1))
            _skip_editions(scores, item.astype(np.int32), ptr[:-1], ptr[1:], works)
            _list_once(scores, works)
        if self.max_per_series is not None and self.max_per_series < store.num_items:
            _cap(scores, items.series, items.by_series, self.max_per_series)
        if self.max_per_group is not None and self.max_per_group < store.num_items:
            _cap(scores, items.group, items.group.argsort(), self.max_per_group)
        return score


@kernel
def _skip_unbegun(
    score: np.ndarray,
    history: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
    items: Catalogue,
    works: Works,
) -> None:
    """Withholds the later volumes of the series that a user has not begun."""
    later = np.flatnonzero((items.series >= 0) & ~items.opens_series)
    begun_in = np.full(len(items.series) + 1, -1)  # By series: the last such row.
    for row in range(len(score)):
        for item in history[start[row] : end[row]]:
            if item >= 0:
                begun_in[items.series[item]] = row
                for work in works.held[works.ptr[item] : works.ptr[item + 1]]:
                    begun_in[works.series[work]] = row
        for item in later:
            if begun_in[items.series[item]] != row:
                score[row, item] = -np.inf


@kernel
def _skip_editions(
    score: np.ndarray,
    history: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
    works: Works,
) -> None:
    """Withholds the items that overlap one of a history, and are not in it."""
    overlapping = np.append(works.shared, works.boxes)
    # Each holds the last row whose user has taken that item or work.
    item_row, work_row = np.full(len(works.work), -1), np.full(len(works.work), -1)
    for row in range(len(score)):
        if start[row] == end[row]:
            continue
        for item in history[start[row] : end[row]]:
            if item >= 0:
                item_row[item] = row
                for work in works.held[works.ptr[item] : works.ptr[item + 1]]:
                    work_row[work] = row
        for item in overlapping:
            for work in works.held[works.ptr[item] : works.ptr[item + 1]]:
                if work_row[work] == row and item_row[item] != row:
                    score[row, item] = -np.inf


@kernel
def _list_once(score: np.ndarray, works: Works) -> None:
    """Going down each row's ranking, withholds what overlaps an item that stays."""
    holder = np.full(len(works.work), -1)  # By work: the best item that holds it.
    for scores in score:
        for item in works.shared:
            rival = holder[works.work[item]]
            if rival < 0 or scores[item] > scores[rival]:
                holder[works.work[item]] = item
        for box in works.boxes[np.argsort(-scores[works.boxes], kind='mergesort')]:
            stays = True
            for work in works.held[works.ptr[box] : works.ptr[box + 1]]:
                rival = holder[work]
                stays &= rival < 0 or (scores[box], rival) > (scores[rival], box)
            if stays:
                holder[works.held[works.ptr[box] : works.ptr[box + 1]]] = box
            else:
                scores[box] = -np.inf
        for item in works.shared:
            if holder[works.work[item]] != item:
                scores[item] = -np.inf
        holder[:] = -1


@kernel
def _cap(score: np.ndarray, label: np.ndarray, by_label: np.ndarray, most: int) -> None:
    """Withholds all but each row's `most` best items of one label. -1 is no label."""
    members = by_label[(label < 0).sum() :]
    best = np.empty(most + 1, np.int64)
    for row in range(len(score)):
        present, size = -1, 0
        for item in members:
            if label[item] != present:
                present, size = label[item], 0
            size = _keep_best(score[row], best, size, item)


@bare_kernel
def _keep_best(score: np.ndarray, best: np.ndarray, size: int, item: int) -> int:
    """Sorts `item` into `best[:size]`, and withholds whichever takes its last place."""
    at = size
    while at > 0 and (score[item], best[at - 1]) > (score[best[at - 1]], item):
        best[at] = best[at - 1]
        at -= 1
    best[at] = item
    if size + 1 < len(best):
        return size + 1
    score[best[size]] = -np.inf
    return size
