"""From a column of numbers or dates to Unix seconds."""

import re

import numpy as np
import pandas as pd

from torch_geometric_hsal.io.columns import option
from torch_geometric_hsal.io.table import Table, map_distinct

CLOCK = re.compile(
    r'(?<![\d:+-])(\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?[AaPp]\.?[Mm]\b\.?)?)'
)

_UNITS = {'s': 1.0, 'ms': 1e3, 'us': 1e6, 'ns': 1e9}
_COMPACT = {8: '%Y%m%d', 12: '%Y%m%d%H%M', 14: '%Y%m%d%H%M%S'}
# With two separators or more, they can only be those of thousands.
_GROUPED = re.compile(r"\d{1,3}([.,'\s])\d{3}(\1\d{3})+")
_NUMBER = re.compile(rf'{_GROUPED.pattern}|-?\d+([.,]\d+)?([eE]\+?\d+)?')
_ISO = re.compile(r'\d{4}-\d\d-\d\d([T ][\d:.]+(Z|[+-][\d:]+)?)?')
_NUMERIC_DATE = re.compile(
    r'(?<![\d./-])(\d\d?)[./ -] ?(\d\d?)[./ -] ?(\d{4}|\d\d)(?![\d:])'
)
# The parser fills in what a date leaves out, so a year has to be there.
_HAS_YEAR = re.compile(r'\d{4}|\d\W*[A-Za-z]{3,}\W*\d\d|[A-Za-z]{3,}\W*\d+\W+\d\d')
_DATE_ORDERS = ('dmy', 'mdy', 'ymd')
_SERIAL_OF_1970 = 25569


