"""Candidates from the kinds of events: what a user has looked at, and not yet taken."""

import math
from dataclasses import dataclass

import numpy as np

from .._bounds import Share, Size
from .._jit import bare_kernel
from ..events.feedback import KIND
from .batch import CandidateBatch
from .rows import Rows, close_row, finish, is_on_offer, open_row, put
from .source import CandidateSource, Listed

#: So many kinds have a count of their own; the rarer ones share the last.
NUM_COUNTS = 6


@dataclass(frozen=True)
class Kinds(CandidateSource):
    """The items of the last events whose kinds are not predicted, such as views.

    Any candidate is told the user's events with it, by kind.

    Args:
        share: Of the room for candidates, how much it takes at most.
        look_back: How many of the last events are searched.
    """

    share: Share = 1 / 4
    look_back: Size = 128

    name = 'kinds'
    features = ('kind_recency', *(f'kind_count_{k}' for k in range(NUM_COUNTS)))
    kinds = ('looked at',)
    turn = 25

    def propose(self, batch: CandidateBatch, _: None) -> None:
        most = math.ceil(self.share * batch.item.shape[1])
        _propose(batch.rows, self.look_back, most, batch.layout.kinds['looked at'])

    def describe(self, batch: CandidateBatch, _: None) -> None:
        segment = batch.histories.segment
        if KIND in segment.columns:
            kinds, column = segment.columns[KIND], batch.columns(self.features)
            _describe(batch.rows, segment.index.row, kinds, self.look_back, column)

    def explain(self, listed: Listed) -> list[str]:
        return ['you showed interest in it'] * len(listed.item)


@bare_kernel
def _propose(rows: Rows, look_back: int, most: int, kind: int) -> None:
    for t in range(len(rows.item)):
        open_row(rows, t)
        count, end = 0, rows.end[t]
        for slot in range(end - 1, max(rows.start[t], end - look_back) - 1, -1):
            item = rows.history[slot]
            if count < most and rows.taken[slot] < 0 and is_on_offer(rows, t, item):
                count += put(rows, t, item, kind, item)
        close_row(rows, t)
    finish(rows)


@bare_kernel
def _describe(
    rows: Rows,
    slot_row: np.ndarray,
    kind: np.ndarray,
    look_back: int,
    column: np.ndarray,
) -> None:
    for t in range(len(rows.item)):
        open_row(rows, t)
        end = rows.end[t]
        for slot in range(max(rows.start[t], end - look_back), end):
            at = rows.place[rows.history[slot]] - 1
            if at >= 0:
                out = rows.features[t, at]
                out[column[0]] = 64 / (end - slot)
                out[column[1 + min(kind[slot_row[slot]], NUM_COUNTS - 1)]] += 2
        close_row(rows, t)
    finish(rows)
