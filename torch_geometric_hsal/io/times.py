"""From a column of numbers or dates to Unix seconds."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._dates import DATE_ORDERS, NUMERIC_DATE, DateOrderError, as_seconds, parse_dates
from .cells import as_text, map_distinct
from .messages import ReadError, option
from .table import Table

_UNITS = {'s': 1.0, 'ms': 1e3, 'us': 1e6, 'ns': 1e9}
_COMPACT = {8: '%Y%m%d', 12: '%Y%m%d%H%M', 14: '%Y%m%d%H%M%S'}
# Two or more separators can only be those of thousands.
_GROUPED = re.compile(r"\d{1,3}([.,'\s])\d{3}(\1\d{3})+")
_NUMBER = re.compile(rf'{_GROUPED.pattern}|-?\d+([.,]\d+)?([eE]\+?\d+)?')
# Excel's serial number of 1 January 1970, in each of its date systems.
_SERIAL_OF_1970 = {1900: 25569, 1904: 24107}


class Times(NamedTuple):
    """Fractional Unix seconds, NaN where unreadable, and how they were written."""

    seconds: np.ndarray
    format: str
    date_order: str | None = None


def parse_times(
    table: Table, values: pd.Series, time_format: str | None, date_order: str | None
) -> Times:
    """Reads a column of the table that holds dates, or numbers that stand for them."""
    if date_order not in (None, *DATE_ORDERS):
        raise ReadError(f'{option("date_order")} must be one of {DATE_ORDERS}')
    if time_format not in (None, 'excel', *_UNITS) and '%' not in str(time_format):
        raise ReadError(
            f'{option("time_format")} must be s, ms, us, ns, excel or a pattern such '
            'as %d/%m/%Y'
        )
    if pd.api.types.is_datetime64_any_dtype(values):
        return Times(as_seconds(values), 'dates')
    if time_format and '%' in time_format:
        return Times(as_seconds(_texts(values), time_format), time_format)

    sample = _sample(values)
    numbers = [value for value in sample if _NUMBER.fullmatch(value)]
    if time_format or 2 * len(numbers) > len(sample):
        return Times(*_parse_numbers(table, values, numbers, time_format))

    values = _texts(values)
    try:
        seconds, order = parse_dates(values, date_order)
    except DateOrderError as error:
        fix = 'spell all dates one way'
        if error.is_ambiguous:
            fix = f"{option('date_order')} settles it: 'dmy', 'mdy' or 'ymd'"
        raise table.error_at(values, error.rows, f'{error}; {fix}') from None
    # pandas would take `now` and a stray `1234` for dates.
    lengths = np.fromiter(map(len, values.to_numpy()), int, len(values))
    seconds[lengths < len('1/2/21')] = np.nan
    return Times(seconds, f'dates ({order})' if order else 'dates', order)


def looks_like_time(value: str) -> bool:
    return bool(
        re.match(r'\d{4}[./-]\d\d?[./-]\d\d?(?![\d-])|1\d{9}(\d{3})?$', value)
        or re.search(r'\d[ -][A-Za-z]{3,9}[ -]\d{4}|[a-z] \d\d?, \d{4}', value[:20])
        or NUMERIC_DATE.match(value)
    )


def _texts(values: pd.Series) -> pd.Series:
    """Turns numbers into strings. They take far more memory, so this is done late."""
    return map_distinct(values, as_text) if values.dtype.kind in 'iuf' else values


def _sample(values: pd.Series) -> list[str]:
    is_filled = values.notna() if values.dtype.kind in 'iuf' else values != ''
    filled = np.flatnonzero(is_filled)
    return _texts(values.iloc[filled[:: len(filled) // 200 + 1]]).tolist()


def _parse_numbers(
    table: Table, values: pd.Series, sample: list[str], unit: str | None
) -> tuple[np.ndarray, str]:
    """Reads Unix times, Excel serial numbers, years, or dates such as 20210314."""
    try:
        numbers = values.to_numpy(float, copy=True, na_value=np.nan)
    except ValueError:
        numbers = map_distinct(values, _to_float, float).to_numpy(copy=True)
    numbers[~(np.abs(numbers) < 1e19)] = np.nan

    if unit is None:
        pattern = _COMPACT.get(len(sample[0]))
        if pattern and all(
            len(value) == len(sample[0])
            and re.match(r'(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])\d*$', value)
            for value in sample
        ):
            return as_seconds(_texts(values), pattern), pattern
        if any(re.fullmatch(r'\d[.,]\d{1,5}E\+\d+', value) for value in sample):
            table.refuse(
                values,
                values.str.contains('E+', regex=False),
                'is a time that a spreadsheet has rounded; export it as text',
            )
        # Small numbers are counters, unless the heading says otherwise.
        if re.search('date|year', str(values.name), re.IGNORECASE):
            typical = _to_float(sample[0])
            if 1000 <= typical <= 2200:
                return as_seconds(_texts(values).str.removesuffix('.0'), '%Y'), '%Y'
            if 10_000 <= typical <= 80_000:
                unit = 'excel'
    if unit == 'excel':
        days = numbers - _SERIAL_OF_1970[table.source.get('date_system', 1900)]
        return np.round(days * 86400, 3), unit
    if unit is not None:
        return numbers / _UNITS[unit], unit
    # 1e11 is the year 5138 in seconds and 1973 in milliseconds.
    scale = np.zeros(len(numbers), np.int8)
    for bound in (1e11, 1e14, 1e17):
        scale += np.abs(numbers) >= bound
    numbers /= np.array([*_UNITS.values()])[scale]
    return numbers, list(_UNITS)[np.bincount(scale).argmax()]


def _to_float(value: str) -> float:
    if grouped := _GROUPED.fullmatch(value):
        return float(value.replace(grouped[1], ''))
    return float(value.replace(',', '.')) if _NUMBER.fullmatch(value) else np.nan
