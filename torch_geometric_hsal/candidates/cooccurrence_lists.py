"""Counts what other users took around the time that they took a given item.

Each of a user's last events has a list of *neighbours*: the items that co-occur most
with its item. Consecutive targets share all of their lists but one.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from .._jit import inner_kernel
from ..events.index import EventIndex, item_end
from ..ops.simd import add_to, dot, load, prefetch, store, width_tag, zero_row
from .candidate_rows import COUNT, FIRST, Rows, keep_top

#: The sums that a list keeps for an item, over its co-occurrences. `recent` weights the
#: latest users higher, and `similar_*` the users with a similar history.
SUMS = (
    *('just_before', 'before', 'just_after', 'after'),
    *('number', 'recent', 'similar_before', 'similar_after'),
)
JUST_BEFORE, BEFORE, JUST_AFTER, AFTER, NUMBER, RECENT, SIMILAR_BEFORE = range(7)
#: Tells the SIMD operations that an array's rows are such sums.
AS_SUMS = width_tag(len(SUMS))
#: The coefficient of each sum in a neighbour's weight.
IN_WEIGHT = np.array([1, 1, 1, 1, 0, 0, 0.5, 0.5], np.float32)
#: Masks of the sums that are divided by the number of users, and of the others.
_SHARED = np.array([[1, 1, 1, 1, 0, 0, 1, 1], [0, 0, 0, 0, 1, 1, 0, 0]], np.float32)
#: The sums that a user adds to are prefetched this many users ahead.
_AHEAD = 2


class Counting(NamedTuple):
    """Some constants of `CoOccurrence`, and the table of `tabulate_parts`."""

    max_users: int
    max_own_events: int
    reach: int
    similarity_reach: int
    user_decay: float
    parts: np.ndarray
    first_row: np.ndarray  # Up to this row, an item counts as untaken.


@cache
def tabulate_parts(reach: int) -> np.ndarray:
    """What one co-occurrence adds to `SUMS`, in three rows for each distance.

    The first is added as it is, the second times the other user's recency, and the
    third times their similarity.
    """
    parts = np.zeros((2 * reach + 1, 3, len(SUMS)), np.float32)
    for offset in {*range(-reach, reach + 1)} - {0}:
        plain, recent, similar = parts[reach + offset]
        after, nearness = offset > 0, 1 / abs(offset)
        plain[NUMBER] = 1
        plain[2 * after + (abs(offset) > 1)] = nearness
        recent[RECENT] = 10 * nearness
        similar[SIMILAR_BEFORE + after] = nearness
    return parts.reshape(-1, len(SUMS))


class Neighbours(NamedTuple):
    """A ring buffer of lists: the one for slot `s` is in row `s % len(size)`."""

    key: np.ndarray  # The slot and the limit that a row was counted for.
    size: np.ndarray
    num_users: np.ndarray
    item: np.ndarray
    weight: np.ndarray
    sums: np.ndarray
    # Buffers with an entry for each item, which are zero between calls.
    running: np.ndarray
    is_recent: np.ndarray
    total: np.ndarray

    @classmethod
    def empty(cls, num_lists: int, list_size: int, num_items: int) -> 'Neighbours':
        shape = (num_lists, list_size)
        return cls(
            np.full((num_lists, 2), -1),
            np.zeros(num_lists, np.int64),
            np.zeros(num_lists, np.int64),
            np.zeros(shape, np.uint32),
            np.zeros(shape, np.float32),
            np.zeros((*shape, len(SUMS)), np.float32),
            np.zeros((num_items, len(SUMS)), np.float32),
            np.zeros(num_items, np.uint8),
            np.zeros(num_items, np.float32),
        )


@inner_kernel
def count_neighbours(
    lists: Neighbours,
    rows: Rows,
    public: EventIndex,
    counting: Counting,
    user: int,
    first_slot: int,
    slot: int,
    limit: int,
) -> None:
    """Makes the list of one of the user's slots, from the events below `limit`."""
    anchor, listed, weight = rows.history[slot], rows.listed, rows.weight
    recent = rows.history[max(first_slot, slot + 1 - len(lists.size)) : slot]
    for item in recent:
        lists.is_recent[item] = (item != anchor) & (counting.first_row[item] < limit)
    size, num_users = _sum_up(lists, public, counting, user, anchor, limit, listed)
    for item in recent:
        lists.is_recent[item] = 0

    sums, seen = (lists.running, AS_SUMS), rows.seen.table
    share = np.float32(100 / (num_users + 2))
    scale = share * load((_SHARED, AS_SUMS), 0) + load((_SHARED, AS_SUMS), 1)
    in_weight = share * load((IN_WEIGHT, AS_SUMS), 0)
    for k in range(size):
        item = listed[k]
        is_seen = (seen[item, COUNT] > 0) & (seen[item, FIRST] <= slot)
        is_untaken = counting.first_row[item] >= limit
        is_kept = np.float32(not (rows.exclude_seen & is_seen | is_untaken))
        weight[k] = dot(load(sums, item), in_weight) * is_kept
        listed[size + k] = item  # `keep_top` overwrites the list; all need clearing.
    row = slot % len(lists.size)
    kept = keep_top(listed, weight, size, lists.item.shape[1])
    for k in range(kept):
        lists.item[row, k], lists.weight[row, k] = listed[k], weight[k]
        store((lists.sums[row], AS_SUMS), k, scale * load(sums, listed[k]))
    lists.size[row], lists.num_users[row] = kept, num_users
    lists.key[row, 0], lists.key[row, 1] = slot, limit
    for k in range(size, 2 * size):
        store(sums, listed[k], zero_row(sums))


