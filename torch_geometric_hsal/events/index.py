"""Finds the events of a user or of an item, for compiled code."""

from typing import NamedTuple

import numpy as np

from .._jit import bare_kernel, inner_kernel, kernel


class EventIndex(NamedTuple):
    """Events in *slots*: grouped by user, and oldest first within a user.

    An event's *row* is its place in the store, which runs oldest first. So what may
    be read at some moment is all rows below a *limit*.
    """

    user_ptr: np.ndarray  # CSR offsets of each user's slots, in the next three.
    user: np.ndarray
    item: np.ndarray
    row: np.ndarray
    item_ptr: np.ndarray  # CSR offsets of each item's events, in the next three.
    item_slot: np.ndarray
    item_row: np.ndarray
    item_user: np.ndarray

    @classmethod
    def of(
        cls,
        rows: np.ndarray,
        user: np.ndarray,
        item: np.ndarray,
        num_users: int,
        num_items: int,
    ) -> 'EventIndex':
        """Indexes the sorted `rows` of the columns `user` and `item`.

        It permutes one column at a time, which keeps a large log within the CPU cache.
        """
        user_ptr, slot = _counting_sort(rows, user, num_users)
        item_ptr, place = _counting_sort(rows, item, num_items)
        row = _scattered(rows, slot)
        return cls(
            user_ptr,
            user[row].astype(np.int32, copy=False)
            if len(rows) < num_users
            else np.repeat(np.arange(num_users, dtype=np.int32), np.diff(user_ptr)),
            item[row],
            row,
            item_ptr,
            _scattered(slot, place),
            _scattered(rows, place),
            _scattered(user[rows].astype(np.int32, copy=False), place),
        )


@inner_kernel
def end_below(row: np.ndarray, start: int, stop: int, limit: int) -> int:
    """The first index in the sorted `row[start:stop]` whose value reaches `limit`."""
    size = stop - start
    while size > 0:  # A branchless binary search.
        half = size >> 1
        start += (size - half) * (row[start + half] < limit)
        size = half
    return start


@bare_kernel
def history_end(index: EventIndex, user: int, limit: int) -> int:
    """The slot after the user's last event below `limit`."""
    return end_below(index.row, index.user_ptr[user], index.user_ptr[user + 1], limit)


@bare_kernel
def item_end(index: EventIndex, item: int, limit: int) -> int:
    """The place in `index.item_slot` after the item's last event below `limit`."""
    start, stop = index.item_ptr[item], index.item_ptr[item + 1]
    if start == stop or index.item_row[stop - 1] < limit:  # As for most requests.
        return stop
    return end_below(index.item_row, start, stop, limit)


@kernel
def ends_below(
    ptr: np.ndarray, row: np.ndarray, node: np.ndarray, limit: np.ndarray
) -> np.ndarray:
    """`history_end` for many users, or `item_end` for many items."""
    end = np.empty(len(node), np.int64)
    for k in range(len(node)):
        end[k] = end_below(row, ptr[node[k]], ptr[node[k] + 1], limit[k])
    return end


def _counting_sort(
    rows: np.ndarray, node: np.ndarray, num_nodes: int
) -> tuple[np.ndarray, np.ndarray]:
    """A stable sort by node: the CSR offsets, and each row's index in the result."""
    ptr, place = np.zeros(num_nodes + 2, np.int64), np.empty(len(rows), np.int32)
    _place_rows(rows, node, ptr, place)
    return ptr[:-1], place


@bare_kernel
def _place_rows(
    rows: np.ndarray, node: np.ndarray, ptr: np.ndarray, place: np.ndarray
) -> None:
    """Fills `ptr` and `place`. `ptr[n + 1]` is node `n`'s next free index meanwhile."""
    for k in range(len(rows)):
        place[k] = node[rows[k]]
        ptr[place[k] + 2] += 1
    total = 0
    for n in range(len(ptr)):
        ptr[n] = total = total + ptr[n]
    for k in range(len(rows)):
        free = place[k] + 1
        place[k] = ptr[free]
        ptr[free] += 1


def _scattered(values: np.ndarray, place: np.ndarray) -> np.ndarray:
    out = np.empty_like(values)
    out[place] = values
    return out


def expand_ranges(start: np.ndarray, count: np.ndarray) -> np.ndarray:
    """Joins `arange(start[i], start[i] + count[i])` for all `i`."""
    return np.arange(count.sum()) + np.repeat(start - (count.cumsum() - count), count)
