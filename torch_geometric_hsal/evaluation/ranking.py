"""From a matrix of scores to top-k lists, and to the ranks of held-out items."""

from collections.abc import Iterable
from typing import Literal

import numpy as np

from .._jit import bare_kernel, inner_kernel

Ties = Literal['pessimistic', 'half']

#: This many scores are compared with a list's lowest at once, by vector instructions.
_CHUNK = 32


def best_items(
    tiles: Iterable[np.ndarray], allowed: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's top `k` items and their scores. In a tie, the lower index wins.

    Args:
        tiles: A `[T, num_items]` matrix of scores, as consecutive blocks of columns.
        allowed: The eligible items: `[T, num_items]`, or one row for all. A score of
            `-inf` or NaN also keeps an item out.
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


def answer_ranks(
    scores: np.ndarray,
    eligible: np.ndarray,
    answer: np.ndarray,
    ties: Ties = 'pessimistic',
) -> np.ndarray:
    """The rank of each row's `answer` among its eligible items, where 1 is best.

    It ranks below items that score NaN, and below all or half of those that tie with
    it. If it is not eligible, or itself scores `-inf` or NaN, its rank is infinite.
    """
    at = (np.arange(len(scores)), answer)
    rank = np.empty(len(scores), np.int64)
    _count_not_below(scores, eligible, scores[at], rank)
    tied = 0
    if ties == 'half':
        tied = ((scores == scores[at][:, None]) & eligible).sum(axis=1) - 1
    return np.where(eligible[at] & (scores[at] > -np.inf), rank - tied / 2, np.inf)


@bare_kernel
def _count_not_below(
    scores: np.ndarray, eligible: np.ndarray, bar: np.ndarray, count: np.ndarray
) -> None:
    for t in range(len(scores)):
        score, counts, least, total = scores[t], eligible[t], bar[t], np.int32(0)
        for k in range(len(score)):
            total = np.int32(total + (counts[k] & (not score[k] < least)))
        count[t] = total


@bare_kernel
def _keep_best(
    tile: np.ndarray,
    first: int,
    allowed: np.ndarray,
    item: np.ndarray,
    score: np.ndarray,
) -> None:
    """Each row of `item` and `score` is a min-heap: its worst entry is first."""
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
    """Items arrive in index order, so `new` loses every tie."""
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
