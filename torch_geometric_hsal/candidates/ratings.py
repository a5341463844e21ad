"""Evidence from the user's own ratings."""

from dataclasses import dataclass

import numpy as np

from .._bounds import Share
from .._jit import bare_kernel
from ..events.feedback import LIKING
from .batch import CandidateBatch
from .rows import Rows
from .source import CandidateSource
from .tally import COUNT, LAST, Tally, clear, move_to

#: Whose rating: that of the last event, of the one that led to the candidate, and of
#: the last in its series and in its group. High and low ones have a feature each.
_ABOUT = ('last', 'anchor', 'series', 'group')


@dataclass(frozen=True)
class Ratings(CandidateSource):
    """Proposes nothing, and tells how the user rated what a candidate is tied to.

    Args:
        usual: The liking that is neither high nor low.
    """

    usual: Share = 0.75

    name = 'ratings'
    features = tuple(
        f'{about}_rated_{way}' for about in _ABOUT for way in ('high', 'low')
    )

    def describe(self, batch: CandidateBatch, _: None) -> None:
        segment, items = batch.histories.segment, batch.store.catalogue
        if LIKING in segment.columns:
            series = batch.workspace((self, 'series'), lambda: Tally.of(items.series))
            group = batch.workspace((self, 'group'), lambda: Tally.of(items.group))
            likings = (segment.index.row, segment.columns[LIKING], self.usual)
            _describe(batch.rows, series, group, *likings, batch.columns(self.features))


@bare_kernel
def _describe(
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
