"""Counts the distinct users of an item, or of a pair of items."""

from typing import NamedTuple

import numpy as np

from .._jit import bare_kernel, inner_kernel, kernel
from ..data import EventStore
from ..events.histories import Histories
from ..events.index import EventIndex, item_end
from ..ops.simd import prefetch

#: The users that two items share are searched in this many latest events of each.
MAX_EVENTS = 4096
#: This many events are read in a row, so that their cache misses overlap.
_STRIDE = 32
#: An event's neighbours are prefetched this many events ahead.
_AHEAD = 8
#: A row that lies past all limits.
_NEVER = 2**31 - 1


class Search(NamedTuple):
    """Looks `reach` events around the last `max_events` of each of the last items."""

    num_anchors: int
    max_events: int
    reach: int


def count_users(
    store: EventStore, item: np.ndarray, user: np.ndarray, limit: int, most: int
) -> np.ndarray:
    """How many users but `user[k]` took `item[k]` below `limit`, up to `most`."""
    return _count_users(store.public, item, user, limit, most)[0]


def first_users(index: EventIndex, most: int = _NEVER) -> tuple[np.ndarray, np.ndarray]:
    """Each item's number of users, up to `most`, and the row at which it has `most`.

    The row of an item with fewer users lies past all limits.
    """
    item = np.arange(len(index.item_ptr) - 1)
    return _count_users(index, item, np.full_like(item, -1), _NEVER, most)


def best_partners(
    store: EventStore,
    user: np.ndarray,
    item: np.ndarray,
    partners: np.ndarray,
    weight: np.ndarray,
    limit: int,
    least: int,
) -> np.ndarray:
    """Of `partners[k]`, finds the best that `least` other users took with `item[k]`.

    Returns its place in the row, or -1 if there is none with a positive `weight`. It
    overwrites `weight`, by which the partners are ranked.
    """
    found, met = np.full(len(item), -1), np.zeros((store.num_users, 2), np.int32)
    _find_partners(store.public, user, item, partners, weight, limit, least, met, found)
    return found


@kernel
def _count_users(
    index: EventIndex, item: np.ndarray, user: np.ndarray, limit: int, most: int
) -> tuple[np.ndarray, np.ndarray]:
    count, row = np.zeros(len(item), np.int32), np.full(len(item), _NEVER, np.int32)
    counted_for = np.zeros(len(index.user_ptr), np.int32)
    for k in range(len(item)):
        for at in range(index.item_ptr[item[k]], item_end(index, item[k], limit)):
            other = _user_at(index, at)
            count[k] += other != user[k] and counted_for[other] != k + 1
            counted_for[other] = k + 1
            if count[k] == most:
                row[k] = index.item_row[at]
                break
    return count, row


@inner_kernel
def _user_at(index: EventIndex, at: int) -> np.uint32:
    """The user of an event. Unsigned indices skip the checks for negative ones."""
    return np.uint32(index.item_user[np.uint64(at)])


@bare_kernel
def _find_partners(
    index: EventIndex,
    user: np.ndarray,
    item: np.ndarray,
    partners: np.ndarray,
    weight: np.ndarray,
    limit: int,
    least: int,
    met: np.ndarray,
    found: np.ndarray,
) -> None:
    """`met` holds, for each user, the last `k + 1` and the last pair that had them."""
    ptr, pair = index.item_ptr, 0
    for k in range(len(item)):
        at, line = item_end(index, item[k], limit), k + 1
        oldest = max(ptr[item[k]], at - MAX_EVENTS)
        while found[k] < 0:
            place, most = -1, 0.0
            for other_place in range(partners.shape[1]):
                if weight[k, other_place] > most:
                    place, most = other_place, weight[k, other_place]
            if place < 0:
                break
            partner, weight[k, place] = partners[k, place], 0
            if partner < 0 or partner == item[k]:
                continue
            count, pair, partner_at = 0, pair + 1, item_end(index, partner, limit)
            partner_oldest = max(ptr[partner], partner_at - MAX_EVENTS)
            # Both lists are read in turns, so popular items soon show shared users.
            while count < least and (at > oldest or partner_at > partner_oldest):
                for _ in range(min(at - oldest, _STRIDE)):
                    at -= 1
                    other = _user_at(index, at)
                    is_new = (met[other, 0] != line) & (other != user[k])
                    count += is_new & (met[other, 1] == pair)
                    met[other, 0] = line * (other != user[k])
                for _ in range(min(partner_at - partner_oldest, _STRIDE)):
                    partner_at -= 1
                    other = _user_at(index, partner_at)
                    count += (met[other, 1] != pair) & (met[other, 0] == line)
                    met[other, 1] = pair
            if count >= least:
                found[k] = place


