"""Counts the distinct people behind an item, or behind a pair of items."""

from typing import NamedTuple

import numpy as np

from .._jit import inner_kernel, kernel
from ..data import EventStore
from ..data.histories import Histories
from ..data.index import EventIndex, item_end

#: Two items' people are compared among so many of the latest events of each.
MAX_EVENTS = 4096


class Search(NamedTuple):
    """Looks `reach` events around the latest `max_events` of a history's last items."""

    num_anchors: int
    max_events: int
    reach: int


@kernel
def count_users(
    public: EventIndex, item: np.ndarray, user: np.ndarray, limit: int, most: int
) -> np.ndarray:
    """How many people but `user[k]` took `item[k]` below `limit`, up to `most`."""
    count = np.zeros(len(item), np.int64)
    counted_for = np.zeros(len(public.user_ptr), np.int32)
    for k in range(len(item)):
        for at in range(public.item_ptr[item[k]], item_end(public, item[k], limit)):
            other = public.user[public.item_slot[at]]
            count[k] += other != user[k] and counted_for[other] != k + 1
            counted_for[other] = k + 1
            if count[k] == most:
                break
    return count


@kernel
def first_with_people(
    public: EventIndex,
    user: np.ndarray,
    item: np.ndarray,
    partners: np.ndarray,
    limit: int,
    least: int,
) -> np.ndarray:
    """The place of the first of `partners[k]` that `least` others took with `item[k]`.

    It is -1 where there is none.
    """
    found = np.full(len(item), -1)
    # The last line, and the last pair, for which each user was met.
    took_item = np.zeros(len(public.user_ptr), np.int32)
    took_partner, pair = np.zeros(len(public.user_ptr), np.int32), 0
    for k in range(len(item)):
        oldest, at = _latest(public, item[k], limit, MAX_EVENTS)
        for place in range(partners.shape[1]):
            partner = partners[k, place]
            if partner < 0 or partner == item[k]:
                continue
            count, pair = 0, pair + 1
            partner_oldest, partner_at = _latest(public, partner, limit, MAX_EVENTS)
            # Both go back in step, so that two common items meet after a few events.
            while count < least and (at > oldest or partner_at > partner_oldest):
                if at > oldest:
                    at -= 1
                    other = public.user[public.item_slot[at]]
                    if took_item[other] != k + 1 and other != user[k]:
                        count, took_item[other] = (
                            count + (took_partner[other] == pair),
                            k + 1,
                        )
                if partner_at > partner_oldest:
                    partner_at -= 1
                    other = public.user[public.item_slot[partner_at]]
                    if took_partner[other] != pair:
                        count, took_partner[other] = (
                            count + (took_item[other] == k + 1),
                            pair,
                        )
            if count >= least:
                found[k] = place
                break
    return found


def count_near(store: EventStore, histories: Histories, search: Search) -> np.ndarray:
    """`[T, num_items]`: how many others took an item near one of each history's."""
    spans = (histories.segment.index.item, histories.start, histories.end)
    return _count_near(store.public, *spans, histories.user, histories.limit, search)


@kernel
def _count_near(
    public: EventIndex,
    history: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
    user: np.ndarray,
    limit: np.ndarray,
    search: Search,
) -> np.ndarray:
    num_items = len(public.item_ptr) - 1
    count = np.zeros((len(user), num_items), np.int32)
    last_user = np.empty(num_items, np.int32)
    most = min(search.max_events, len(public.row))
    events = np.empty(search.num_anchors * most, np.int32)
    for t in range(len(user)):
        size = 0
        for anchor in history[max(start[t], end[t] - search.num_anchors) : end[t]]:
            oldest, stop = _latest(public, anchor, limit[t], most)
            for slot in public.item_slot[oldest:stop]:
                events[size] = slot
                size += public.user[slot] != user[t]
        # Sorted slots come person by person, so nobody is counted twice.
        last_user[:] = -1
        done = 0
        for event in np.sort(events[:size]):
            other = public.user[event]
            first = max(public.user_ptr[other], event - search.reach, done)
            done = min(public.user_ptr[other + 1], event + search.reach + 1)
            for near in range(first, done):
                if public.row[near] < limit[t]:
                    item = public.item[near]
                    count[t, item] += last_user[item] != other
                    last_user[item] = other
    return count


@inner_kernel
def _latest(public: EventIndex, item: int, limit: int, most: int) -> tuple[int, int]:
    """The stretch of `item_slot` with the item's last `most` events below `limit`."""
    stop = item_end(public, item, limit)
    return max(public.item_ptr[item], stop - most), stop
