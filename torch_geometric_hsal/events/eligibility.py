"""Which items are on offer to a target: one rule for training, ranking and tests."""

from weakref import WeakKeyDictionary

import numpy as np

from .._jit import inner_kernel, kernel
from .histories import Histories
from .store import EventStore

#: Of a long history, under twice this many events are walked; the rest is looked up.
WALKED = 1024

#: For a user with a long history: its items in rising order, and each one's first slot.
_FIRST_SLOTS: WeakKeyDictionary[EventStore, dict[int, tuple[np.ndarray, np.ndarray]]]
_FIRST_SLOTS = WeakKeyDictionary()


@inner_kernel
def is_eligible(
    release: float, asked_at: float, seen: bool, exclude_seen: bool
) -> bool:
    """An item is on offer once it is released, and, if so asked, until it is seen.

    Only an event of a kind that is predicted makes it seen.
    """
    return (release <= asked_at) & (not (exclude_seen & seen))


def blocked_items(
    histories: Histories, exclude_seen: bool, pool: np.ndarray | None = None
) -> np.ndarray:
    """A `[T, N]` mask of what is not on offer, among a rising `pool` or all items."""
    store = histories.segment
    if pool is None:
        pool = np.arange(store.num_items)
    blocked = np.empty((len(histories), len(pool)), bool)
    start = histories.recent_start(WALKED)
    spans = (store.taken, start, histories.end, histories.asked_at)
    _block(*spans, store.catalogue.release, exclude_seen, pool, blocked)
    if exclude_seen:
        block_seen_before(histories, start, pool, blocked)
    return blocked


def block_seen_before(
    histories: Histories, slot: np.ndarray, item: np.ndarray, blocked: np.ndarray
) -> None:
    """Sets `blocked[t, k]` where history `t` has the item before the slot `slot[t]`.

    `item` is `[K]` for all targets, or `[T, K]`. The cost is that of a binary search,
    however long a history is.
    """
    for before in set(slot[slot > histories.start].tolist()):
        rows = np.flatnonzero(slot == before)
        asked = item if item.ndim == 1 else item[rows]
        taken, first = _first_slots(histories.segment, before)
        at = taken.searchsorted(asked).clip(max=len(taken) - 1)
        blocked[rows] |= (taken[at] == asked) & (first[at] < before) & (asked >= 0)


def _first_slots(store: EventStore, slot: int) -> tuple[np.ndarray, np.ndarray]:
    known, user = _FIRST_SLOTS.setdefault(store, {}), store.index.user[slot]
    if user not in known:
        start, stop = store.index.user_ptr[user : user + 2]
        taken, first = np.unique(store.taken[start:stop], return_index=True)
        known[user] = taken.astype(np.int64), start + first
    return known[user]


@kernel
def _block(
    history: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
    asked_at: np.ndarray,
    release: np.ndarray,
    exclude_seen: bool,
    pool: np.ndarray,
    blocked: np.ndarray,
) -> None:
    seen, pool_release = np.zeros(len(pool), np.bool_), np.empty(len(pool))
    for k, item in enumerate(pool):
        pool_release[k] = release[item]
    known_start = known_end = -1
    for t in range(len(start)):
        if start[t] != known_start or end[t] < known_end:
            seen[:] = False
            known_start = known_end = start[t]
        for item in history[known_end : end[t]]:
            k = item if len(pool) == len(release) else np.searchsorted(pool, item)
            if item >= 0 and k < len(pool) and pool[k] == item:
                seen[k] = True
        known_end = end[t]
        row, time = blocked[t], asked_at[t]
        for k in range(len(pool)):
            row[k] = not is_eligible(pool_release[k], time, seen[k], exclude_seen)
