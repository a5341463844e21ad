"""Choosing the rows that count, and counting those that do not."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .cells import ABSENT, as_numbers, as_text, comparable, map_distinct
from .messages import ReadError, RowsWarning, option
from .table import Table

#: `{'shelf': ['read', 'reading']}`, or `['shelf=read', 'shelf=reading']`.
Conditions = Mapping[str, Any] | Iterable[str] | None

_SAMPLE_ROWS = 500
_FOOTER = re.compile(
    r'(?i)(grand )?totals?[:\d ]*|\(?\d+ (rows?|records?)\b[a-z .]*\)?|`{3,}|[-=_]{3,}'
)
_RULE = re.compile(r'[-\u2013\u2014=_:+ ]+')
_UNIT = re.compile(
    rf'(?i){_RULE.pattern}|[(\[].*[)\]]|[#%$€£]|n/a|[dmy]+([-./][dmy]+)+( [hms:]+)?'
    r'|id|text|string|int(eger)?|float|number|date(time)?|days|s|sec(onds)?|ms|min'
    r'|utc|stars|eur|usd|gbp'
)
_DURATION = re.compile(r'(\d+):([0-5]\d):([0-5]\d)')
CURRENCY = '[$€£¥]'
# The spellings of a number, by their decimal mark. India groups as 1,41,000.
_NUMBERS = {
    '.': re.compile(r'[+-]?(\d*|[1-9]\d{0,2}(,\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d+)?'),
    ',': re.compile(r'[+-]?(\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?'),
}
_AMBIGUOUS = re.compile(r'[+-]?[1-9]\d{0,2}[.,]\d{3}')
_IGNORED = re.compile(rf"{CURRENCY}|[\s']")


class Selection:
    """The rows of a table that are still kept, and why the others were dropped.

    It starts without a row of units at the top, or a footer. `seen_only` marks the
    rows that only their rating keeps out. `filtered` has the columns that `keep` or
    `at_least` names.
    """

    def __init__(self, table: Table) -> None:
        self.table = table
        self.kept = np.ones(len(table.cells), dtype=bool)
        self.seen_only = np.zeros_like(self.kept)
        self.dropped: dict[str, int] = {}
        self.filtered: set[str] = set()
        numbers = table.cells.index
        first, last = ([*map(as_text, table.cells.iloc[n])] for n in (0, -1))
        units, notes = [*filter(None, first)], [*filter(None, last)]
        pattern = _UNIT if len(units) > 1 else _RULE
        if len(numbers) > 1 and units and all(map(pattern.fullmatch, units)):
            self.remove(0, 'units')
            self.warn(f'left out row {numbers[0]}, which has units or dashes: {units}')
        # A note stands alone, well below the table.
        is_note = len(notes) == 1 and len(numbers) > 1 and numbers[-1] > numbers[-2] + 3
        if '' in last and (is_note or _FOOTER.fullmatch(last[0])):
            self.remove(-1, 'footer')
            self.warn(f'left out the last row, {notes[0][:60]!r}')

    def sample(self, column: str) -> pd.Series:
        """Returns a column's text in evenly spaced kept rows, or in any if none is."""
        rows = np.flatnonzero(self.kept | (not self.kept.any()))
        cells = self.table.cells[column].iloc[rows[:: len(rows) // _SAMPLE_ROWS + 1]]
        return pd.Series([*map(as_text, cells)], cells.index, object, column)

    def filled_share(self, column: str) -> float:
        """Estimates the share of the kept rows that have a value in a column."""
        values = self.sample(column).str.casefold()
        return float(1 - values.isin([*ABSENT, '=""']).mean())

    def warn(self, text: str) -> None:
        self.table.warn(text, RowsWarning)

    def remove(
        self, rows: Any, reason: str, as_seen: bool = False, may_empty: bool = False
    ) -> None:
        """Drops the rows that a mask or an array of positions picks."""
        before = self.kept.sum()
        self.seen_only[rows] = self.kept[rows] & as_seen
        self.kept[rows] = False
        count = int(before - self.kept.sum())
        self.dropped[reason] = self.dropped.get(reason, 0) + count
        if count and not (may_empty or self.kept.any() or self.seen_only.any()):
            raise self.table.error(f'no rows are left; dropped: {self.dropped}')

    def keep_and_drop(self, keep: Conditions, drop: Conditions) -> None:
        """Applies the options `keep` and `drop`."""
        for keyword, conditions in (('keep', keep), ('drop', drop)):
            for name, wanted in by_column(conditions, keyword).items():
                column = self.table.named(name, keyword)
                values = map_distinct(self.table.text(column), comparable)
                found = values.isin([comparable(v) for v in wanted]).to_numpy()
                if not found.any():
                    message = (
                        f'{option(keyword)} finds none of {wanted} in {column!r}, '
                        f'which mostly holds {[*values.value_counts().index[:8]]}'
                    )
                    if keyword == 'keep':
                        raise self.table.error(message)
                    self.warn(message)
                if keyword == 'keep':
                    self.filtered.add(column)
                reason = f'{keyword} {column}={",".join(wanted)}'
                self.remove(found if keyword == 'drop' else ~found, reason)

    def apply_minimums(self, minimums: Conditions) -> None:
        """Applies the option `at_least`."""
        for name, values in by_column(minimums, 'at_least').items():
            minimum = pd.to_numeric(values[-1], errors='coerce')
            if np.isnan(minimum):
                raise ReadError(f'{option("at_least")} takes COLUMN=NUMBER')
            self.filtered.add(column := self.table.named(name, 'at_least'))
            amounts = map_distinct(self.table.text(column), _duration_in_seconds)
            self.at_least(without_thousands(self.table, amounts), float(minimum))

    def at_least(
        self, values: pd.Series, minimum: float, as_seen: bool = False
    ) -> None:
        """Drops the rows below `minimum`, and may mark them as `seen_only`."""
        numbers = self.numbers(values).to_numpy()
        reason = f'{values.name} below {minimum:g} or empty'
        self.remove(~(numbers >= minimum), reason, as_seen)

    def numbers(self, values: pd.Series, prefix: str = '') -> pd.Series:
        """Reads a column of numbers, each of which may follow the regex `prefix`."""
        numbers = as_numbers(values, prefix)
        self.table.refuse(
            values, np.isinf(numbers) & self.kept, 'is not a plain number such as 2.5'
        )
        return numbers

    def drop_empty(self, values: pd.Series, advice: str = '') -> None:
        """Drops the rows that lack an id, such as guests' orders."""
        empty = (values == '').to_numpy(bool) & self.kept
        if empty.any():
            self.remove(empty, f'empty {values.name}')
            self.warn(
                f'left out {empty.sum():,} row(s) with an empty '
                f'{values.name!r}, first row {values.index[empty.argmax()]}{advice}'
            )


def by_fill(share: float) -> float:
    """A sort key: columns that are over half full tie, and emptier ones follow."""
    return -1 if share > 0.5 else -share


def by_column(conditions: Conditions, keyword: str) -> dict[str, list[str]]:
    """Converts either form of `Conditions` to lists of strings by column."""
    if isinstance(conditions, Mapping):
        return {
            name: [*map(as_text, v if pd.api.types.is_list_like(v) else [v])]
            for name, v in conditions.items()
        }
    result: dict[str, list[str]] = {}
    for text in [conditions] if isinstance(conditions, str) else conditions or ():
        name, equals, value = text.partition('=')
        if not equals:
            raise ReadError(f'{option(keyword)} takes COLUMN=VALUE, not {text!r}')
        result.setdefault(name.strip(), []).append(value.strip())
    return result


def _duration_in_seconds(value: str) -> str:
    if match := _DURATION.fullmatch(value):
        return str(int(match[1]) * 3600 + int(match[2]) * 60 + int(match[3]))
    return value


def without_thousands(table: Table, values: pd.Series) -> pd.Series:
    """Spells a column's `1.250,75` or `1,250.75` as `1250.75`. Other text stays.

    `1.410` can be read both ways. The column's other numbers decide, or else the
    file's: a locale holds for the whole of an export.
    """
    distinct = values.unique().tolist()
    marks = _decimal_marks(distinct)
    unclear = next(filter(_AMBIGUOUS.fullmatch, distinct), None)
    # In the other formats, a number always has a decimal point.
    if unclear and not marks and table.source.get('format') == 'csv':
        marks = _decimal_marks(c for _, x in table.cells.items() for c in x.unique())
        if len(marks) != 1 and table.source['sep'] == ';':
            marks = {',' if '.' in unclear else '.'}
            table.warn(
                f'{unclear!r} in {values.name!r} is read as '
                f'{re.sub("[.,]", "", unclear)}; if it has decimals, give one number '
                f'of the column two or four of them'
            )
    elif len(marks) > 1:  # Mixed spellings: each number is read on its own.
        return map_distinct(values, _plain_if_clear)
    mark = ',' if marks == {','} else '.'
    return map_distinct(values, lambda value: _plain(value, mark))


def _decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks of those numbers that can be read in only one way."""
    marks = set()
    for cell in cells:
        if '.' in cell or ',' in cell:
            number = _IGNORED.sub('', cell)
            fits = [m for m, pattern in _NUMBERS.items() if pattern.fullmatch(number)]
            if len(fits) == 1:
                marks.update(fits)
    return marks


def _plain_if_clear(value: str) -> str:
    marks = _decimal_marks([value])
    return _plain(value, marks.pop()) if marks else value


def _plain(value: str, mark: str) -> str:
    if not _NUMBERS[mark].fullmatch(_IGNORED.sub('', value)):
        return value
    return value.replace(',' if mark == '.' else '.', '').replace(',', '.')
