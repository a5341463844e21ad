"""From dates as text to Unix seconds, for files, tables and arguments alike.

pandas parses the dates. Its `format='mixed'` alone would not do: it guesses the order
of day and month row by row, knows no zone names such as EST, reverses the sign of
GMT+0100, and is over ten times slower where the dates have times of day.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pandas as pd

DATE_ORDERS = ('dmy', 'mdy', 'ymd')
CLOCK = re.compile(
    r'(?<![\d:+-])(\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?[AaPp]\.?[Mm]\b\.?)?)'
)
NUMERIC_DATE = re.compile(
    r'(?<![\d./-])(\d\d?)[./ -] ?(\d\d?)[./ -] ?(\d{4}|\d\d)(?![\d:])'
)

_YES = {'true', 't', 'yes', 'y', 'x', '1', 'withdrawn', 'ja', 'oui', 'wahr', 'vrai'}
_NO = {'false', 'f', 'no', 'n', '', '0', 'nein', 'non', 'falsch', 'faux'}
_NO |= {'0000-00-00', '0000-00-00 00:00:00'}  # MySQL's "no date"
_MAX_LENGTH = 120
# pandas fills in what a date leaves out, so a year has to be there.
_HAS_YEAR = re.compile(r'\d{4}|\d\W*[A-Za-z]{3,}\W*\d\d|[A-Za-z]{3,}\W*\d+\W+\d\d')
_ZONE_NAME = re.compile(
    r'(?<![A-Za-z])(?!JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC'
    r'|MON|TUE|WED|THU|FRI|SAT|SUN|(?:[AP]M|TH|ST|[NR]D|AT|OF)\b)[A-Z]{2,5}\b'
)
_OFFSET = re.compile(r'00:00\s*(?:GMT|UTC)?[+-]\d')
# Hours east of UTC. CST, IST and BST each stand for several zones in wide use.
_ZONES = {
    **{'UTC': 0, 'GMT': 0, 'WET': 0, 'WEST': 1, 'CET': 1, 'CEST': 2, 'EET': 2},
    **{'EEST': 3, 'JST': 9, 'KST': 9, 'AEST': 10, 'AEDT': 11, 'EST': -5, 'EDT': -4},
    **{'MST': -7, 'MDT': -6, 'PST': -8, 'PDT': -7},
}


class DateOrderError(ValueError):
    """The dates that `rows` marks do not fit one order of day, month and year.

    With `is_ambiguous` several orders fit, and otherwise none does.
    """

    def __init__(self, problem: str, rows: np.ndarray, is_ambiguous: bool) -> None:
        super().__init__(problem)
        self.rows, self.is_ambiguous = rows, is_ambiguous


def parse_dates(
    texts: pd.Series, order: str | None = None
) -> tuple[np.ndarray, str | None]:
    """Returns the dates' Unix seconds, NaN where one is unreadable.

    A date without a zone is UTC. The second result is the order, given or found,
    in which dates such as 14/03/2021 were read, if there are any.
    """
    values = texts.to_numpy(object)
    seconds = np.full(len(values), np.nan)
    if not np.isnan(_parse_iso(values[:: len(values) // 200 + 1])).all():
        seconds = _parse_iso(values)
    rest = np.flatnonzero(np.isnan(seconds))
    if len(rest) == 0:
        return seconds, None

    day_codes, days, clocks = _split_off_clocks(values[rest].tolist())
    days = [day if len(day) <= _MAX_LENGTH else '' for day in days]
    matches = [NUMERIC_DATE.search(day) for day in days]
    if not any(matches):
        order = None
    elif order is None:
        parts = np.array([[*map(int, m.groups())] if m else [0] * 3 for m in matches])
        by_row = np.zeros((len(values), 3), np.int16)
        by_row[rest] = parts[day_codes]
        order = _find_order(values, by_row)
    midnights = [_parse_day(day, match, order) for day, match in zip(days, matches)]
    seconds[rest] = np.array(midnights)[day_codes] + clocks
    return seconds, order


def as_yes_or_no(cell: object) -> bool | None:
    """Reads a cell that may say yes or no in place of a date; `None` if it does not."""
    text = str(cell).strip().casefold().removesuffix('.0')
    return True if text in _YES else False if text in _NO else None


def as_seconds(values: pd.Series, pattern: str | None = None) -> np.ndarray:
    """Returns the Unix seconds of pandas' dates, or of texts that fit `pattern`."""
    stamps = pd.to_datetime(values, format=pattern, errors='coerce', utc=True)
    naive = stamps.dt.tz_localize(None).to_numpy()
    return (naive - np.datetime64(0, 's')) / np.timedelta64(1, 's')


