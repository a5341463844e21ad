"""Counts the distinct people behind an item, or behind a pair of items."""

from typing import NamedTuple

import numpy as np

from .._jit import kernel
from ..data import EventStore
from ..data.histories import Histories
from ..data.index import EventIndex, item_end

#: A reason that draws on other people's histories needs so many of them.
MIN_PEOPLE = 3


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
            stop = item_end(public, anchor, limit[t])
            for at in range(max(public.item_ptr[anchor], stop - most), stop):
                events[size] = public.item_slot[at]
                size += public.user[events[size]] != user[t]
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
