"""Counts which items were taken near which, for the baselines."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from .._jit import bare_kernel, kernel
from ..data import EventStore
from ..events.histories import Histories
from ..events.index import EventIndex

#: The rows that are kept have up to one entry for each event, or this many if more.
MIN_KEPT = 2**22

_KNOWN: WeakKeyDictionary[EventStore, Callable[..., '_Matrix']] = WeakKeyDictionary()


class Transitions(NamedTuple):
    """A matrix `C[b, a]` of how often users took the item `a` near the item `b`.

    Attributes:
        weights: What it counts to take `a` from `-d` to `d` events after `b`.
        normalize: Whether each row is divided by its sum.
        log_factor: Unless it is 0, the entries become `log(1 + log_factor C)`.
    """

    weights: tuple[float, ...]
    normalize: bool = False
    log_factor: float = 0

    def add_to(
        self,
        scores: np.ndarray,
        store: EventStore,
        last: np.ndarray,
        weight: np.ndarray,
    ) -> None:
        """Adds `weight[t, k] C[last[t, k]]` to `scores[t]`. The item -1 is skipped."""
        if store not in _KNOWN:  # PCTM is tuned with two matrices in turns.
            _KNOWN[store] = lru_cache(2)(partial(_popular_rows, store.public))
        kept = _KNOWN[store](self)
        is_missing = np.zeros(store.num_items, bool)
        is_missing[last[last >= 0]] = True
        is_missing &= np.diff(kept.ptr) == 0
        for matrix in (kept, _rows(store.public, self, is_missing)):
            _add_rows(scores, matrix, last, weight)


def weighted_history(
    histories: Histories, length: int, decay: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each history's last items and their weights. Padding is -1, and weighs 0."""
    last = histories.last_items(length)
    return last, (last >= 0) * decay ** np.arange(length, dtype=float)


class _Matrix(NamedTuple):
    """In CSR form."""

    ptr: np.ndarray
    item: np.ndarray
    value: np.ndarray


def _popular_rows(log: EventIndex, kind: Transitions) -> _Matrix:
    """A popular item's row takes long to count, and most targets need it."""
    order = (-np.diff(log.item_ptr)).argsort(kind='stable')
    is_kept = np.empty(len(order), bool)
    size = _most_entries(log, kind)[order].cumsum()
    is_kept[order] = size <= max(len(log.item), MIN_KEPT)
    return _rows(log, kind, is_kept)


def _most_entries(log: EventIndex, kind: Transitions) -> np.ndarray:
    num_events = np.diff(log.item_ptr)
    return np.minimum(np.count_nonzero(kind.weights) * num_events, len(num_events))


def _rows(log: EventIndex, kind: Transitions, mask: np.ndarray) -> _Matrix:
    """The matrix with only the rows that `mask` marks."""
    capacity = _most_entries(log, kind)[mask].sum()
    weights = np.array(kind.weights, float)
    ptr, item, value = _count(log, weights, kind.normalize, mask, capacity)
    if kind.log_factor:
        value = np.log1p(kind.log_factor * value, dtype=np.float32).astype(float)
    return _Matrix(ptr, item, value)


@kernel
def _count(
    log: EventIndex,
    weights: np.ndarray,
    normalize: bool,
    mask: np.ndarray,
    capacity: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    ptr, item = np.zeros(len(mask) + 1, np.int64), np.empty(capacity + 1, np.uint32)
    value, count, reach = np.empty(capacity), np.zeros(len(mask)), len(weights) // 2
    size = 0
    for row in range(len(mask)):
        total, slots = 0.0, log.item_slot[log.item_ptr[row] : log.item_ptr[row + 1]]
        for slot in slots[: len(slots) * mask[row]]:
            user = log.user[slot]
            stop = min(slot + reach + 1, log.user_ptr[user + 1])
            for near in range(max(slot - reach, log.user_ptr[user]), stop):
                other, weight = log.item[near], weights[reach + near - slot]
                if weight > 0:
                    item[size] = other
                    size += count[other] == 0
                    count[other] += weight
                    total += weight
        for at in range(ptr[row], size):
            value[at] = count[item[at]] / (total if normalize else 1)
            count[item[at]] = 0
        ptr[row + 1] = size
    return ptr, item[:size], value[:size]


@bare_kernel
def _add_rows(
    scores: np.ndarray, matrix: _Matrix, last: np.ndarray, weight: np.ndarray
) -> None:
    for t in range(len(last)):
        for k in range(last.shape[1]):
            row, own, factor = last[t, k], scores[t], weight[t, k]
            if row >= 0:
                for at in range(matrix.ptr[row], matrix.ptr[row + 1]):
                    own[matrix.item[at]] += factor * matrix.value[at]