def _parse_iso(values: np.ndarray) -> np.ndarray:
    return as_seconds(pd.Series(values, dtype=object), 'ISO8601')


def _split_off_clocks(texts: list[str]) -> tuple[np.ndarray, list[str], np.ndarray]:
    """Returns each row's day as a code, the days at 00:00, and each row's clock.

    A log has few distinct days and times of day, but many pairs of them. Apart, each
    needs the slow parser only once.
    """
    if not any(':' in text for text in texts):
        day_codes, days = _factorize(texts)
        return day_codes, days.tolist(), np.zeros(len(texts))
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


def _clock_seconds(clock: str) -> float:
    digits = clock.lower().rstrip('apm. \xa0\u202f').replace(',', '.')
    hour, minute, second, *_ = map(float, [*digits.split(':'), '0'])
    if 'm' in clock.lower() and hour <= 12:
        hour = hour % 12 + 12 * ('p' in clock.lower())
    valid = hour <= 24 and minute < 60 and second < 61
    return hour * 3600 + minute * 60 + second if valid else np.nan


def _find_order(values: np.ndarray, parts: np.ndarray) -> str:
    """Infers the order of day, month and year from each row's three numbers."""
    first, second, third = parts.T
    day_first = (first > 12) & (second <= 12)
    month_first = (second > 12) & (first <= 12)
    if day_first.any() and month_first.any():
        problem = f'has the month first, but {values[day_first][0]!r} the day'
        raise DateOrderError(problem, month_first, is_ambiguous=False)
    if month_first.any():
        return 'mdy'
    dated = first > 0
    if third.max() <= 31 and len(np.unique(third[dated])) > len(
        np.unique(first[dated])
    ):
        raise DateOrderError('could have the year first or last', dated, True)
    if not day_first.any() and (first != second).any():
        problem = 'could have the day or the month first'
        raise DateOrderError(problem, first != second, is_ambiguous=True)
    return 'dmy'


def _parse_day(day: str, match: re.Match[str] | None, order: str | None) -> float:
    """Reads one date, rewritten so that the libraries have nothing to guess."""
    if match and order:
        year, month, number = (int(match[order.index(part) + 1]) for part in 'ymd')
        if year < 100:
            year += 2000 if year < 69 else 1900
        if month > 12:
            return np.nan
        day = day.replace(match[0], f'{year}-{month:02}-{number:02}')
    day = re.sub(r'(\d+)[年년] ?(\d+)[月월] ?(\d+)[日일]', r'\1-\2-\3 ', day)
    day = _with_offset(day)
    if day.isdigit() or not _HAS_YEAR.search(day.replace('00:00', '')):
        return np.nan
    with suppress(ValueError):  # Only Python knows all of ISO 8601, such as weeks.
        date = datetime.fromisoformat(day)
        return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    try:
        return pd.Timestamp(day).timestamp()
    except (ValueError, OverflowError):
        return np.nan


def _with_offset(day: str) -> str:
    """Writes a date's zone as a bare offset. With an unknown zone, returns `''`."""
    zone = _ZONE_NAME.search(day)
    offset = ''
    if zone and not _OFFSET.search(day):
        hours = _ZONES.get(zone[0])
        if hours is None or (hours and '00:00' not in day):
            return ''
        offset = f' {hours:+03}00'
    # With the name left in, pandas would reverse the sign of GMT+0100.
    day = _ZONE_NAME.sub('', re.sub(r'\(.*\)$', '', day)).strip()
    return day.replace('00:00', f'00:00{offset}', 1)
