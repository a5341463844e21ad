"""Counts the people who took two items at about the same time."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..._jit import kernel
from ...data import EventStore
from ...events.feedback import LIKING, NEUTRAL
from ...events.index import EventIndex

#: Two items are taken together if they lie within so many events of one history.
REACH = 50
#: A pair weighs half as much at such a distance, or with such a share of the
#: log after it.
HALVING_DISTANCE, HALVING_AGE = 16, 0.3
#: What is left to a pair that chance explains, so that it can still fill a list.
LEAST_SHARE = 0.05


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
        self._num_rows = len(store)
        if LIKING in store.columns:
            rows = np.sort(index.row[store.columns[LIKING][index.row] >= NEUTRAL])
            ends = (store.columns['user'], store.columns['item'])
            self._index = EventIndex.of(rows, *ends, store.num_users, store.num_items)
        self.people = _count_people(self._index)
        # How likely two events are to lie within reach of each other.
        self._chance = min(2 * REACH / len(store), 1 / store.num_users)

    def most_neighbours(self, sources: np.ndarray) -> np.ndarray:
        """A bound on how many items were taken together with each."""
        ptr = self._index.item_ptr
        return np.minimum(2 * REACH * (ptr[sources + 1] - ptr[sources]), len(ptr) - 1)

    def beyond_chance(
        self, source: np.ndarray, item: np.ndarray, people: np.ndarray
    ) -> np.ndarray:
        """The share of each pair's people that the items' popularity does not explain.

        Without it, a bestseller is like everything.
        """
        expected = self._chance * self.people[source] * self.people[item]
        share = 1 - expected / np.maximum(people, 1)
        return share.clip(LEAST_SHARE).astype(np.float32)

    def together(self, sources: np.ndarray) -> Together:
        """What was taken together with each of some items."""
        room = self.most_neighbours(sources).sum()
        ptr, item, people, weight = _together(
            self._index, self._num_rows, sources, room
        )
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
    index: EventIndex, num_rows: int, sources: np.ndarray, room: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Sparse rows of people and weights. Of a person's pairs, the heaviest counts."""
    ptr, item = np.zeros(len(sources) + 1, np.int32), np.empty(room, np.int32)
    people, weight = np.zeros(room, np.int32), np.zeros(room, np.float32)
    # For each entry, the last person who counted, and how much.
    last_user, counted = np.full(room, -1, np.int32), np.zeros(room, np.float32)
    place = np.full(len(index.item_ptr) - 1, -1, np.int32)
    for row, source in enumerate(sources):
        size = ptr[row]
        slots = index.item_slot[index.item_ptr[source] : index.item_ptr[source + 1]]
        for slot in np.sort(slots):  # Each person's events in a row.
            user = index.user[slot]
            start = max(slot - REACH, index.user_ptr[user])
            for near in range(start, min(slot + REACH + 1, index.user_ptr[user + 1])):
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
                age = 1 - index.row[max(near, slot)] / num_rows
                own = (
                    1
                    / (1 + abs(near - slot) / HALVING_DISTANCE)
                    / (1 + age / HALVING_AGE)
                )
                gain = max(own - counted[at], 0)
                weight[at] += gain
                counted[at] += gain
        ptr[row + 1] = size
    return ptr, item[: ptr[-1]], people[: ptr[-1]], weight[: ptr[-1]]
