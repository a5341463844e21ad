"""An index in two parts, so that a few more events need no new one."""

from typing import NamedTuple

import numpy as np

from .._jit import inner_kernel
from .index import EventIndex, end_below, ends_below, expand_ranges, item_end

#: The bits of a key that hold its row.
_ROW = 2**32 - 1


class SplitIndex(NamedTuple):
    """A store's *head*, which has an `EventIndex`, and its last rows, the *tail*."""

    head: EventIndex
    user: np.ndarray  # The store's column.
    by_user: np.ndarray  # The tail's keys, `user << 32 | row`, in rising order.
    by_item: np.ndarray  # The same with items.

    @classmethod
    def without_tail(cls, head: EventIndex, user: np.ndarray) -> 'SplitIndex':
        return cls(head, user, *np.empty((2, 0), np.int64))

    @property
    def tail_start(self) -> int:
        return len(self.user) - len(self.by_user)

    def grown(self, user: np.ndarray, item: np.ndarray) -> 'SplitIndex':
        """That of longer columns."""
        row, tails = np.arange(len(self.user), len(user)), []
        for old, column in ((self.by_user, user), (self.by_item, item)):
            new = np.sort(_keys(column[row], row))
            tails.append(np.insert(old, old.searchsorted(new), new))
        return SplitIndex(self.head, user, *tails)

    def count_items(self, limit: int) -> np.ndarray:
        """Each item's number of events below `limit`."""
        ptr, size = self.head.item_ptr, len(self.head.item_ptr) - 1
        if limit < self.tail_start:
            asked = (np.arange(size), np.full(size, limit))
            return ends_below(ptr, self.head.item_row, *asked) - ptr[:-1]
        item = self.by_item[self.by_item & _ROW < limit] >> 32
        return np.diff(ptr) + np.bincount(item, minlength=size)

    def rows_of(self, user: np.ndarray) -> np.ndarray:
        """The rows of some users' events."""
        return self._around(user, self._user_slots(user)[1], 0, len(self.user))

    def rows_near(
        self, item: np.ndarray, limit: np.ndarray, count: int, reach: int
    ) -> np.ndarray:
        """The rows of each item's last `count` events below its limit, and some more.

        Each comes with the `reach` events of its user on either side.
        """
        head, by_item = self.head, self.by_item
        first, stop = (by_item.searchsorted(_keys(item, x)) for x in (0, limit))
        late = by_item[_between(np.maximum(first, stop - count), stop)] & _ROW
        stop = ends_below(head.item_ptr, head.item_row, item, limit)
        first = np.maximum(head.item_ptr[item], stop - count)
        slot = head.item_slot[_between(first, stop)]
        return self._around(
            np.append(head.user[slot], self.user[late]),
            np.append(slot, self._user_slots(self.user[late])[1]),
            np.append(np.zeros_like(slot), late),
            reach,
        )

    def _around(
        self, user: np.ndarray, slot: np.ndarray, row: np.ndarray | int, reach: int
    ) -> np.ndarray:
        """Users' rising rows near a `slot` of the head, or near a `row` of the tail."""
        first, stop = self._user_slots(user)
        slots = _between(
            np.maximum(first, slot - reach), np.minimum(stop, slot + reach + 1)
        )
        first, at, stop = (
            self.by_user.searchsorted(_keys(user, x)) for x in (0, row, _ROW)
        )
        places = _between(
            np.maximum(first, at - reach), np.minimum(stop, at + reach + 1)
        )
        late = (self.by_user[places] & _ROW).astype(np.int32)
        rows = np.sort(np.append(self.head.row[slots], late))
        return rows[np.diff(rows, prepend=-1) > 0]  # Far faster than `np.unique`.

    def _user_slots(self, user: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where users' slots start and stop. One who is new in the tail has none."""
        ptr = self.head.user_ptr
        return ptr.take(user, mode='clip'), ptr.take(user + 1, mode='clip')


@inner_kernel
def events_end(index: SplitIndex, item: int, limit: int) -> int:
    """`item_end`, as if the item's events in the tail followed those in the head."""
    first, keys = _first_in_tail(index, item), index.by_item
    in_tail = end_below(keys, first, len(keys), item << 32 | limit) - first
    return item_end(index.head, item, limit) + in_tail


@inner_kernel
def user_at(index: SplitIndex, item: int, at: int) -> np.uint32:
    """The user of an item's event, whose place is counted as in `events_end`."""
    past_head = at - index.head.item_ptr[item + 1]
    if past_head < 0:
        return np.uint32(
            index.head.user[np.uint32(index.head.item_slot[np.uint64(at)])]
        )
    key = index.by_item[_first_in_tail(index, item) + past_head]
    return np.uint32(index.user[key & _ROW])


@inner_kernel
def _first_in_tail(index: SplitIndex, item: int) -> int:
    return end_below(index.by_item, 0, len(index.by_item), item << 32)


def _keys(node: np.ndarray, row: np.ndarray | int) -> np.ndarray:
    return node.astype(np.int64) << 32 | row


def _between(start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    return expand_ranges(start, stop - start)