def taken_near(
    store: EventStore, histories: Histories, search: Search, least: int
) -> np.ndarray:
    """What `least` other users took near the last items of each history `t`.

    Returns each such pair once, as `t << 32 | item`. Last items that count as untaken,
    by `store.first_row`, are left out.
    """
    anchors, limit = histories.last_items(search.num_anchors), histories.limit
    events = _last_events(store.public, store.first_row, anchors, limit, search)
    events.sort()  # NumPy's sort is many times faster than numba's.
    most = len(events) * (2 * search.reach + 1) // least
    pairs = np.empty(min(most, len(histories) * store.num_items) + 1, np.int64)
    seen = np.zeros((store.num_items, 2), np.int32)
    asked = (histories.user, limit, search, least)
    return pairs[: _list_near(store.public, events, *asked, seen, pairs)]


@kernel
def _last_events(
    public: EventIndex,
    first_row: np.ndarray,
    anchors: np.ndarray,
    limit: np.ndarray,
    search: Search,
) -> np.ndarray:
    """The slots of the anchors' last events, as `t << 32 | slot` for the row `t`."""
    spans, size = np.zeros((*anchors.shape, 2), np.int64), 0
    for t in range(len(anchors)):
        for k in range(anchors.shape[1]):
            anchor = anchors[t, k]
            if anchor >= 0 and first_row[anchor] < limit[t]:
                stop = item_end(public, anchor, limit[t])
                start = max(public.item_ptr[anchor], stop - search.max_events)
                spans[t, k, 0], spans[t, k, 1], size = start, stop, size + stop - start
    events, size = np.empty(size, np.int64), 0
    for t in range(len(anchors)):
        for k in range(anchors.shape[1]):
            for slot in public.item_slot[spans[t, k, 0] : spans[t, k, 1]]:
                events[size], size = t << 32 | slot, size + 1
    return events


@bare_kernel
def _list_near(
    public: EventIndex,
    events: np.ndarray,
    user: np.ndarray,
    limit: np.ndarray,
    search: Search,
    least: int,
    seen: np.ndarray,
    pairs: np.ndarray,
) -> int:
    """Sorted events come user by user, so that nobody is counted twice.

    Each pair of a history and another user is a numbered *visit*. `seen` has each
    item's last visit, and its number of users in the history that made that visit.
    """
    t = other = -1
    visit = first_visit = done = size = 0
    for at in range(len(events)):
        soon = events[min(at + _AHEAD, len(events) - 1)] & 0xFFFFFFFF
        prefetch(public.user, soon)
        prefetch(public.row, soon)
        prefetch(public.item, soon)
        event = events[at] & 0xFFFFFFFF
        if events[at] >> 32 != t:
            t, other, first_visit, done = events[at] >> 32, -1, visit + 1, 0
        visit += public.user[event] != other
        other = public.user[event]
        if other == user[t]:
            continue
        first = max(public.user_ptr[other], event - search.reach, done)
        done = min(public.user_ptr[other + 1], event + search.reach + 1)
        while public.row[done - 1] >= limit[t]:
            done -= 1
        for near in range(np.uint64(first), np.uint64(done)):
            item = np.uint32(public.item[near])
            last = seen[item, 0]
            count = seen[item, 1] * (last >= first_visit) + (last != visit)
            seen[item, 0], seen[item, 1] = visit, count
            pairs[np.uint64(size)] = t << 32 | item
            size += (count == least) & (last != visit)
    return size
