"""What other users took around the time that they took one of this user's items.

Each of the user's last events has a *ballot*: the items with the most votes from its
takers. Consecutive targets share all of their ballots but one.
"""

from typing import NamedTuple

import numpy as np

from .._jit import bare_kernel
from ..data.index import Log, takers_end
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

#: The sums that a ballot keeps for an item.
JUST_BEFORE, BEFORE, JUST_AFTER, AFTER, NUMBER, RECENT, KIN_BEFORE, KIN_AFTER = range(8)
NUM_SUMS = 8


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
            *np.zeros((2, NUM_BALLOTS), np.int64),
            np.zeros(shape, np.int32),
            np.zeros(shape, np.float32),
            np.zeros((*shape, NUM_SUMS), np.float32),
            np.zeros((num_items, NUM_SUMS), np.float32),
            np.zeros(num_items, np.uint8),
        )


@bare_kernel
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
    recent = own.item[max(own.user_ptr[user], slot + 1 - NUM_BALLOTS) : slot]
    for item in recent:
        is_recent[item] = item != anchor

    size = num_takers = 0
    freshness = np.float32(1)
    at = takers_end(public, anchor, cutoff)
    while at > public.item_ptr[anchor] and num_takers < max_takers:
        at -= 1
        event = public.taker_slot[at]
        taker = public.user[event]
        if taker == user:
            continue
        first = max(public.user_ptr[taker], event - KIN_REACH)
        stop = min(public.user_ptr[taker + 1], event + KIN_REACH + 1)
        while public.ordinal[stop - 1] > cutoff:
            stop -= 1
        shared = 0
        for other in range(first, stop):
            shared += is_recent[taken[other]]
        kinship = np.float32(shared * shared)

        for other in range(max(first, event - REACH), min(stop, event + REACH + 1)):
            if other != event:
                item, distance, after = taken[other], abs(other - event), other > event
                voted[size] = item
                size += running[item, NUMBER] == 0
                nearness = np.float32(1) / np.float32(distance)
                running[item, 2 * after + (distance > 1)] += nearness
                running[item, NUMBER] += np.float32(1)
                running[item, RECENT] += freshness * nearness
                running[item, KIN_BEFORE + after] += kinship * nearness
        num_takers += 1
        freshness *= np.float32(RECENT_DECAY)

    scale = np.float32(100 / (num_takers + 2))
    for k in range(size):
        item = voted[k]
        plain = running[item, JUST_BEFORE] + running[item, BEFORE]
        plain += running[item, JUST_AFTER] + running[item, AFTER]
        kindred = running[item, KIN_BEFORE] + running[item, KIN_AFTER]
        is_seen = exclude_seen & (seen[item, COUNT] > 0) & (seen[item, FIRST] <= slot)
        weight[k] = scale * (plain + np.float32(0.5) * kindred) * (not is_seen)
        voted[size + k] = item  # `keep_top` overwrites the list, and all need clearing.
    row = slot % NUM_BALLOTS
    kept = keep_top(voted, weight, size, BALLOT_SIZE)
    for k in range(kept):
        ballots.item[row, k], ballots.weight[row, k] = voted[k], weight[k]
        for column in range(NUM_SUMS):
            ballots.sums[row, k, column] = scale * running[voted[k], column]
        ballots.sums[row, k, NUMBER] = running[voted[k], NUMBER]
        ballots.sums[row, k, RECENT] = 10 * running[voted[k], RECENT]
    ballots.size[row], ballots.num_takers[row] = kept, num_takers
    ballots.key[row, 0], ballots.key[row, 1] = slot, cutoff

    for k in range(size, 2 * size):
        for column in range(NUM_SUMS):
            running[voted[k], column] = 0
    for item in recent:
        is_recent[item] = 0
