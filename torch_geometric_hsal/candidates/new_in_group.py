"""Candidates that nobody has taken yet, from the groups that a user takes most."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._bounds import Share, Size
from .._jit import bare_kernel
from ..data import EventStore
from .batch import CandidateBatch
from .groups import Groups
from .rows import Rows, close_row, finish, is_on_offer, open_row, put
from .selection import keep_top
from .source import CandidateSource, Listed
from .tally import COUNT, LAST, Tally, clear, move_to


class _Members(NamedTuple):
    """Group `g` has `item[ptr[g]:ptr[g + 1]]`, the last added first."""

    ptr: np.ndarray
    item: np.ndarray
    all_taken: np.ndarray  # A limit from which a group has no new item.


@dataclass(frozen=True)
class NewInGroup(CandidateSource):
    """An author's new book, for those who read many of the others, however long ago.

    Args:
        share: Of the room for candidates, how much it takes at most.
        max_size: A larger group proposes nothing: sharing it says too little.
    """

    share: Share = 1 / 16
    max_size: Size = 512

    name = 'new in group'
    kinds = ('new in group',)
    turn = 35

    def prepare(self, store: EventStore) -> _Members | None:
        group = store.catalogue.group
        size = np.bincount(group + 1, minlength=1)
        item = np.flatnonzero((group >= 0) & (size[group + 1] <= self.max_size))
        if len(item) == 0:
            return None
        all_taken = np.zeros(len(size), np.int64)
        np.maximum.at(all_taken, group[item], store.first_row[item] + np.int64(1))
        order = np.lexsort((-item, group[item]))
        ptr = group[item[order]].searchsorted(np.arange(len(size)))
        return _Members(ptr, item[order], all_taken)

    def propose(self, batch: CandidateBatch, members: _Members | None) -> None:
        if members is not None:
            tally = batch.workspace(self, lambda: Tally.of(batch.store.catalogue.group))
            most = math.ceil(self.share * batch.item.shape[1])
            kind = batch.layout.kinds[self.kinds[0]]
            first_row = batch.store.first_row
            _propose(batch.rows, tally, members, first_row, batch.limit, most, kind)

    def explain(self, listed: Listed) -> list[str]:
        return Groups().explain(listed)


@bare_kernel
def _propose(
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
                if is_new and rows.place[item] == 0 and is_on_offer(rows, t, item):
                    listed[count], rows.weight[count] = item, table[group, COUNT]
                    count += 1
        for k in range(keep_top(listed, rows.weight, count, most)):
            anchor = rows.history[table[tally.label[listed[k]], LAST]]
            put(rows, t, listed[k], kind, anchor)
        close_row(rows, t)
    clear(tally, rows.history)
    finish(rows)
