"""Counts an item's events in three windows that end at a target's cutoff."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from .._jit import inner_kernel
from ..data import EventStore
from ..events.histories import Histories
from ..events.index import end_below
from .batch import CandidateBatch

#: The windows: two shares of the events so far, and all of them.
SHORT, LONG, ALL = range(3)


def round_down(cutoff: np.ndarray, bits: int) -> np.ndarray:
    """Keeps the leading bits. That does not depend on how long the log goes on."""
    shift = np.maximum(np.frexp(cutoff)[1] - bits, 0)
    return cutoff >> shift << shift


def window_limits(
    store: EventStore, histories: Histories, short: float, long: float, step_bits: int
) -> np.ndarray:
    """`[T, 3]` rows: where the two shorter windows begin, and where all three end.

    They end at a *step*: the cutoff, rounded down to `step_bits` leading bits, so that
    nearby targets share their counts. With 8 bits it lags by 1/128 at most.
    """
    step = round_down(histories.cutoff, step_bits)[:, None]
    back = (np.array([short, long, 0]) * (step + 1)).astype(np.int64)
    return np.minimum(store.limit_of(step - back), histories.limit[:, None])


class WindowCounts(NamedTuple):
    """The public events by item, and each item's last limits and counts."""

    item_ptr: np.ndarray
    item_row: np.ndarray
    first_row: np.ndarray
    known: np.ndarray

    @classmethod
    def of(cls, batch: CandidateBatch, owner: Hashable) -> 'WindowCounts':
        shape = (batch.store.num_items, 6)
        known = batch.workspace((owner, 'counts'), lambda: np.zeros(shape, np.int32))
        public = batch.store.public
        return cls(public.item_ptr, public.item_row, batch.store.first_row, known)


@inner_kernel
def count_windows(
    counts: WindowCounts, item: int, limits: np.ndarray
) -> tuple[int, int, int]:
    """The item's events in each window, for one row of `window_limits`."""
    known = counts.known[item]
    if (known[0] != limits[0]) | (known[1] != limits[1]) | (known[2] != limits[2]):
        row, start = counts.item_row, counts.item_ptr[item]
        is_taken = counts.first_row[item] < limits[ALL]  # See `SupportedScorer`.
        stop = counts.item_ptr[item + 1] if is_taken else start
        end = end_below(row, start, stop, limits[ALL])
        long = end_below(row, start, end, limits[LONG])
        short = end_below(row, long, end, limits[SHORT])
        known[0], known[1], known[2] = limits[0], limits[1], limits[2]
        known[3], known[4], known[5] = end - short, end - long, end - start
    return known[3], known[4], known[5]
