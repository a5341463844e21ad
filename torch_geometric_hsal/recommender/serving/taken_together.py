"""Counts the people who took two items at about the same time."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..._jit import kernel
from ...data import EventStore
from ...data.feedback import LIKING, NEUTRAL
from ...data.index import EventIndex

#: Two items are taken together if they lie within so many events of one history.
REACH = 50
#: The weight of such a pair, by the distance of its events.
CLOSENESS = (1 / (1 + np.arange(REACH + 1) / 4)).astype(np.float32)


class Together(NamedTuple):
    """Two `[sources, items]` matrices with the same entries. A person counts once."""

    people: csr_array
    weight: csr_array


class Takers:
    """Who took what, without the events that were rated low.

    Attributes:
        people: How many different people took each item.
    """

    def __init__(self, store: EventStore) -> None:
        self._index = index = store.public
        if LIKING in store.columns:
            rows = np.sort(index.row[store.columns[LIKING][index.row] >= NEUTRAL])
            ends = (store.columns['user'], store.columns['item'])
            self._index = EventIndex.of(rows, *ends, store.num_users, store.num_items)
        self.people = _count_people(self._index)

    def together(self, sources: np.ndarray) -> Together:
        """What was taken together with each of some items."""
        ptr, item, people, weight = _together(self._index, sources, CLOSENESS)
        shape = (len(sources), len(self.people))
        # SciPy sorts indices in place, so the two must not share theirs.
        return Together(
            *(csr_array((x, item.copy(), ptr), shape) for x in (people, weight))
        )


@kernel
def _count_people(index: EventIndex) -> np.ndarray:
    people = np.zeros(len(index.item_ptr) - 1, np.int32)
    last_user = np.full(len(people), -1, np.int32)
    for slot, item in enumerate(index.item):
        people[item] += last_user[item] != index.user[slot]
        last_user[item] = index.user[slot]
    return people


@kernel
def _together(
    index: EventIndex, sources: np.ndarray, closeness: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Sparse rows of people and weights. Of a person's pairs, the closest counts."""
    num_items, reach, room = len(index.item_ptr) - 1, len(closeness) - 1, 0
    for source in sources:
        num_events = index.item_ptr[source + 1] - index.item_ptr[source]
        room += min(2 * reach * num_events, num_items)
    ptr, item = np.zeros(len(sources) + 1, np.int32), np.empty(room, np.int32)
    people, weight = np.zeros(room, np.int32), np.zeros(room, np.float32)
    # For each entry, the last person who counted, and how much.
    last_user, counted = np.full(room, -1, np.int32), np.zeros(room, np.float32)
    place = np.full(num_items, -1, np.int32)
    for row, source in enumerate(sources):
        size = ptr[row]
        slots = index.item_slot[index.item_ptr[source] : index.item_ptr[source + 1]]
        for slot in np.sort(slots):  # Each person's events in a row.
            user = index.user[slot]
            start = max(slot - reach, index.user_ptr[user])
            for near in range(start, min(slot + reach + 1, index.user_ptr[user + 1])):
                other = index.item[near]
                if other == source:
                    continue
                if place[other] < ptr[row]:
                    place[other], item[size] = size, other
                    size += 1
                at = place[other]
                if last_user[at] != user:
                    last_user[at], counted[at] = user, 0
                    people[at] += 1
                gain = max(closeness[abs(near - slot)] - counted[at], np.float32(0))
                weight[at] += gain
                counted[at] += gain
        ptr[row + 1] = size
    return ptr, item[: ptr[-1]], people[: ptr[-1]], weight[: ptr[-1]]
