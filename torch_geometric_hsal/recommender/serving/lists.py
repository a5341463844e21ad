"""From scores to the lists that people are shown."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..._jit import bare_kernel, kernel
from ...data import Catalogue
from ...data.histories import Histories


class ListRules(NamedTuple):
    """The options of :meth:`Recommender.recommend` that bear these names."""

    skip_unbegun: bool = True
    max_per_series: int | None = 2
    skip_editions: bool = True
    max_per_group: int | None = None

    def apply(self, score: Tensor, histories: Histories) -> Tensor:
        """Sets to `-inf` the float32 scores of all that the rules keep off a list."""
        store = histories.segment
        _withhold(
            score.numpy(),
            *(store.taken, histories.start, histories.end),
            store.catalogue,
            store.catalogue.opens_series | (not self.skip_unbegun),
            min(self.max_per_series or store.num_items, store.num_items),
            self.skip_editions,
        )
        if self.max_per_group is not None:
            group = store.catalogue.group
            _cap(score.numpy(), group, min(self.max_per_group, store.num_items))
        return score


def top_items(score: Tensor, k: int) -> tuple[Tensor, Tensor, Tensor]:
    """The row, the rank from 0 and the column of each row's `k` best finite scores.

    Of equal scores the first wins, which `topk` alone does not promise.
    """
    bar = score.topk(min(k, score.size(1)), sorted=False).values.amin(1, keepdim=True)
    bar = bar.clamp(min=torch.finfo(score.dtype).min)
    row, item = (score >= bar).nonzero().t().contiguous()
    item = item[np.lexsort((-score[row, item].numpy(), row.numpy()))]
    rank = torch.arange(len(row)) - torch.searchsorted(row, row)
    return row[rank < k], rank[rank < k], item[rank < k]


@kernel
def _withhold(
    score: np.ndarray,
    history: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
    items: Catalogue,
    opens: np.ndarray,
    max_per_series: int,
    skip_editions: bool,
) -> None:
    volumes = items.by_series[(items.series < 0).sum() :]
    # A volume is numbered by its first edition's place among them.
    volume = np.full(len(opens), len(volumes))
    for at, item in enumerate(volumes):
        before = volumes[max(at - 1, 0)]
        is_edition = at > 0 and items.series[item] == items.series[before]
        is_edition &= items.position[item] == items.position[before]
        volume[item] = volume[before] if is_edition else at

    # Each holds the last row whose user has taken that item, volume or series.
    item_row, volume_row = np.full(len(opens), -1), np.full(len(volumes) + 1, -1)
    series_row = np.full(len(volumes) + 1, -1)
    best = np.empty(max_per_series + 1, np.int64)
    for row in range(len(score)):
        for item in history[start[row] : end[row]]:
            if item >= 0:
                item_row[item] = volume_row[volume[item]] = row
                series_row[items.series[item]] = row
        series, size = -1, 0
        for item in volumes:
            if items.series[item] != series:
                series, size = items.series[item], 0
            is_unbegun = series_row[series] != row and not opens[item]
            is_edition = volume_row[volume[item]] == row and item_row[item] != row
            if is_unbegun or (skip_editions and is_edition):
                score[row, item] = -np.inf
            elif max_per_series < len(volumes):
                size = _keep_best(score[row], best, size, item)


@kernel
def _cap(score: np.ndarray, label: np.ndarray, most: int) -> None:
    """Withholds all but each row's `most` best items of one label. -1 is no label."""
    members = np.argsort(label, kind='mergesort')[(label < 0).sum() :]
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
