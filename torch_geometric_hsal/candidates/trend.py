"""Counts how often items were taken lately, in three windows that end at a cutoff."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._bounds import Bits, Share
from .._jit import bare_kernel, inner_kernel
from .._threads import count_parts, run_parts
from ..data import EventStore, ItemPool
from ..events.histories import Histories
from ..events.index import end_below
from ..events.schema import NUM_TRENDS
from ..events.store import END
from .candidate_rows import Rows
from .source import CandidateBatch, CandidateSource

#: The windows: two shares of the events so far, and all of them.
SHORT, LONG, ALL = range(NUM_TRENDS)
#: By default, cutoffs that agree in this many leading bits share what is computed for
#: one of them. The result then lags behind the cutoff by 1/128 of the log at most.
STEP_BITS = 8


def round_down(cutoff: np.ndarray, bits: int = STEP_BITS) -> np.ndarray:
    """Zeroes all but the leading bits. The result does not depend on later events."""
    shift = np.maximum(np.frexp(cutoff)[1] - bits, 0)
    return cutoff >> shift << shift


@dataclass(frozen=True)
class Trend(CandidateSource):
    """Proposes nothing, and gives each candidate its counts in the three windows.

    Args:
        short: The share of the events so far that the first window holds.
            (default: :obj:`0.015`)
        long: The share that the second holds. The third holds all events so far.
            (default: :obj:`0.15`)
        step_bits: The windows end at a *step*: the cutoff, rounded down to this many
            leading bits, so that nearby targets share their counts. (default: :obj:`8`)
    """

    short: Share = 0.015
    long: Share = 0.15
    step_bits: Bits = STEP_BITS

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
        """`[T, 3]` rows: where the two shorter windows begin, and where all end."""
        cutoff = np.where(histories.cutoff < END, histories.cutoff, store.last_ordinal)
        step = round_down(cutoff, self.step_bits)[:, None]
        back = (np.array([self.short, self.long, 0]) * (step + 1)).astype(np.int64)
        return np.minimum(store.limit_of(step - back), histories.limit[:, None])


class PoolTrends:
    """Gives a pool of items the trends that some histories may see.

    Args:
        store: The events to count.
        source: Defines the windows. With `None`, all trends are zero.
    """

    def __init__(self, store: EventStore, source: Trend | None) -> None:
        self._store, self._source = store, source
        self._last: tuple[np.ndarray, Tensor] | None = None

    def add_to(
        self, pool: ItemPool, histories: Histories, y: Tensor | None = None
    ) -> ItemPool:
        """The pool with its `trend` and `step`, and the `target_trend` of items `y`."""
        limits, step = self.steps(histories)
        trend = pool_trend(self._store, pool.item.numpy(), limits)
        pool = pool._replace(trend=trend, step=torch.from_numpy(step))
        if y is None:
            return pool
        own = pair_trend(self._store, y.long().numpy(), limits[step])
        return pool._replace(target_trend=own)

    def of_all_items(self, histories: Histories) -> tuple[Tensor, Tensor]:
        """The `trend` and `step` of the whole catalogue. Do not write to the first.

        It is cached, as one request after another ranks all items at the same step.
        """
        (limits, step), last = self.steps(histories), self._last
        if last is None or not np.array_equal(last[0], limits):
            item = np.arange(self._store.num_items)
            last = limits, pool_trend(self._store, item, limits)
            self._last = last if len(limits) == 1 else None
        return last[1], torch.from_numpy(step)

    def steps(self, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
        """The distinct rows of `Trend.limits`, rising, and each history's row."""
        if self._source is None:
            return np.zeros((1, NUM_TRENDS), np.int64), np.zeros(len(histories), int)
        limits = self._source.limits(self._store, histories)
        if len(limits) == 1:  # As in a request, which would feel `np.unique`.
            return limits, np.zeros(1, int)
        # All three limits rise with the cutoff, so their sum tells the steps apart.
        _, first, step = np.unique(
            limits.sum(axis=1), return_index=True, return_inverse=True
        )
        return limits[first], step


