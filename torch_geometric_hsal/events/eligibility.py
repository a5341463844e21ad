"""Which items are eligible for a target: one rule for training and ranking."""

import warnings
from collections.abc import Mapping
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from .._jit import inner_kernel, kernel
from .feedback import PREDICTED
from .histories import Histories
from .index import expand_ranges
from .store import EventStore
from .targets import Targets

#: The last 1 to 2 times this many events of a long history are scanned for seen items.
#: Earlier ones are found by binary search.
WALKED = 1024
#: Repeats are counted in chunks of about this many events, which bounds the memory.
_CHUNK = 2**22

#: For a user with a long history: their sorted items, and each one's first slot.
_FIRST_SLOTS: WeakKeyDictionary[EventStore, dict[int, tuple[np.ndarray, np.ndarray]]]
_FIRST_SLOTS = WeakKeyDictionary()


@inner_kernel
def is_eligible(
    release: float, asked_at: float, seen: bool, exclude_seen: bool
) -> bool:
    """An item is eligible once it is released, and, if so asked, until it is seen.

    Only an event of a kind that is predicted makes it seen.
    """
    return (release <= asked_at) & (not (exclude_seen & seen))


def is_available(store: EventStore, time: float) -> np.ndarray:
    """A mask of the items that are released, and not withdrawn, at a time."""
    until = np.inf if store.withdrawn is None else store.withdrawn
    return (store.catalogue.release <= time) & (time < until)


def blocked_items(
    histories: Histories, exclude_seen: bool, pool: np.ndarray | None = None
) -> np.ndarray:
    """A `[T, N]` mask of the ineligible items of a sorted `pool`, or else of all.

    Withdrawn items are among them. They may still be candidates, so that withdrawing
    one changes the score of no other.
    """
    store = histories.segment
    if pool is None:
        pool = np.arange(store.num_items)
    blocked = np.empty((len(histories), len(pool)), bool)
    start = histories.recent_start(WALKED)
    spans = (store.taken, start, histories.end, histories.asked_at)
    _block(*spans, store.catalogue.release, exclude_seen, pool, blocked)
    if store.withdrawn is not None:
        blocked |= store.withdrawn[pool] <= histories.asked_at[:, None]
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


def is_repeat(store: EventStore, targets: Targets) -> Tensor:
    """Whether each target's user had taken its item before."""
    index = store.index
    targets.check(store)
    user = np.flatnonzero(np.bincount(targets.user.long().numpy()))
    slot = expand_ranges(index.user_ptr[user], np.diff(index.user_ptr)[user])
    slot = slot[store.taken[slot] >= 0]
    if targets.item is None or len(slot) == 0:
        return torch.zeros(len(targets), dtype=torch.bool)
    pairs = index.user[slot].astype(np.int64) * store.num_items + store.taken[slot]
    pairs, first = np.unique(pairs, return_index=True)
    wanted = (targets.user.long() * store.num_items + targets.item).numpy()
    at = np.searchsorted(pairs, wanted).clip(max=len(pairs) - 1)
    known = index.row[slot[first[at]]] < store.limit_of(targets.cutoff.long().numpy())
    return torch.from_numpy((pairs[at] == wanted) & known)


def warn_of_excluded_repeats(
    columns: Mapping[str, np.ndarray], stacklevel: int = 1
) -> None:
    """Warns if over a tenth of the events are of an item that their user took before.

    `columns` are those of a store. Only events of the predicted kinds count.
    `stacklevel` is as the caller would give it to `warnings.warn`.
    """
    user, item = columns['user'], columns['item']
    is_predicted = columns.get(PREDICTED, np.True_)
    num_events, num_repeats, num_chunks = 0, 0, len(user) // _CHUNK + 1
    for chunk in range(num_chunks):
        rows = is_predicted & (user % num_chunks == chunk)
        pairs = np.sort(user[rows].astype(np.int64) << 32 | item[rows])
        num_events += len(pairs)
        num_repeats += int(np.count_nonzero(pairs[1:] == pairs[:-1]))
    if 10 * num_repeats > num_events:
        warnings.warn(
            f'{num_repeats:,} of the {num_events:,} events '
            f'({num_repeats / num_events:.0%}) repeat an item that their user took '
            f'before. They are not predicted, and nobody is offered an item again: '
            f'if people should be, set exclude_seen=False',
            stacklevel=stacklevel + 1,
        )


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
    is_early, known_start, known_end = np.empty(len(pool), np.bool_), -1, -1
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
        if t == 0 or time != asked_at[t - 1]:
            for k in range(len(pool)):
                is_early[k] = not is_eligible(pool_release[k], time, False, False)
        for k in range(len(pool)):
            row[k] = is_early[k] | (exclude_seen & seen[k])
