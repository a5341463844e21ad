"""The evidence that every candidate has."""

from dataclasses import dataclass

import numpy as np

from .._jit import bare_kernel
from .batch import CandidateBatch
from .rows import Rows
from .source import CandidateSource


@dataclass(frozen=True)
class Basics(CandidateSource):
    """Says whether anyone has taken a candidate yet, and how long the history is."""

    name = 'basics'
    features = ('warm', 'history_length')

    def describe(self, batch: CandidateBatch, _: None) -> None:
        column = batch.columns(self.features)
        _describe(batch.rows, batch.store.first_row, batch.limit, column)


@bare_kernel
def _describe(
    rows: Rows, first_row: np.ndarray, limit: np.ndarray, column: np.ndarray
) -> None:
    for t in range(len(rows.item)):
        for at in range(rows.size[t]):
            item, out = rows.item[t, at], rows.features[t, at]
            out[column[0]] = first_row[item] < limit[t]
            out[column[1]] = (rows.end[t] - rows.start[t]) / 16