def pool_trend(store: EventStore, item: np.ndarray, limits: np.ndarray) -> Tensor:
    """`[S, 3, N]` log counts of a pool of items, for `S` rising rows of `limits`."""
    trend = np.empty((len(limits), NUM_TRENDS, len(item)), np.float32)
    args = (_ItemEvents.of(store), item, limits, trend)
    count = count_parts(trend.size, grain=2**14)
    run_parts(lambda part: _count_pool(*args, part, count), count)
    return torch.from_numpy(trend).log1p_()


def pair_trend(store: EventStore, item: np.ndarray, limits: np.ndarray) -> Tensor:
    """`[T, 3]` log counts of items that each have their own row of `limits`."""
    trend = np.empty((len(item), NUM_TRENDS), np.float32)
    _count_pairs(_ItemEvents.of(store), item, limits, trend)
    return torch.from_numpy(trend).log1p_()


class _ItemEvents(NamedTuple):
    """Each item's public events as rising rows of the store, with CSR offsets."""

    ptr: np.ndarray
    row: np.ndarray
    first_row: np.ndarray  # Up to it, an item counts as untaken: see `SupportedScorer`.

    @classmethod
    def of(cls, store: EventStore) -> '_ItemEvents':
        return cls(store.public.item_ptr, store.public.item_row, store.first_row)


class WindowCounts(NamedTuple):
    """The input of `count_windows`, which caches each item's last result."""

    events: _ItemEvents
    cache: np.ndarray  # For each item, three limits and then their three counts.

    @classmethod
    def of(cls, batch: CandidateBatch, owner: Hashable) -> 'WindowCounts':
        shape = (batch.store.num_items, 2 * NUM_TRENDS)
        cache = batch.workspace((owner, 'counts'), lambda: np.zeros(shape, np.int32))
        return cls(_ItemEvents.of(batch.store), cache)


@inner_kernel
def count_windows(
    counts: WindowCounts, item: int, limits: np.ndarray
) -> tuple[int, int, int]:
    """The number of the item's events in each window, for one row of limits."""
    last = counts.cache[item]
    if (last[0] != limits[0]) | (last[1] != limits[1]) | (last[2] != limits[2]):
        last[0], last[1], last[2] = limits[0], limits[1], limits[2]
        last[3], last[4], last[5] = _count(counts.events, item, limits)
    return last[3], last[4], last[5]


@inner_kernel
def _count(events: _ItemEvents, item: int, limits: np.ndarray) -> tuple[int, int, int]:
    """Makes three binary searches, each within the window that the last one found."""
    start = events.ptr[item]
    stop = events.ptr[item + 1] if events.first_row[item] < limits[ALL] else start
    end = end_below(events.row, start, stop, limits[ALL])
    long = end_below(events.row, start, end, limits[LONG])
    short = end_below(events.row, long, end, limits[SHORT])
    return end - short, end - long, end - start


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
def _count_pairs(
    events: _ItemEvents, item: np.ndarray, limits: np.ndarray, out: np.ndarray
) -> None:
    for k in range(len(item)):
        out[k, SHORT], out[k, LONG], out[k, ALL] = _count(events, item[k], limits[k])


@bare_kernel
def _count_pool(
    events: _ItemEvents,
    item: np.ndarray,
    limits: np.ndarray,
    out: np.ndarray,
    part: int,
    parts: int,
) -> None:
    """As the limits rise, each search goes on from its result for the last step."""
    for k in range(len(item) * part // parts, len(item) * (part + 1) // parts):
        start, stop = events.ptr[item[k]], events.ptr[item[k] + 1]
        end = long = short = start
        for s in range(len(limits)):
            if events.first_row[item[k]] < limits[s, ALL]:
                end = _advance(events.row, end, stop, limits[s, ALL])
            long = _advance(events.row, long, end, limits[s, LONG])
            short = _advance(events.row, short, end, limits[s, SHORT])
            out[s, SHORT, k], out[s, LONG, k] = end - short, end - long
            out[s, ALL, k] = end - start


@inner_kernel
def _advance(row: np.ndarray, start: int, stop: int, limit: int) -> int:
    """`end_below`, for a result that is likely to be near `start`."""
    near = min(start + 8, stop)
    if near < stop and row[near] < limit:
        return end_below(row, near, stop, limit)
    if start == stop or row[start] >= limit:
        return start
    return end_below(row, start, near, limit)
