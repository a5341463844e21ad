"""A file's cells under their headings, and the ways to take a column from them."""

import re
from array import array
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from .cells import as_text, map_distinct, restore
from .columns import NAMES, simplify
from .limits import check_size
from .messages import ReadError, ReadWarning, option, warn

_ROUNDED = re.compile(r'\d[.,]\d+[Ee]\+\d+')
# A column is sparse if at most one cell in this many is filled.
_SPARSE = 8


@dataclass
class Table:
    """The cells of a file, indexed by the row numbers that a spreadsheet shows.

    `source` says how the file was read, for the report. `earlier` has the heading
    that an earlier export used for each role, such as `user` or `time`.
    """

    name: str
    cells: pd.DataFrame
    source: dict[str, Any] = field(default_factory=dict)
    earlier: Mapping[str, str] = field(default_factory=dict)

    def error(self, problem: str) -> ReadError:
        return ReadError(f'{self.name}: {problem}')

    def warn(self, text: str, category: type[ReadWarning] = ReadWarning) -> None:
        warn(self.name, text, category)

    def error_at(self, values: pd.Series, bad: Any, problem: str) -> ReadError:
        """Returns an error about the first of `values` that the mask `bad` marks."""
        values = values[np.asarray(bad)]
        more = f' (and {len(values) - 1:,} more)' if len(values) > 1 else ''
        return self.error(
            f'row {values.index[0]}{more}, column {values.name!r}: '
            f'{str(values.iloc[0])[:60]!r} {problem}'
        )

    def refuse(self, values: pd.Series, bad: Any, problem: str) -> None:
        """Raises `error_at` if `bad` marks any of `values`."""
        if np.any(bad):
            raise self.error_at(values, bad, problem)

    def missing(self, role: str) -> ReadError:
        """Returns the error for a file in which no column has `role`."""
        hint = " ('' if all rows are one person's)" if role == 'user' else ''
        return self.error(
            f'found no {role} column among {self._headings()}; name it with '
            f'{option(role)}{hint}, or all columns with {option("names")} if there is '
            'no header'
        )

    def warn_of_choice(
        self, role: str, column: str | None, others: Sequence[str]
    ) -> None:
        """Warns that `column` was taken for `role`, if there were `others`."""
        if others:
            self.warn(
                f'took {column!r} as the {role}, over {", ".join(map(repr, others))}; '
                f'{option(role)} chooses another'
            )

    def named(self, name: str, keyword: str) -> str:
        """Returns the column that the option `keyword` names."""
        column = (
            name if name in self.cells else self.first_like([simplify(name)], keyword)
        )
        if column is None:
            raise self.error(
                f'{option(keyword)} names {name!r}, but the columns are '
                f'{self._headings()}'
            )
        return column

    def first_like(self, names: Iterable[str], keyword: str) -> str | None:
        """Returns the column with the earliest of these simplified headings.

        If two columns have it, the error names the option `keyword`.
        """
        simple = {column: simplify(column) for column in self.cells}
        for name in names:
            found = [column for column in simple if simple[column] == name]
            if len(found) > 1:
                raise self.error(
                    f'{found[0]!r} and {found[1]!r} could both be meant; choose with '
                    f'{option(keyword)}'
                )
            if found:
                return found[0]
        return None

    def all_like(self, names: Iterable[str]) -> list[str]:
        """Returns the columns that have the simplified `names`, in that order."""
        rank = {name: n for n, name in enumerate(dict.fromkeys(names))}
        found = [column for column in self.cells if simplify(column) in rank]
        return sorted(found, key=lambda column: rank[simplify(column)])

    def earlier_for(self, role: str) -> str | None:
        """Returns the column that had `role` in the earlier export, if it is here."""
        heading = self.earlier.get(role)
        return heading if heading in self.cells else self.like(heading, role)

    @property
    def has_users(self) -> bool:
        return bool(self.all_like(NAMES['user']) or self.earlier_for('user'))

    def find(self, role: str, name: str | None) -> str | None:
        """Returns the column called `name`, by default the usual one for `role`."""
        if name is None:
            return self.earlier_for(role) or self.first_like(NAMES[role], role)
        return self.named(name, role) if name else None

    def text(self, column: str) -> pd.Series:
        """Returns a column as strings without padding; an empty cell is `''`."""
        return map_distinct(self._hashable(column), lambda v: restore(as_text(v)))

    def is_empty(self, column: str) -> bool:
        """Tells whether a column has no value, much faster than `text` would."""
        cells = self.cells[column]
        is_coded = isinstance(cells.dtype, pd.CategoricalDtype)
        return not any(map(as_text, cells.unique() if is_coded else cells))

    def ids(self, column: str) -> pd.Series:
        """Returns a column of ids as a categorical, without what spreadsheets add."""
        codes, distinct = pd.factorize(self._hashable(column))
        ids = [*map(as_text, distinct.tolist()), '']  # a missing cell has code -1
        # ="007" is how an export keeps a spreadsheet from reading a number.
        ids = [v[2:-1] if v[:2] == '="' and v[-1] == '"' else v for v in ids]
        ids = [*map(restore, ids)]
        # One empty cell makes pandas write a whole column of integers as 12.0.
        if all(re.fullmatch(r'\d+\.0', v) for v in ids if v):
            ids = [v.removesuffix('.0') for v in ids]
        values = pd.Series(pd.Categorical(ids)[codes], self.cells.index, name=column)
        # Rounding has merged different ids, which cannot be undone.
        rounded = [v for v in ids if _ROUNDED.fullmatch(v)]
        self.refuse(
            values,
            values.isin(rounded),
            'is an id that a spreadsheet has rounded; export the column as text',
        )
        return values

    def like(self, heading: str | None, role: str = 'item') -> str | None:
        """Returns the column that has another file's `heading`, if there is one."""
        return self.first_like([simplify(heading)], role) if heading else None

    def _hashable(self, column: str) -> pd.Series:
        cells = self.cells[column]
        if cells.dtype == object and pd.api.types.infer_dtype(cells) != 'string':
            return cells.map(as_text)  # lists cannot be factorized
        return cells

    def _headings(self) -> str:
        shown = [repr(column[:40]) for column in self.cells.columns[:25]]
        return ', '.join(shown) + (', ...' if self.cells.shape[1] > 25 else '')


class Grid:
    """Collects a sparse table: the filled cells of each column, and their rows."""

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
