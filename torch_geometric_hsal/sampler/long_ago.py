"""Keeps the cost of a target level, however long its user's history is."""

import numpy as np

from ..data.index import GraphIndex

#: Kernels walk at least this many of a user's last events, and under twice as many.
MEMORY = 1024


def remembered_from(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The first slot to walk of each history. It jumps, so that runs share a tally."""
    return start + ((end - start) // MEMORY - 1).clip(min=0) * MEMORY


class LongAgo:
    """Looks up whether users took items in the slots that kernels do not walk."""

    def __init__(self, index: GraphIndex) -> None:
        self.index = index
        self._firsts: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def block(self, start: np.ndarray, item: np.ndarray, blocked: np.ndarray) -> None:
        """Sets `blocked[t, k]` where the item stands before the slot `start[t]`.

        `start` is from `remembered_from`, or -1 where nothing lies before it. `item`
        is `[K]` for all targets, or `[T, K]`.
        """
        for slot in np.unique(start[start >= 0]):
            rows = np.flatnonzero(start == slot)
            asked = item if item.ndim == 1 else item[rows]
            taken, first = self._first_slots(self.index.log.user[slot])
            at = taken.searchsorted(asked).clip(max=len(taken) - 1)
            blocked[rows] |= (taken[at] == asked) & (first[at] < slot)

    def _first_slots(self, user: int) -> tuple[np.ndarray, np.ndarray]:
        """The user's items in rising order, and the slot where each first stands."""
        if user not in self._firsts:
            log = self.index.log
            start, stop = log.user_ptr[user : user + 2]
            taken, first = np.unique(log.item[start:stop], return_index=True)
            self._firsts[user] = taken.astype(np.int64), start + first
        return self._firsts[user]
