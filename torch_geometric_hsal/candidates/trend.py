"""How often items were taken lately: evidence on candidates, and on all items."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from .._bounds import Bits, Share
from .._jit import bare_kernel, count_parts, inner_kernel, run_parts
from ..data import EventStore
from ..events.histories import Histories
from ..events.index import end_below, ends_below
from ..events.schema import NUM_TRENDS
from ..ops.logarithm import log1p_in_place
from .batch import CandidateBatch
from .rows import Rows
from .source import CandidateSource
from .windows import ALL, LONG, SHORT, WindowCounts, count_windows, window_limits


@dataclass(frozen=True)
class Trend(CandidateSource):
    """Proposes nothing, and counts each item's events in three windows.

    Args:
        short: The share of the events so far that the first window holds.
        long: That of the second. The third holds all of them.
        step_bits: See `window_limits`.
    """

    short: Share = 0.015
    long: Share = 0.15
    step_bits: Bits = 8

    name = 'trend'
    features = ('trend_short', 'trend_long', 'trend_all')

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.short > self.long:
            raise ValueError(f"'short' must be at most 'long', got {self.short}")

    def describe(self, batch: CandidateBatch, _: None) -> None:
        limits = self.limits(batch.store, batch.histories)
        counts = WindowCounts.of(batch, self)
        _describe(batch.rows, counts, limits, batch.columns(self.features))

    def limits(self, store: EventStore, histories: Histories) -> np.ndarray:
        return window_limits(store, histories, self.short, self.long, self.step_bits)


def pool_trend(store: EventStore, item: np.ndarray, limits: np.ndarray) -> Tensor:
    """`[S, 3, N]` trends of a pool of items, for `S` rising rows of `limits`."""
    trend = torch.empty(len(limits), NUM_TRENDS, len(item), dtype=torch.float32)
    public = store.public
    args = (public.item_ptr, public.item_row, store.first_row, item, limits)
    count = count_parts(trend.numel(), grain=2**14)
    run_parts(lambda part: _count_grid(*args, trend.numpy(), part, count), count)
    log1p_in_place(trend.numpy())
    return trend


def pair_trend(store: EventStore, item: np.ndarray, limits: np.ndarray) -> Tensor:
    """`[T, 3]` trends of items that each have their own row of `limits`."""
    ptr, row = store.public.item_ptr, store.public.item_row
    ends = ends_below(ptr, row, item.repeat(3), limits.ravel()).reshape(-1, 3)
    starts = np.column_stack([ends[:, SHORT], ends[:, LONG], ptr[item]])
    return torch.from_numpy(ends[:, ALL, None] - starts).float().log1p_()


@bare_kernel
def _describe(
    rows: Rows, counts: WindowCounts, limits: np.ndarray, column: np.ndarray
) -> None:
    for t in range(len(rows.item)):
        for at in range(rows.size[t]):
            short, long, ever = count_windows(counts, rows.item[t, at], limits[t])
            out = rows.features[t, at]
            out[column[0]], out[column[1]], out[column[2]] = short, long / 2, ever / 8


@bare_kernel
def _count_grid(
    item_ptr: np.ndarray,
    row: np.ndarray,
    first_row: np.ndarray,
    item: np.ndarray,
    limits: np.ndarray,
    out: np.ndarray,
    part: int,
    parts: int,
) -> None:
    for k in range(len(item) * part // parts, len(item) * (part + 1) // parts):
        start, stop = item_ptr[item[k]], item_ptr[item[k] + 1]
        end = long = short = start
        for s in range(len(limits)):
            if first_row[item[k]] < limits[s, ALL]:  # See `SupportedScorer`.
                end = _advance(row, end, stop, limits[s, ALL])
            long = _advance(row, long, end, limits[s, LONG])
            short = _advance(row, short, end, limits[s, SHORT])
            out[s, SHORT, k], out[s, LONG, k] = end - short, end - long
            out[s, ALL, k] = end - start


@inner_kernel
def _advance(row: np.ndarray, start: int, stop: int, limit: int) -> int:
    """`end_below`, for when it is likely to be near `start`."""
    near = min(start + 8, stop)
    if near < stop and row[near] < limit:
        return end_below(row, near, stop, limit)
    if start == stop or row[start] >= limit:
        return start
    return end_below(row, start, near, limit)
