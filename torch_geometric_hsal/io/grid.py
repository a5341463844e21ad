"""Collecting the cells of a table in which most may be empty."""

from array import array
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .limits import check_size

# A column is sparse if it has this many rows for each filled one.
_SPARSE = 8


class Grid:
    """The filled cells of each column, and their rows, which count from 0."""

    def __init__(self) -> None:
        self.rows: dict[Hashable, array[int]] = defaultdict(lambda: array('i'))
        self.cells: dict[Hashable, list[Any]] = defaultdict(list)

    def add_row(self, row: int, cells: Iterable[str]) -> None:
        for column, cell in enumerate(cells):
            if cell:
                self.rows[column].append(row)
                self.cells[column].append(cell)

    def add_frame(self, first_row: int, frame: pd.DataFrame) -> None:
        values = frame.to_numpy(object).T
        for column, cells, is_filled in zip(frame, values, pd.notna(values)):
            self.rows[column].extend((first_row + np.flatnonzero(is_filled)).tolist())
            self.cells[column].extend(cells[is_filled])

    def to_frame(self, index: pd.Index, columns: Sequence[Hashable]) -> pd.DataFrame:
        """Moves the cells into a frame, with `''` in the empty places."""
        check_size(rows=len(index), columns=len(columns))
        return pd.DataFrame({c: self._pop(c, index) for c in columns}, copy=False)

    def _pop(self, column: Hashable, index: pd.Index) -> pd.Series:
        rows = np.asarray(self.rows.pop(column, ()), int)
        cells = np.fromiter(['', *self.cells.pop(column, ())], object)
        if len(rows) * _SPARSE > len(index) or list in map(type, cells):
            values = np.full(len(index), '', object)
            values[rows] = cells[1:]
            return pd.Series(values, index, object, copy=False)
        # As a category, an empty cell takes one or two bytes in place of eight.
        found, distinct = pd.factorize(cells)
        codes = np.zeros(len(index), np.min_scalar_type(-len(cells)))
        codes[rows] = found[1:]
        categories = pd.Categorical.from_codes(codes, pd.Index(distinct, object))
        return pd.Series(categories, index, copy=False)
