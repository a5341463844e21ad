"""The scores of all items, made a tile at a time so that they stay in the cache."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._jit import bare_kernel
from ..events.eligibility import WALKED, block_seen_before, is_eligible
from ..events.histories import Histories
from ..events.schema import NUM_TRENDS
from .direct.layers import times_transposed

#: A tile has about so many scores.
TILE_SCORES = 2**18


class ScoreOverflowError(ValueError):
    """Scores are NaN or infinite, which finite weights can cause by their size."""


class Trends(NamedTuple):
    """All items' trends at `S` steps: `[S, 3, num_items]`, and their means."""

    limits: list[list[int]]
    value: np.ndarray
    mean: np.ndarray


class HeadTerms(NamedTuple):
    """What :class:`ContinuationHead` adds for each of `T` targets.

    Attributes:
        gate: `[T, 3]`. The weights of the trends.
        step: `[T]`. The row of the trends.
        item: `[T, K]`. The candidates, and -1. The next two are as in `Candidates`.
        logit: `[T, K]`. Those of the candidates' own entries.
    """

    gate: np.ndarray
    step: np.ndarray
    item: np.ndarray
    kind: np.ndarray
    anchor: np.ndarray
    logit: np.ndarray

    @classmethod
    def none(cls, query: np.ndarray, step: np.ndarray) -> 'HeadTerms':
        """Those of a network without a head."""
        gate = np.zeros((len(query), NUM_TRENDS), query.dtype)
        item = np.empty((len(query), 0), np.int64)
        return cls(gate, step, item, item, item, item.astype(query.dtype))


@dataclass(frozen=True, eq=False)
class Scores:
    """`[T, num_items]` scores as their factors. What is not on offer scores `-inf`.

    Attributes:
        query: `[T, channels]`.
        table: `[num_items, channels]`.
        query_before: For reasons, a timeline's queries without its last event.
        discount: Rows of `[num_items]` that lower the base logits, and each target's.
    """

    histories: Histories
    exclude_seen: bool
    query: np.ndarray
    table: np.ndarray
    trends: Trends
    head: HeadTerms
    query_before: np.ndarray | None = None
    discount: tuple[np.ndarray, np.ndarray] | None = None

    def __getitem__(self, rows: np.ndarray) -> 'Scores':
        return replace(
            self,
            histories=self.histories[rows],
            query=self.query[rows],
            head=HeadTerms._make(x[rows] for x in self.head),
            query_before=None if self.query_before is None else self.query_before[rows],
            discount=self.discount and (self.discount[0], self.discount[1][rows]),
        )

    def tiles(self) -> Iterator[np.ndarray]:
        """All targets' scores for one stretch of the items after another."""
        width = max(TILE_SCORES // max(len(self.histories), 1), 1)
        walked_from = self.histories.recent_start(WALKED)
        for first in range(0, len(self.table), width):
            yield self._tile(first, first + width, walked_from)

    def dense(self) -> Tensor:
        """All scores at once."""
        walked_from = self.histories.recent_start(WALKED)
        return torch.from_numpy(self._tile(0, len(self.table), walked_from))

    def _tile(self, first: int, stop: int, walked_from: np.ndarray) -> np.ndarray:
        past, head = self.histories, self.head
        tile = times_transposed(self.query, self.table[first:stop])
        if self.discount is not None:
            tile -= self.discount[0][self.discount[1], first:stop]
        release = past.segment.catalogue.release
        trends = (self.trends.value, head.step, head.gate)
        is_finite = _add_trends(tile, first, *trends, release, past.asked_at)
        end = past.end if self.exclude_seen else walked_from
        own = (head.item, head.logit, past.segment.taken, walked_from, end)
        if not (_add_own_entries(tile, first, *own) and is_finite):
            raise ScoreOverflowError(
                "The model's scores are not finite, as after a training that diverged: "
                "train it again, with a lower 'lr'"
            )
        if self.exclude_seen and (walked_from > past.start).any():
            is_seen = np.zeros(tile.shape, bool)
            item = first + np.arange(tile.shape[1])
            block_seen_before(past, walked_from, item, is_seen)
            tile[is_seen] = -np.inf
        return tile


def to_array(values: Tensor) -> np.ndarray:
    """Numbers of any device as kernels take them, which have no half precision."""
    if values.dtype != torch.float64:
        values = values.float()
    return values.contiguous().numpy(force=True)


@bare_kernel
def _add_trends(
    tile: np.ndarray,
    first: int,
    trend: np.ndarray,
    step: np.ndarray,
    gate: np.ndarray,
    release: np.ndarray,
    asked_at: np.ndarray,
) -> bool:
    """Also withholds what is not released, and tells whether nothing overflowed."""
    is_finite, release, is_all_out = True, release[first:], True
    earliest = np.inf
    for time in asked_at:
        earliest = min(earliest, time)
    for k in range(tile.shape[1]):
        is_all_out &= release[k] <= earliest
    for t in range(len(tile)):
        score, (one, two, three) = tile[t], (gate[t, 0], gate[t, 1], gate[t, 2])
        short, long = trend[step[t], 0, first:], trend[step[t], 1, first:]
        ever = trend[step[t], 2, first:]
        for k in range(len(score)):
            score[k] += one * short[k] + two * long[k] + three * ever[k]
            is_finite &= score[k] < np.float32(np.inf)
        for k in range(0 if is_all_out else len(score)):
            if not is_eligible(release[k], asked_at[t], False, False):
                score[k] = -np.inf
    return is_finite


@bare_kernel
def _add_own_entries(
    tile: np.ndarray,
    first: int,
    item: np.ndarray,
    logit: np.ndarray,
    taken: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
) -> bool:
    """Also withholds `taken[start:end]`, and tells whether nothing overflowed."""
    is_finite, width = True, tile.shape[1]
    for t in range(len(tile)):
        for at in range(item.shape[1]):
            k = item[t, at] - first
            if (k >= 0) & (k < width) and tile[t, k] > -np.inf:
                is_finite &= logit[t, at] < np.inf
                tile[t, k] = np.logaddexp(tile[t, k], logit[t, at])
        for slot in range(start[t], end[t]):
            k = taken[slot] - first
            if (k >= 0) & (k < width):
                tile[t, k] = -np.inf
    return is_finite
