"""Candidates from the user's own history, where people come back to the same items."""

import math
from dataclasses import dataclass

import numpy as np

from .._bounds import Share, Size, Weight
from .._jit import bare_kernel
from .batch import CandidateBatch
from .rows import Rows, close_row, finish, is_on_offer, open_row, put
from .selection import keep_top
from .source import CandidateSource, Listed
from .tally import COUNT, LAST, move_to


@dataclass(frozen=True)
class Repeats(CandidateSource):
    """The user's own items that were taken most often or just now, if they are offered.

    Args:
        share: Of the room for candidates, how much it takes at most.
        look_back: How many of the last events are searched.
        recency: The last event counts as this many more; the one before, half of it.
    """

    share: Share = 3 / 8
    look_back: Size = 512
    recency: Weight = 16.0

    name = 'repeats'
    features = ('repeat_count', 'repeat_recency', 'repeat_share')
    kinds = ('repeat',)
    turn = 20

    def propose(self, batch: CandidateBatch, _: None) -> None:
        if not batch.rows.exclude_seen:
            most = math.ceil(self.share * batch.item.shape[1])
            kind = batch.layout.kinds['repeat']
            _propose(batch.rows, self.look_back, self.recency, most, kind)

    def describe(self, batch: CandidateBatch, _: None) -> None:
        if not batch.rows.exclude_seen:
            _describe(batch.rows, batch.columns(self.features))

    def explain(self, listed: Listed) -> list[str]:
        return ['you took it before'] * len(listed.item)


@bare_kernel
def _propose(rows: Rows, look_back: int, recency: float, most: int, kind: int) -> None:
    seen, listed = rows.seen.table, rows.listed
    for t in range(len(rows.item)):
        open_row(rows, t)
        count, now = 0, rows.end[t] - 1
        for ago in range(min(rows.end[t] - rows.start[t], look_back)):
            item = rows.taken[now - ago]
            if (
                item >= 0
                and seen[item, LAST] == now - ago
                and is_on_offer(rows, t, item)
            ):
                listed[count] = item
                rows.weight[count] = seen[item, COUNT] + recency / (1 + ago)
                count += 1
        for k in range(keep_top(listed, rows.weight, count, most)):
            put(rows, t, listed[k], kind, listed[k])
        close_row(rows, t)
    finish(rows)


@bare_kernel
def _describe(rows: Rows, column: np.ndarray) -> None:
    seen = rows.seen.table
    for t in range(len(rows.item)):
        start, end = rows.start[t], rows.end[t]
        move_to(rows.seen, rows.taken, start, end)
        for at in range(rows.size[t]):
            item, out = rows.item[t, at], rows.features[t, at]
            if seen[item, COUNT] > 0:
                out[column[0]] = seen[item, COUNT]
                out[column[1]] = 64 / (end - seen[item, LAST])
                out[column[2]] = 50 * seen[item, COUNT] / (end - start + 4)
    finish(rows)
