"""Top-k lists, and how much they differ from one user to the next."""

from collections.abc import Iterable

import numpy as np
from torch import Tensor

from .._jit import bare_kernel, inner_kernel
from .metrics import Metrics

#: So many scores are compared with a list's worst at once, by vector instructions.
_CHUNK = 32


def best_items(
    tiles: Iterable[np.ndarray], allowed: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's best items and their scores, in one pass. Of equals the first wins.

    Args:
        tiles: A `[T, num_items]` matrix of scores, cut into stretches of items.
        allowed: `[T, num_items]`, or one row for all. A score of `-inf` or NaN also
            keeps an item out.
        k: The length of a list, up to `num_items`. A short one is padded with -1.
    """
    first = 0
    for tile in tiles:
        if first == 0:
            item = np.full((len(tile), min(k, allowed.shape[1])), -1)
            score = np.full(item.shape, -np.inf, tile.dtype)
        _keep_best(tile, first, allowed, item, score)
        first += tile.shape[1]
    at = (np.arange(len(item))[:, None], np.lexsort((item, -score)))
    return item[at], score[at]


def variety(lists: Tensor, k: int, num_items: int) -> Metrics:
    """The share of items in any top `k`, and that of lists with the commonest one."""
    listed = lists[:, :k]
    count = listed[listed >= 0].bincount(minlength=num_items)
    if len(lists) == 0:
        return {f'coverage@{k}': None, f'commonest@{k}': None}
    return {
        f'coverage@{k}': int(count.count_nonzero()) / num_items,
        f'commonest@{k}': int(count.max()) / len(lists),
    }


@bare_kernel
def _keep_best(
    tile: np.ndarray,
    first: int,
    allowed: np.ndarray,
    item: np.ndarray,
    score: np.ndarray,
) -> None:
    """Each row of `item` and `score` is a heap, with its worst in front."""
    for t in range(len(tile)):
        bar, is_allowed = score[t, 0], allowed[min(t, len(allowed) - 1), first:]
        for start in range(0, tile.shape[1], _CHUNK):
            chunk = tile[t, start : start + _CHUNK]
            if len(chunk) == _CHUNK:
                is_any_better = False
                for k in range(_CHUNK):
                    is_any_better |= chunk[k] > bar
                if not is_any_better:
                    continue
            for k in range(len(chunk)):
                if chunk[k] > bar and is_allowed[start + k]:
                    _replace_worst(item[t], score[t], first + start + k, chunk[k])
                    bar = score[t, 0]


@inner_kernel
def _replace_worst(item: np.ndarray, score: np.ndarray, new: int, value: float) -> None:
    """`new` is above all items of the heap, so it loses every tie."""
    at = 0
    while 2 * at + 1 < len(item):
        child = 2 * at + 1
        other = min(child + 1, len(item) - 1)
        loses_tie = (score[other] == score[child]) & (item[other] > item[child])
        child += (score[other] < score[child]) | loses_tie
        if value <= score[child]:
            break
        item[at], score[at] = item[child], score[child]
        at = child
    item[at], score[at] = new, value
