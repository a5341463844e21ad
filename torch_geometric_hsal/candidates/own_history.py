"""The sources that read little but the user's own events: repeats, kinds, ratings."""

from dataclasses import dataclass

import numpy as np

from .._bounds import Share, Size, Weight
from .._jit import bare_kernel
from ..events.feedback import KIND, LIKING
from .candidate_rows import (
    COUNT,
    LAST,
    Rows,
    Tally,
    clear,
    close_row,
    finish,
    keep_top,
    may_propose,
    move_to,
    open_row,
    put,
)
from .source import CandidateBatch, CandidateSource, Listed


@dataclass(frozen=True)
class Basics(CandidateSource):
    """Tells whether anyone has taken a candidate yet, and the length of the history."""

    name = 'basics'
    features = ('warm', 'history_length')

    def describe(self, batch: CandidateBatch, _: None) -> None:
        column = batch.columns(self.features)
        _describe_basics(batch.rows, batch.store.first_row, batch.limit, column)


@bare_kernel
def _describe_basics(
    rows: Rows, first_row: np.ndarray, limit: np.ndarray, column: np.ndarray
) -> None:
    for t in range(len(rows.item)):
        for at in range(rows.size[t]):
            item, out = rows.item[t, at], rows.features[t, at]
            out[column[0]] = first_row[item] < limit[t]
            out[column[1]] = (rows.end[t] - rows.start[t]) / 16


@dataclass(frozen=True)
class Repeats(CandidateSource):
    """Proposes the user's most frequent and most recent items, if repeats are eligible.

    Args:
        share: The largest share of `num_candidates` that it fills.
            (default: :obj:`0.375`)
        look_back: How many of the last events are searched. (default: :obj:`512`)
        recency: An item ranks by its count plus `recency / n`, where its last event is
            the `n`-th last. (default: :obj:`16.0`)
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
            most = batch.capacity(self.share)
            kind = batch.layout.kinds['repeat']
            _propose_repeats(batch.rows, self.look_back, self.recency, most, kind)

    def describe(self, batch: CandidateBatch, _: None) -> None:
        if not batch.rows.exclude_seen:
            _describe_repeats(batch.rows, batch.columns(self.features))

    def explain(self, listed: Listed) -> list[str]:
        return ['taken_before'] * len(listed.item)


@bare_kernel
def _propose_repeats(
    rows: Rows, look_back: int, recency: float, most: int, kind: int
) -> None:
    seen, listed = rows.seen.table, rows.listed
    for t in range(len(rows.item)):
        open_row(rows, t)
        count, now = 0, rows.end[t] - 1
        for ago in range(min(rows.end[t] - rows.start[t], look_back)):
            item = rows.taken[now - ago]
            if (
                item >= 0
                and seen[item, LAST] == now - ago
                and may_propose(rows, t, item)
            ):
                listed[count] = item
                rows.weight[count] = seen[item, COUNT] + recency / (1 + ago)
                count += 1
        for k in range(keep_top(listed, rows.weight, count, most)):
            put(rows, t, listed[k], kind, listed[k])
        close_row(rows, t)
    finish(rows)


@bare_kernel
def _describe_repeats(rows: Rows, column: np.ndarray) -> None:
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


#: This many kinds of events are counted apart. All rarer ones share the last count.
NUM_COUNTS = 6


@dataclass(frozen=True)
class Kinds(CandidateSource):
    """Proposes the items of recent events of a kind that is not predicted, as views.

    Every candidate gets the user's number of events with it, by kind.

    Args:
        share: The largest share of `num_candidates` that it fills.
            (default: :obj:`0.25`)
        look_back: How many of the last events are searched. (default: :obj:`128`)
    """

    share: Share = 1 / 4
    look_back: Size = 128

    name = 'kinds'
    features = ('kind_recency', *(f'kind_count_{k}' for k in range(NUM_COUNTS)))
    kinds = ('looked at',)
    turn = 25

    def propose(self, batch: CandidateBatch, _: None) -> None:
        most = batch.capacity(self.share)
        _propose_kinds(
            batch.rows, self.look_back, most, batch.layout.kinds['looked at']
        )

    def describe(self, batch: CandidateBatch, _: None) -> None:
        segment = batch.histories.segment
        if KIND in segment.columns:
            kinds, column = segment.columns[KIND], batch.columns(self.features)
            _describe_kinds(
                batch.rows, segment.index.row, kinds, self.look_back, column
            )

    def explain(self, listed: Listed) -> list[str]:
        return ['interest_before'] * len(listed.item)


@bare_kernel
def _propose_kinds(rows: Rows, look_back: int, most: int, kind: int) -> None:
    for t in range(len(rows.item)):
        open_row(rows, t)
        count, end = 0, rows.end[t]
        for slot in range(end - 1, max(rows.start[t], end - look_back) - 1, -1):
            item = rows.history[slot]
            if count < most and rows.taken[slot] < 0 and may_propose(rows, t, item):
                count += put(rows, t, item, kind, item)
        close_row(rows, t)
    finish(rows)


@bare_kernel
def _describe_kinds(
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


#: The events whose rating a candidate is told: the last one, that of its anchor, and
#: the last in its series and in its group. High and low ratings have a feature each.
_ABOUT = ('last', 'anchor', 'series', 'group')


@dataclass(frozen=True)
class Ratings(CandidateSource):
    """Proposes nothing, and gives a candidate the user's ratings of related items.

    Args:
        usual: The rating, on a scale from 0 to 1, that counts as neither high nor low.
            (default: :obj:`0.75`)
    """

    usual: Share = 0.75

    name = 'ratings'
    features = tuple(
        f'{about}_rated_{way}' for about in _ABOUT for way in ('high', 'low')
    )

    def describe(self, batch: CandidateBatch, _: None) -> None:
        segment = batch.histories.segment
        if LIKING in segment.columns:
            series, group = batch.tally('series'), batch.tally('group')
            likings = (segment.index.row, segment.columns[LIKING], self.usual)
            _describe_ratings(
                batch.rows, series, group, *likings, batch.columns(self.features)
            )


@bare_kernel
def _describe_ratings(
    rows: Rows,
    series: Tally,
    group: Tally,
    slot_row: np.ndarray,
    liking: np.ndarray,
    usual: float,
    column: np.ndarray,
) -> None:
    for t in range(len(rows.item)):
        start, end = rows.start[t], rows.end[t]
        for tally in (series, group):
            move_to(tally, rows.history, start, end)
        move_to(rows.seen, rows.taken, start, end)
        for at in range(rows.size[t] * (end > start)):
            item, out = rows.item[t, at], rows.features[t, at]
            entries = (
                rows.seen.table[rows.anchor[t, at]],
                series.table[series.label[item]],
                group.table[group.label[item]],
            )
            for k in range(len(_ABOUT)):
                if k == 0 or entries[k - 1][COUNT] > 0:
                    slot = end - 1 if k == 0 else entries[k - 1][LAST]
                    difference = 8 * (liking[slot_row[slot]] - usual)
                    out[column[2 * k + (difference < 0)]] = abs(difference)
    for tally in (series, group):
        clear(tally, rows.history)
    clear(rows.seen, rows.taken)
