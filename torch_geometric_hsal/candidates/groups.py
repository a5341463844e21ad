"""Candidates from the groups, such as authors, that a user has taken items of."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from .._bounds import Bits, Share, Size, Weight
from .._jit import bare_kernel, inner_kernel
from ..data import EventStore
from .candidate_rows import (
    COUNT,
    LABEL_FEATURES,
    LAST,
    Rows,
    Tally,
    clear,
    close_row,
    describe_label,
    finish,
    keep_top,
    may_propose,
    move_to,
    open_row,
    put,
)
from .source import CandidateBatch, CandidateSource, Listed
from .trend import ALL, LONG, STEP_BITS, Trend, WindowCounts, count_windows

# A source checks its arguments, which a request would feel.
_trend = cache(Trend)


class _Members(NamedTuple):
    """The items of each group, with CSR offsets."""

    ptr: np.ndarray
    item: np.ndarray
    all_taken: np.ndarray  # The limit from which every item of a group has an event.

    @classmethod
    def of(cls, store: EventStore, max_size: int, item: np.ndarray) -> '_Members':
        """Leaves out larger groups. Each group's items keep their order in `item`."""
        group = store.catalogue.group
        size = np.bincount(group + 1, minlength=1)
        item = item[(group[item] >= 0) & (size[group[item] + 1] <= max_size)]
        item = item[group[item].argsort(kind='stable')]
        all_taken = np.zeros(len(size), np.int64)
        np.maximum.at(all_taken, group[item], store.first_row[item] + np.int64(1))
        return cls(group[item].searchsorted(np.arange(len(size))), item, all_taken)


class _GroupSearch(NamedTuple):
    look_back: int
    lately_weight: float
    most: int
    kind: int


@dataclass(frozen=True)
class Groups(CandidateSource):
    """Proposes the most popular items of the groups of the last events, latest first.

    Args:
        share: The largest share of `num_candidates` that it fills.
            (default: :obj:`0.125`)
        look_back: How many of the last events are searched for groups.
            (default: :obj:`10`)
        max_size: A larger group proposes nothing, as its items have too little in
            common. (default: :obj:`128`)
        lately: The share of all events so far that counts as recent.
            (default: :obj:`0.15`)
        lately_weight: The extra weight of a recent event in an item's popularity.
            (default: :obj:`4.0`)
        step_bits: As for :class:`Trend`. (default: :obj:`8`)
    """

    share: Share = 1 / 8
    look_back: Size = 10
    max_size: Size = 128
    lately: Share = 0.15
    lately_weight: Weight = 4.0
    step_bits: Bits = STEP_BITS

    name = 'groups'
    features = tuple(f'group_{name}' for name in LABEL_FEATURES)
    kinds = ('same group',)
    turn = 30

    def prepare(self, store: EventStore) -> _Members | None:
        if (store.catalogue.group < 0).all():
            return None
        return _Members.of(store, self.max_size, np.arange(store.num_items))

    def propose(self, batch: CandidateBatch, members: _Members | None) -> None:
        if members is None:
            return
        store, most = batch.store, int(self.share * batch.item.shape[1])
        kind = batch.layout.kinds['same group']
        search = _GroupSearch(self.look_back, self.lately_weight, most, kind)
        limits = _trend(0, self.lately, self.step_bits).limits(store, batch.histories)
        counts = WindowCounts.of(batch, self)
        _propose(batch.rows, batch.tally('group'), members, search, counts, limits)

    def describe(self, batch: CandidateBatch, members: _Members | None) -> None:
        if members is not None:
            _describe(batch.rows, batch.tally('group'), batch.columns(self.features))

    def explain(self, listed: Listed) -> list[str]:
        return ['same_group'] * len(listed.item)


