"""What other users took around the time that they took one of this user's items.

Each of the user's last events has a *ballot*: the items with the most votes from its
takers. Consecutive targets share all of their ballots but one.
"""

from typing import NamedTuple

import numpy as np

from .._jit import inner_kernel
from ..data.index import Log, takers_end
from ..ops.simd import add_to, dot, load, store, width_tag, zero_row
from .history import COUNT, FIRST
from .selection import keep_top

NUM_BALLOTS = 10
BALLOT_SIZE = 96
#: A taker votes for this many events on either side.
REACH = 5
#: A taker is the more *kindred*, the more of the user's last items lie this near.
KIN_REACH = 10
#: The weight of a taker, relative to the next later one, among the `RECENT` votes.
RECENT_DECAY = 0.85
#: The search for takers ends after this many of the user's own repeats.
MAX_OWN_EVENTS = 256

#: The sums that a ballot keeps for an item.
JUST_BEFORE, BEFORE, JUST_AFTER, AFTER, NUMBER, RECENT, KIN_BEFORE, KIN_AFTER = range(8)
NUM_SUMS = 8
#: Makes an array a `Matrix` whose rows are such sums.
AS_SUMS = width_tag(NUM_SUMS)
#: What each sum counts in a ballot's `weight`.
IN_WEIGHT = (1, 1, 1, 1, 0, 0, 0.5, 0.5)


def _tabulate_votes() -> np.ndarray:
    """A vote's plain, recent and kindred parts, by its offset from the event."""
    votes = np.zeros((2 * REACH + 1, 3, NUM_SUMS), np.float32)
    for offset in {*range(-REACH, REACH + 1)} - {0}:
        plain, recent, kindred = votes[REACH + offset]
        after, nearness = offset > 0, 1 / abs(offset)
        plain[NUMBER] = 1
        plain[2 * after + (abs(offset) > 1)] = nearness
        recent[RECENT] = 10 * nearness
        kindred[KIN_BEFORE + after] = nearness
    return votes.reshape(-1, NUM_SUMS)


_VOTES = _tabulate_votes()
_IN_WEIGHT = np.array(IN_WEIGHT, np.float32)
#: The sums that are shared out among the takers, and those that are not.
_SHARED = np.array([[1, 1, 1, 1, 0, 0, 1, 1], [0, 0, 0, 0, 1, 1, 0, 0]], np.float32)


class Ballots(NamedTuple):
    """The ballot of slot `s` is in row `s % NUM_BALLOTS`."""

    key: np.ndarray  # The slot and the cutoff that a row was counted for.
    size: np.ndarray
    num_takers: np.ndarray
    item: np.ndarray
    weight: np.ndarray
    sums: np.ndarray
    # One entry an item, all zero between calls.
    running: np.ndarray
    is_recent: np.ndarray

    @classmethod
    def empty(cls, num_items: int) -> 'Ballots':
        shape = (NUM_BALLOTS, BALLOT_SIZE)
        return cls(
            np.full((NUM_BALLOTS, 2), -1),
            np.zeros(NUM_BALLOTS, np.int64),
            np.zeros(NUM_BALLOTS, np.int64),
            np.zeros(shape, np.int32),
            np.zeros(shape, np.float32),
            np.zeros((*shape, NUM_SUMS), np.float32),
            np.zeros((num_items, NUM_SUMS), np.float32),
            np.zeros(num_items, np.uint8),
        )


@inner_kernel
def count_ballot(
    ballots: Ballots,
    own: Log,
    public: Log,
    slot: int,
    cutoff: int,
    max_takers: int,
    seen: np.ndarray,
    exclude_seen: bool,
    voted: np.ndarray,
    weight: np.ndarray,
) -> None:
    """Counts the ballot of one of `own`'s slots. The last two arrays are spare room."""
    user, anchor = own.user[slot], own.item[slot]
    running, is_recent, taken = ballots.running, ballots.is_recent, public.item
    sums, votes = (running, AS_SUMS), (_VOTES, AS_SUMS)
    recent = own.item[max(own.user_ptr[user], slot + 1 - NUM_BALLOTS) : slot]
    for item in recent:
        is_recent[item] = item != anchor

    size = num_takers = num_own = 0
    freshness = np.float32(1)
    at = takers_end(public, anchor, cutoff)
    while at > public.item_ptr[anchor] and num_takers < max_takers:
        at -= 1
        event = public.taker_slot[at]
        taker = public.user[event]
        if taker == user:
            num_own += 1
            if num_own == MAX_OWN_EVENTS:
                break
            continue
        first = max(public.user_ptr[taker], event - KIN_REACH)
        stop = min(public.user_ptr[taker + 1], event + KIN_REACH + 1)
        while public.ordinal[stop - 1] > cutoff:
            stop -= 1
        shared = 0
        for other in range(np.uint64(first), np.uint64(stop)):
            shared += is_recent[np.uint32(taken[other])]
        kinship = np.float32(shared * shared)

        for other in range(max(first, event - REACH), min(stop, event + REACH + 1)):
            item, part = np.uint32(taken[np.uint64(other)]), 3 * (REACH + other - event)
            voted[np.uint64(size)] = item
            size += (running[item, NUMBER] == 0) & (other != event)
            vote = load(votes, part) + freshness * load(votes, part + 1)
            add_to(sums, item, vote + kinship * load(votes, part + 2))
        num_takers += 1
        freshness *= np.float32(RECENT_DECAY)

    share = np.float32(100 / (num_takers + 2))
    scale = share * load((_SHARED, AS_SUMS), 0) + load((_SHARED, AS_SUMS), 1)
    in_weight = share * load((_IN_WEIGHT, AS_SUMS), 0)
    for k in range(size):
        item = voted[k]
        is_seen = exclude_seen & (seen[item, COUNT] > 0) & (seen[item, FIRST] <= slot)
        weight[k] = dot(load(sums, item), in_weight) * np.float32(not is_seen)
        voted[size + k] = item  # `keep_top` overwrites the list, and all need clearing.
    row = slot % NUM_BALLOTS
    kept = keep_top(voted, weight, size, BALLOT_SIZE)
    for k in range(kept):
        ballots.item[row, k], ballots.weight[row, k] = voted[k], weight[k]
        store((ballots.sums[row], AS_SUMS), k, scale * load(sums, voted[k]))
    ballots.size[row], ballots.num_takers[row] = kept, num_takers
    ballots.key[row, 0], ballots.key[row, 1] = slot, cutoff

    for k in range(size, 2 * size):
        store(sums, voted[k], zero_row(sums))
    for item in recent:
        is_recent[item] = 0
