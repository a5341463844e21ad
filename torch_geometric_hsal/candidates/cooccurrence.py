"""Candidates from other users: what they took near this user's last items."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from .._bounds import Bits, Share, Size
from .._jit import bare_kernel, inner_kernel
from ..events.index import EventIndex, item_end
from ..ops.simd import add_to, load
from .candidate_rows import (
    Rows,
    close_row,
    finish,
    keep_top,
    may_propose,
    open_row,
    put,
)
from .cooccurrence_lists import (
    AS_SUMS,
    SUMS,
    Counting,
    Neighbours,
    count_neighbours,
    tabulate_parts,
)
from .source import FITS, CandidateBatch, CandidateSource, Listed
from .trend import round_down

#: `SUMS` over the list of the last event, over those of the two before it, and over the
#: rest. The kernel adds eight at a time, so they must be the first columns.
SUM_FEATURES = tuple(
    f'cooccurrence_{band}_{name}' for band in ('last', 'near', 'far') for name in SUMS
)
#: The weight over all lists, its share of the best candidate's, the number of lists
#: that have the item, and the number of users behind the last list.
TOTAL_FEATURES = tuple(
    f'cooccurrence_{name}' for name in ('total', 'share', 'lists', 'users')
)
TOTAL, SHARE, LISTS, USERS = range(4)

#: A reason says "often" of `OFTEN` users or more, in an item's last `MAX_CASES` events.
OFTEN, MAX_CASES = 3, 64


class _Targets(NamedTuple):
    user: np.ndarray
    first_slot: np.ndarray
    limit: np.ndarray
    lagged_limit: np.ndarray
    slot_row: np.ndarray  # With `row_offset`, each slot's row in the store.
    row_offset: int


@dataclass(frozen=True)
class CoOccurrence(CandidateSource):
    """Fills the remaining places with the items that co-occur most with the last ones.

    Args:
        max_users: How many of an item's latest other users count. (default: :obj:`64`)
        max_own_events: The search for them stops after this many of the user's own
            events with the item. (default: :obj:`256`)
        num_lists: How many of the user's last events get a list of neighbours.
            (default: :obj:`10`)
        list_size: The most neighbours in a list. (default: :obj:`96`)
        list_decay: The weight of a list, relative to that of the next later event.
            (default: :obj:`0.7`)
        reach: Two items co-occur if they lie within this many events in a history.
            (default: :obj:`5`)
        similarity_reach: Another user's similarity grows with the number of this user's
            last items that they took within this many events. (default: :obj:`10`)
        user_decay: The weight of a user in the sum `recent`, relative to the next later
            user. (default: :obj:`0.85`)
        step_bits: All lists but the last round the cutoff down to this many leading
            bits, so that the user's next targets can reuse them. (default: :obj:`4`)
    """

    max_users: Annotated[int, Field(ge=0, lt=2**63)] = 64
    max_own_events: Size = 256
    num_lists: Annotated[int, Field(ge=1, le=256)] = 10
    list_size: Annotated[int, Field(ge=1, le=4096)] = 96
    list_decay: Share = 0.7
    reach: Annotated[int, Field(ge=1, le=1024)] = 5
    similarity_reach: Size = 10
    user_decay: Share = 0.85
    step_bits: Bits = 4

    name = 'cooccurrence'
    features = SUM_FEATURES + TOTAL_FEATURES
    kinds = ('co-occurrence',)
    turn = 100

    def __post_init__(self) -> None:
        super().__post_init__()
        # The kernel takes an item whose total is 0 for one that it has yet to list.
        if self.list_decay ** (self.num_lists - 1) < 1e-20:
            raise ValueError(
                f"'list_decay' must leave the last of {self.num_lists} lists a weight, "
                f'got {self.list_decay}'
            )

    def propose(self, batch: CandidateBatch, _: None) -> None:
        """Also sets the features of all candidates, as no source proposes after it."""
        store, past = batch.store, batch.histories
        targets = _Targets(
            *(past.user, past.start, past.limit),
            store.limit_of(round_down(past.cutoff, self.step_bits)),
            past.segment.index.row,
            len(store) * past.segment.follows,
        )
        counting = Counting(
            *(self.max_users, self.max_own_events, self.reach, self.similarity_reach),
            self.user_decay,
            tabulate_parts(self.reach),
            store.first_row,
        )
        sizes = (self.num_lists, self.list_size, store.num_items)
        lists = batch.workspace(self, lambda: Neighbours.empty(*sizes))
        kind, column = batch.layout.kinds[self.kinds[0]], batch.columns(TOTAL_FEATURES)
        decay = np.float32(self.list_decay)
        _propose(
            batch.rows, store.public, targets, counting, lists, decay, kind, column
        )

    def explain(self, listed: Listed) -> list[str]:
        least = max(OFTEN, listed.min_support)
        pairs = (listed.user, listed.anchor, listed.item)
        public, size = listed.store.public, len(listed.item)
        counted, users = np.empty((2, MAX_CASES), int), np.zeros((size, 2), int)
        _count_users_around(public, *pairs, listed.limit, self.reach, counted, users)
        before, after = (users >= least).T
        return np.select(
            [after, before], ['often_after', 'often_before'], FITS
        ).tolist()


@bare_kernel
def _propose(
    rows: Rows,
    public: EventIndex,
    targets: _Targets,
    counting: Counting,
    lists: Neighbours,
    decay: np.float32,
    kind: int,
    column: np.ndarray,
) -> None:
    for t in range(len(rows.item)):
        start, end = rows.start[t], rows.end[t]
        if t == 0 or start != rows.start[t - 1]:
            lists.key[:] = -1  # The cached lists lack another user's seen items.
        open_row(rows, t)
        user, first_slot = targets.user[t], targets.first_slot[t]
        for slot in range(max(start, end - len(lists.size)), end):
            limit = targets.limit[t]
            if slot < end - 1:
                own_limit = targets.row_offset + targets.slot_row[slot] + 1
                limit = min(limit, max(own_limit, targets.lagged_limit[t]))
            row = slot % len(lists.size)
            if lists.key[row, 0] != slot or lists.key[row, 1] != limit:
                count_neighbours(
                    lists, rows, public, counting, user, first_slot, slot, limit
                )
        _add_top(rows, t, lists, decay, kind)
        _describe(rows, t, lists, decay, kind, column)
        close_row(rows, t)
    finish(rows)


@inner_kernel
def _add_top(
    rows: Rows, t: int, lists: Neighbours, decay: np.float32, kind: int
) -> None:
    """Fills the row with the items that have the highest total over all lists."""
    total, listed, count, factor = lists.total, rows.listed, 0, np.float32(1)
    for rank in range(min(len(lists.size), rows.end[t] - rows.start[t])):
        row = (rows.end[t] - 1 - rank) % len(lists.size)
        for k in range(lists.size[row]):
            item = lists.item[row, k]
            listed[count] = item
            count += total[item] == 0
            total[item] += factor * lists.weight[row, k]
        factor *= decay
    for k in range(count):
        item = listed[k]
        is_wanted = may_propose(rows, t, item) & (rows.place[item] == 0)
        rows.weight[k], total[item] = total[item] * is_wanted, 0
    capacity = rows.item.shape[1] - rows.size[t]
    for k in range(keep_top(listed, rows.weight, count, capacity)):
        put(rows, t, listed[k], kind, -1)


@inner_kernel
def _describe(
    rows: Rows,
    t: int,
    lists: Neighbours,
    decay: np.float32,
    kind: int,
    column: np.ndarray,
) -> None:
    """Sums the lists up for each candidate. The strongest list gives the anchor."""
    features, size, last = rows.features[t], rows.size[t], rows.end[t] - 1
    strongest, hits, factor = rows.weight, rows.listed, np.float32(1)
    total = column[TOTAL]
    strongest[:size] = 0
    for rank in range(min(len(lists.size), rows.end[t] - rows.start[t])):
        row, band, count = (last - rank) % len(lists.size), min((rank + 1) // 2, 2), 0
        for k in range(lists.size[row]):
            hits[count] = k
            count += rows.place[lists.item[row, k]] > 0
        for hit in range(count):
            k = hits[hit]
            at = rows.place[lists.item[row, k]] - 1
            sums = load((lists.sums[row], AS_SUMS), k)
            add_to((features[at], AS_SUMS), band, factor * sums)
            weight = factor * lists.weight[row, k]
            features[at, total] += weight
            features[at, column[LISTS]] += 1
            if rows.kind[t, at] == kind and weight > strongest[at]:
                strongest[at], rows.anchor[t, at] = weight, rows.history[last - rank]
        factor *= decay
    best = np.float32(1e-9)
    for at in range(size):
        best = max(best, features[at, total])
    num_users = lists.num_users[last % len(lists.size)] * (last >= rows.start[t])
    for at in range(size):
        features[at, column[SHARE]] = 10 * features[at, total] / best
        features[at, column[USERS]] = num_users / 8


@bare_kernel
def _count_users_around(
    public: EventIndex,
    user: np.ndarray,
    anchor: np.ndarray,
    item: np.ndarray,
    limit: int,
    reach: int,
    counted: np.ndarray,
    users: np.ndarray,
) -> None:
    """Counts the other users who took each `item` shortly before or after `anchor`."""
    for k in range(len(item)):
        end, wanted = item_end(public, anchor[k], limit), item[k]
        for at in range(max(public.item_ptr[anchor[k]], end - MAX_CASES), end):
            event, is_near = public.item_slot[at], False
            first, stop = (
                max(event - reach, 0),
                min(event + reach + 1, len(public.item)),
            )
            for near in range(first, stop):
                is_near |= public.item[np.uint64(near)] == wanted
            if not is_near or public.user[event] == user[k]:
                continue
            other = public.user[event]
            stop = min(public.user_ptr[other + 1], stop)
            for near in range(max(public.user_ptr[other], first), stop):
                if public.item[near] != wanted or public.row[near] >= limit:
                    continue
                side, is_new = int(near > event), near != event
                for earlier in range(users[k, side]):
                    is_new &= counted[side, earlier] != other
                if is_new:
                    counted[side, users[k, side]] = other
                    users[k, side] += 1