def parse_times(
    table: Table, values: pd.Series, time_format: str | None, date_order: str | None
) -> tuple[np.ndarray, str]:
    """Returns fractional Unix seconds (NaN: unreadable) and the format's name."""
    if date_order not in (None, *_DATE_ORDERS):
        raise ValueError(f'{option("date_order")} must be one of {_DATE_ORDERS}')
    if time_format not in (None, 'excel', *_UNITS) and '%' not in str(time_format):
        raise ValueError(
            f'{option("time_format")} must be s, ms, us, ns, excel or a pattern '
            f'such as %d/%m/%Y'
        )
    if pd.api.types.is_datetime64_any_dtype(values):
        return _seconds(values, None), 'dates'
    if time_format and '%' in time_format:
        return _seconds(values, time_format), time_format

    filled = values[values.to_numpy() != '']
    sample = filled.iloc[:: len(filled) // 200 + 1].tolist()
    numbers = [value for value in sample if _NUMBER.fullmatch(value)]
    if time_format or 2 * len(numbers) > len(sample):
        return _parse_numbers(table, values, numbers, time_format)

    seconds, name = np.full(len(values), np.nan), 'dates'
    if all(map(_ISO.fullmatch, sample)):
        # One spelling at a time: pandas 2 lends a row's zone to the next ones.
        lengths = np.fromiter(map(len, values.to_numpy()), int, len(values))
        for length in np.unique(lengths[lengths >= len('2021-03-14')]):
            alike = lengths == length
            seconds[alike] = _seconds(values[alike], 'ISO8601')
    rest = np.isnan(seconds)
    if rest.any():
        seconds[rest], name = _parse_dates(table, values[rest], date_order)
    return seconds, name


def looks_like_time(value: str) -> bool:
    return bool(
        re.match(r'\d{4}[./-]\d\d?[./-]\d\d?(?![\d-])|1\d{9}(\d{3})?$', value)
        or re.search(r'\d[ -][A-Za-z]{3,9}[ -]\d{4}|[a-z] \d\d?, \d{4}', value[:20])
        or _NUMERIC_DATE.match(value)
    )


def _seconds(values: pd.Series, pattern: str | None) -> np.ndarray:
    stamps = pd.to_datetime(values, format=pattern, errors='coerce', utc=True)
    naive = stamps.dt.tz_localize(None).to_numpy().astype('datetime64[us]')
    return (naive - np.datetime64(0, 'us')) / np.timedelta64(1, 's')


def _parse_numbers(
    table: Table, values: pd.Series, sample: list[str], unit: str | None
) -> tuple[np.ndarray, str]:
    try:
        numbers = values.to_numpy().astype(float)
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
            return _seconds(values, pattern), pattern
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
                return _seconds(values.str.removesuffix('.0'), '%Y'), '%Y'
            if 10_000 <= typical <= 80_000:
                unit = 'excel'
    if unit == 'excel':
        return np.round((numbers - _SERIAL_OF_1970) * 86400, 3), unit
    if unit is not None:
        return numbers / _UNITS[unit], unit
    # 1e11 is the year 5138 in seconds and 1973 in milliseconds.
    scale = np.digitize(np.nan_to_num(np.abs(numbers)), [1e11, 1e14, 1e17])
    return numbers / 1000.0**scale, list(_UNITS)[np.bincount(scale).argmax()]


def _to_float(value: str) -> float:
    if grouped := _GROUPED.fullmatch(value):
        return float(value.replace(grouped[1], ''))
    return float(value.replace(',', '.')) if _NUMBER.fullmatch(value) else np.nan


def _parse_dates(
    table: Table, values: pd.Series, order: str | None
) -> tuple[np.ndarray, str]:
    day_codes, days, clocks = _split_off_clocks(values)
    matches = [_NUMERIC_DATE.search(day) for day in days]
    if any(matches) and order is None:
        parts = np.array([[*map(int, m.groups())] if m else [0] * 3 for m in matches])
        order = _find_date_order(table, values, parts[day_codes])
    spelled = [_spell_out(day, match, order) for day, match in zip(days, matches)]
    midnight = _seconds(pd.Series(spelled, dtype=object), 'mixed')
    return midnight[day_codes] + clocks, f'dates ({order})' if any(matches) else 'dates'


def _split_off_clocks(values: pd.Series) -> tuple[np.ndarray, list[str], np.ndarray]:
    """Returns each row's day as a code, the days at 00:00, and each row's clock.

    A log has few days and few times of day, though many pairs of them. So the
    slow patterns and the lenient parser see each of the two only once.
    """
    texts = values.tolist()
    cuts = [text.rfind(' ', 0, text.find(':')) + 1 for text in texts]
    head_codes, heads = _factorize([text[:cut] for text, cut in zip(texts, cuts)])
    tail_codes, tails = _factorize([text[cut:] for text, cut in zip(texts, cuts)])
    pieces = [CLOCK.split(tail, maxsplit=1) for tail in tails]
    clocks = np.array([_clock_seconds(p[1]) if p[1:] else 0.0 for p in pieces])
    end_codes, ends = _factorize(['00:00'.join(p[::2]) for p in pieces])
    day_codes, pairs = pd.factorize(head_codes * len(ends) + end_codes[tail_codes])
    days = heads[pairs // len(ends)] + ends[pairs % len(ends)]
    return day_codes, days.tolist(), clocks[tail_codes]


def _factorize(texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
    return pd.factorize(np.array(texts, dtype=object))


def _find_date_order(table: Table, values: pd.Series, parts: np.ndarray) -> str:
    first, second, third = parts.T
    day_first = (first > 12) & (second <= 12)
    month_first = (second > 12) & (first <= 12)
    fix = f"{option('date_order')} settles it: 'dmy', 'mdy' or 'ymd'"
    if day_first.any() and month_first.any():
        table.refuse(
            values,
            month_first,
            f'has the month first, but {values[day_first].iloc[0]!r} the day; '
            f'spell all dates one way',
        )
    if month_first.any():
        return 'mdy'
    if third.max() <= 31 and len(np.unique(third)) > len(np.unique(first)):
        table.refuse(values, first > 0, f'could have the year first or last; {fix}')
    if not day_first.any():
        table.refuse(
            values, first != second, f'could have the day or the month first; {fix}'
        )
    return 'dmy'


def _spell_out(stamp: str, match: re.Match[str] | None, order: str | None) -> str:
    """Rewrites a date so that the parser has nothing to guess; `''` if it has."""
    if match and order:
        year, month, day = (int(match[order.index(part) + 1]) for part in 'ymd')
        if year < 100:
            year += 2000 if year < 69 else 1900
        if month > 12:
            return ''
        stamp = stamp.replace(match[0], f'{year}-{month:02}-{day:02}')
    stamp = re.sub(r'(\d+)[年년] ?(\d+)[月월] ?(\d+)[日일]', r'\1-\2-\3 ', stamp)
    # In 'GMT+0100 (CET)' the parser would read the sign the POSIX way round.
    stamp = re.sub(r'(GMT|UTC)(?=[+-])|\(.*\)$', '', stamp)
    dated = _HAS_YEAR.search(stamp.replace('00:00', '')) and not stamp.isdigit()
    return stamp if dated and len(stamp) < 80 else ''


def _clock_seconds(clock: str) -> float:
    digits = clock.lower().rstrip('apm. \xa0\u202f').replace(',', '.')
    hour, minute, second, *_ = map(float, [*digits.split(':'), '0'])
    if 'm' in clock.lower() and hour <= 12:
        hour = hour % 12 + 12 * ('p' in clock.lower())
    valid = hour <= 24 and minute < 60 and second < 61
    return hour * 3600 + minute * 60 + second if valid else np.nan
