"""A catalogue's further columns, as numbers, booleans, dates or text."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from .._dates import DATE_ORDERS, DateOrderError, parse_dates
from .filters import Selection, as_numbers
from .numbers import CURRENCY, without_thousands
from .table import ABSENT, Table

_BOOLEANS = {'true': True, 'false': False, 'yes': True, 'no': False}
# As numbers, these would lose their zeros or their last digits.
_CODE = r'0\d+|\d{16,}'
# As accountants write them. Without decimals, (1999) and 1999- are years.
_NEGATIVE = re.compile(r'^\(([\d.,]+[.,]\d+)\)$|^([\d.,]+[.,]\d+)-$')
_VECTOR = re.compile(r'\[?(-?\d+\.\d[\de+-]*[;, ]+){3}')
# Most columns of text show that at once.
_SAMPLE_ROWS = 20


def read_properties(
    rows: Selection, unwanted: Iterable[str | None], date_order: str | None
) -> pd.DataFrame:
    """Returns the kept rows of all columns with a value, but vectors and `unwanted`.

    Of a log it returns none, as its columns may be about people.
    """
    table, columns = rows.table, {}
    if not table.has_users:
        for name in table.cells.columns.difference([*filter(None, unwanted)], False):
            if table.is_empty(name):
                continue
            values = table.text(name)[rows.kept]
            first = values[values != ''][:1]
            if len(first) and not _VECTOR.match(first.iloc[0]):
                columns[name] = _typed(table, values, date_order)
    return pd.DataFrame(columns, table.cells.index[rows.kept])


def _typed(table: Table, values: pd.Series, date_order: str | None) -> pd.Series:
    """Gives a column the type that fits all its cells, which may be text."""
    given = values[~values.str.casefold().isin(ABSENT)]
    for convert in (
        _booleans,
        lambda x: _numbers(table, x),
        lambda x: _dates(x, date_order),
    ):
        if len(given) and (converted := convert(given)) is not None:
            return converted.reindex(values.index)
    return values.mask(values == '')


def _booleans(values: pd.Series) -> pd.Series | None:
    booleans = values.str.casefold().map(_BOOLEANS)
    return booleans.astype('boolean') if booleans.notna().all() else None


def _numbers(table: Table, values: pd.Series) -> pd.Series | None:
    if values[:_SAMPLE_ROWS].str.contains('[A-Za-z]{2}').any():
        return None
    if len({*values.str.extract(f'({CURRENCY})')[0].dropna()}) == 1:
        values = values.str.replace(CURRENCY, '', regex=True).str.strip()
    values = values.str.replace('\u2212', '-').str.replace(
        _NEGATIVE, r'-\1\2', regex=True
    )
    values = without_thousands(table, values)
    numbers = as_numbers(values)
    if np.isinf(numbers).any() or values.str.fullmatch(_CODE).any():
        return None
    is_whole = (numbers % 1 == 0) & (numbers.abs() < 2**53)
    return numbers.astype('Int64') if is_whole.all() else numbers


def _dates(values: pd.Series, order: str | None) -> pd.Series | None:
    sample = values[:_SAMPLE_ROWS]
    if sample.str.isdecimal().any():
        return None
    if all(np.isnan(parse_dates(sample, x)[0]).any() for x in DATE_ORDERS):
        return None
    try:
        seconds = parse_dates(values, order)[0]
    except DateOrderError:
        return None
    if np.isnan(seconds).any():
        return None
    return pd.Series(seconds.astype(np.int64).astype('datetime64[s]'), values.index)