@bare_kernel
def _propose(
    rows: Rows,
    tally: Tally,
    members: _Members,
    search: _GroupSearch,
    counts: WindowCounts,
    limits: np.ndarray,
) -> None:
    for t in range(len(rows.item)):
        open_row(rows, t)
        start, end, capacity = rows.start[t], rows.end[t], search.most
        move_to(tally, rows.history, start, end)
        for slot in range(end - 1, max(start, end - search.look_back) - 1, -1):
            group = tally.label[rows.history[slot]]
            if capacity == 0 or group < 0 or tally.table[group, LAST] != slot:
                continue
            items = members.item[members.ptr[group] : members.ptr[group + 1]]
            size = _list_members(rows, t, items, search, counts, limits[t])
            share = capacity if slot == end - 1 else (capacity + 1) // 2
            size = keep_top(rows.listed, rows.weight, size, share)
            for k in range(size):
                put(rows, t, rows.listed[k], search.kind, rows.history[slot])
            capacity -= size
        close_row(rows, t)
    clear(tally, rows.history)
    finish(rows)


@inner_kernel
def _list_members(
    rows: Rows,
    t: int,
    items: np.ndarray,
    search: _GroupSearch,
    counts: WindowCounts,
    limits: np.ndarray,
) -> int:
    """Lists the eligible items that the row lacks, by popularity. Returns how many."""
    size = 0
    for item in items:
        if rows.place[item] == 0 and may_propose(rows, t, item):
            count = count_windows(counts, item, limits)
            rows.listed[size] = item
            rows.weight[size] = 1 + count[ALL] + search.lately_weight * count[LONG]
            size += 1
    return size


@bare_kernel
def _describe(rows: Rows, tally: Tally, column: np.ndarray) -> None:
    for t in range(len(rows.item)):
        move_to(tally, rows.history, rows.start[t], rows.end[t])
        for at in range(rows.size[t]):
            group = tally.label[rows.item[t, at]]
            if tally.table[group, COUNT] > 0:
                describe_label(tally, group, rows.features[t, at], column)
    clear(tally, rows.history)


@dataclass(frozen=True)
class NewInGroup(CandidateSource):
    """Proposes cold-start items from the groups that the user has taken most of.

    An author's new book thus reaches those who read the others, however long ago.

    Args:
        share: The largest share of `num_candidates` that it fills.
            (default: :obj:`0.0625`)
        max_size: A larger group proposes nothing. (default: :obj:`512`)
    """

    share: Share = 1 / 16
    max_size: Size = 512

    name = 'new in group'
    kinds = ('new in group',)
    turn = 35

    def prepare(self, store: EventStore) -> _Members:
        # Within a group, the item that was added last comes first.
        return _Members.of(store, self.max_size, np.arange(store.num_items)[::-1])

    def propose(self, batch: CandidateBatch, members: _Members) -> None:
        if len(members.item):
            tally, first_row = batch.tally('group'), batch.store.first_row
            most, kind = batch.capacity(self.share), batch.layout.kinds[self.kinds[0]]
            _propose_new(batch.rows, tally, members, first_row, batch.limit, most, kind)

    def explain(self, listed: Listed) -> list[str]:
        return Groups().explain(listed)


@bare_kernel
def _propose_new(
    rows: Rows,
    tally: Tally,
    members: _Members,
    first_row: np.ndarray,
    limit: np.ndarray,
    most: int,
    kind: int,
) -> None:
    listed, table = rows.listed, tally.table
    for t in range(len(rows.item)):
        open_row(rows, t)
        move_to(tally, rows.history, rows.start[t], rows.end[t])
        count = 0
        for slot in range(rows.end[t] - 1, rows.start[t] - 1, -1):
            group = tally.label[rows.history[slot]]
            if group < 0 or table[group, LAST] != slot:
                continue
            if members.all_taken[group] <= limit[t]:
                continue
            for at in range(members.ptr[group], members.ptr[group + 1]):
                item = members.item[at]
                is_new = first_row[item] >= limit[t]
                if is_new and rows.place[item] == 0 and may_propose(rows, t, item):
                    listed[count], rows.weight[count] = item, table[group, COUNT]
                    count += 1
        for k in range(keep_top(listed, rows.weight, count, most)):
            anchor = rows.history[table[tally.label[listed[k]], LAST]]
            put(rows, t, listed[k], kind, anchor)
        close_row(rows, t)
    clear(tally, rows.history)
    finish(rows)