@inner_kernel
def _sum_up(
    lists: Neighbours,
    public: EventIndex,
    counting: Counting,
    user: int,
    anchor: int,
    limit: int,
    listed: np.ndarray,
) -> tuple[int, int]:
    """Adds an anchor's co-occurrences to `lists.running`, and their items to `listed`.

    Returns the number of those items, and the number of users.
    """
    running, is_recent, taken = lists.running, lists.is_recent, public.item
    sums, parts, reach = (running, AS_SUMS), (counting.parts, AS_SUMS), counting.reach
    size = num_users = num_own = 0
    freshness = np.float32(1)
    oldest, at = public.item_ptr[anchor], item_end(public, anchor, limit)
    if counting.first_row[anchor] >= limit:
        at = oldest
    for place in range(at - 1, max(oldest, at - counting.max_users) - 1, -1):
        soon = public.item_slot[place]  # These reads would each miss the cache.
        prefetch(public.row, soon + counting.similarity_reach)
        prefetch(taken, soon - counting.similarity_reach)
        prefetch(taken, soon + counting.similarity_reach)
    while at > oldest and num_users < counting.max_users:
        at -= 1
        ahead = max(at - _AHEAD, 0)
        event, soon = public.item_slot[at], public.item_slot[ahead]
        prefetch(public.user_ptr, public.item_user[ahead])
        for near in range(max(soon - reach, 0), min(soon + reach + 1, len(taken))):
            prefetch(running, running.shape[1] * taken[np.uint64(near)])
        other = public.item_user[at]
        if other == user:
            num_own += 1
            if num_own == counting.max_own_events:
                break
            continue
        first = max(public.user_ptr[other], event - counting.similarity_reach)
        stop = min(public.user_ptr[other + 1], event + counting.similarity_reach + 1)
        while public.row[stop - 1] >= limit:
            stop -= 1
        shared = 0  # Unsigned indices skip the checks for negative ones.
        for near in range(np.uint64(first), np.uint64(stop)):
            shared += is_recent[np.uint32(taken[near])]
        similarity = np.float32(shared * shared)

        for near in range(max(first, event - reach), min(stop, event + reach + 1)):
            item, part = np.uint32(taken[np.uint64(near)]), 3 * (reach + near - event)
            listed[np.uint64(size)] = item
            size += (running[item, NUMBER] == 0) & (near != event)
            added = load(parts, part) + freshness * load(parts, part + 1)
            add_to(sums, item, added + similarity * load(parts, part + 2))
        num_users += 1
        freshness *= np.float32(counting.user_decay)
    return size, num_users
