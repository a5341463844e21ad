"""Whether a point or a comma marks the decimals, and the other one the thousands."""

import re
from collections.abc import Iterable

import pandas as pd

from .messages import warn
from .table import Table, map_distinct

CURRENCY = '[$€£¥]'
# The spellings of a number, by their decimal mark. India groups as 1,41,000.
_NUMBERS = {
    '.': re.compile(r'[+-]?(\d*|[1-9]\d{0,2}(,\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d+)?'),
    ',': re.compile(r'[+-]?(\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?'),
}
_AMBIGUOUS = re.compile(r'[+-]?[1-9]\d{0,2}[.,]\d{3}')
_IGNORED = re.compile(rf"{CURRENCY}|[\s']")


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
            warn(
                table.name,
                f'{unclear!r} in {values.name!r} is read as '
                f'{re.sub("[.,]", "", unclear)}; if it has decimals, give one number '
                f'of the column two or four of them',
            )
    elif len(marks) > 1:  # Typed by several hands: each number speaks for itself.
        return map_distinct(values, _plain_if_clear)
    mark = ',' if marks == {','} else '.'
    return map_distinct(values, lambda value: _plain(value, mark))


def _decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks of those cells that are a number with only one of the two."""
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
