"""Candidates from series: the volumes next to those last taken."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._bounds import Share, Size
from .._jit import bare_kernel, inner_kernel
from ..data import EventStore
from .candidate_rows import (
    BEFORE_LAST,
    COUNT,
    LABEL_FEATURES,
    LAST,
    YES,
    Rows,
    Tally,
    clear,
    close_row,
    describe_label,
    finish,
    may_propose,
    move_to,
    open_row,
    put,
)
from .source import CandidateBatch, CandidateSource, Listed

#: Features of the volumes that this source proposes: their place beside the last taken.
_ROLES = ('next_volume', 'next_volume_but_one', 'earlier_volume')
#: Features of every candidate that is in a series, whichever source proposed it.
_IN_SERIES = (
    *(f'series_{name}' for name in LABEL_FEATURES),
    *('just_later', 'just_earlier', 'same_direction', 'unbegun_first', 'unbegun_later'),
)
JUST_LATER, JUST_EARLIER, SAME_DIRECTION, UNBEGUN_FIRST, UNBEGUN_LATER = range(4, 9)


class _SeriesSearch(NamedTuple):
    position: np.ndarray
    by_series: np.ndarray
    series_place: np.ndarray
    look_back: int
    look_along: int
    most: int
    later_kind: int
    earlier_kind: int
    role_column: np.ndarray


@dataclass(frozen=True)
class Series(CandidateSource):
    """Proposes the two volumes after the user's last one of a series, and one before.

    The series that the user took from most recently come first.

    Args:
        share: The largest share of `num_candidates` that it fills.
            (default: :obj:`0.25`)
        look_back: How many of the last events are searched for series.
            (default: :obj:`512`)
        look_along: How many volumes are searched for an eligible one.
            (default: :obj:`64`)
    """

    share: Share = 1 / 4
    look_back: Size = 512
    look_along: Size = 64

    name = 'series'
    features = _ROLES + _IN_SERIES
    kinds = ('next volume', 'earlier volume')
    turn = 10

    def prepare(self, store: EventStore) -> bool:
        return bool((store.catalogue.series >= 0).any())

    def propose(self, batch: CandidateBatch, has_series: bool) -> None:
        if not has_series:
            return
        items, (later, earlier) = batch.store.catalogue, self.kinds
        search = _SeriesSearch(
            *(items.position, items.by_series, items.series_place),
            *(self.look_back, self.look_along),
            batch.capacity(self.share),
            *(batch.layout.kinds[later], batch.layout.kinds[earlier]),
            batch.columns(_ROLES),
        )
        _propose(batch.rows, batch.tally('series'), search)

    def describe(self, batch: CandidateBatch, has_series: bool) -> None:
        if has_series:
            position = batch.store.catalogue.position
            _describe(
                batch.rows, batch.tally('series'), position, batch.columns(_IN_SERIES)
            )

    def explain(self, listed: Listed) -> list[str]:
        position = listed.store.catalogue.position
        # Which volume is next is a matter of the user's place, which the lists know.
        is_later = position[listed.item] > position[listed.anchor]
        return np.where(is_later, 'later_in_series', 'earlier_in_series').tolist()


@bare_kernel
def _propose(rows: Rows, tally: Tally, search: _SeriesSearch) -> None:
    for t in range(len(rows.item)):
        open_row(rows, t)
        start, end = rows.start[t], rows.end[t]
        move_to(tally, rows.history, start, end)
        full = min(rows.size[t] + search.most, rows.item.shape[1])
        for slot in range(end - 1, max(start, end - search.look_back) - 1, -1):
            if rows.size[t] == full:
                break
            last = rows.history[slot]
            if tally.label[last] >= 0 and tally.table[tally.label[last], LAST] == slot:
                _add_volumes(rows, t, tally.label, search, last, full)
        close_row(rows, t)
    clear(tally, rows.history)
    finish(rows)


@inner_kernel
def _add_volumes(
    rows: Rows, t: int, series: np.ndarray, search: _SeriesSearch, last: int, full: int
) -> None:
    """Adds the volumes around `last`, with all their editions."""
    for way, wanted, kind in ((1, 2, search.later_kind), (-1, 1, search.earlier_kind)):
        position, found = search.position[last], 0
        for distance in range(1, search.look_along + 1):
            at = search.series_place[last] + way * distance
            if rows.size[t] == full or not 0 <= at < len(series):
                break
            item = search.by_series[at]
            is_further = search.position[item] != position
            if series[item] != series[last] or (is_further and found == wanted):
                break
            is_edition = search.position[item] == search.position[last]
            if may_propose(rows, t, item) and not is_edition:
                position, found = search.position[item], found + is_further
                if put(rows, t, item, kind, last):
                    role = search.role_column[found - 1 if way > 0 else 2]
                    rows.features[t, rows.size[t] - 1, role] = YES


@bare_kernel
def _describe(
    rows: Rows, tally: Tally, position: np.ndarray, column: np.ndarray
) -> None:
    for t in range(len(rows.item)):
        move_to(tally, rows.history, rows.start[t], rows.end[t])
        for at in range(rows.size[t]):
            item, out = rows.item[t, at], rows.features[t, at]
            series = tally.label[item]
            if tally.table[series, COUNT] > 0:
                describe_label(tally, series, out, column)
                last = position[rows.history[tally.table[series, LAST]]]
                before = position[rows.history[tally.table[series, BEFORE_LAST]]]
                ahead = position[item] - last
                out[column[JUST_LATER]] = YES * (ahead == 1)
                out[column[JUST_EARLIER]] = YES * (ahead == -1)
                out[column[SAME_DIRECTION]] = YES * (ahead * (last - before) > 0)
            elif series >= 0:
                is_later = position[item] > 1
                out[column[UNBEGUN_LATER if is_later else UNBEGUN_FIRST]] = YES
    clear(tally, rows.history)
