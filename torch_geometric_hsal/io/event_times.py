"""The times of a log's events: their columns, their values and the order of ties."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._dates import CLOCK
from .cells import ABSENT, as_text
from .columns import NAMES, simplify
from .id_columns import known_rows
from .messages import ReadError, option
from .row_filters import Selection, by_fill
from .table import Table
from .times import Times, looks_like_time, parse_times

_DAY = 86_400
_CLOCKS = ['time', 'starttime', 'timeofday']
_TAKEN = (
    'read|watch(ed)?|view(ed)?|seen|play(ed)?|listen(ed)?|borrow(ed)?|check(ed)?out'
    '|loan(ed)?|order(ed)?|purchased?|bought|finish(ed)?|completed'
)
_ADDED = 'add(ed)?|created?|creation|entry|entered|logged|imported'
_WHEN_TAKEN, _WHEN_ADDED = (
    re.compile(
        # A column called just `order` or `loan` more likely holds a number.
        rf'(?!(order|loan|purchase|checkout|entry)$)(last|first)?(date|time)?(of|last)?({verbs})'
        rf'(at|on|date|time|datetime|timestamp)?(utc)?'
    )
    for verbs in (_TAKEN, _ADDED)
)
_OTHER_DATES = re.compile('due|birth|expir|publi|releas|avail|launch')

ORDERS = ('oldest-first', 'newest-first')


class TimeColumns(NamedTuple):
    """The columns that give the events their times.

    `clock` has the times of day, `undated` a time for rows that lack one, and
    `others` are the columns that `time` was preferred to.
    """

    time: str | None = None
    clock: str | None = None
    undated: str | None = None
    others: tuple[str, ...] = ()


def choose_time(
    rows: Selection,
    name: str | None,
    ids: tuple[str | None, str],
    time_format: str | None,
    headings: Mapping[str, Sequence[str]],
    earlier_events: pd.DataFrame | None,
) -> TimeColumns:
    """Takes the column called `name`, by default the best one.

    `ids` are the columns of users and items. The rest is as in `read_events`.
    """
    table = rows.table
    if name == '':
        return TimeColumns()
    if name is None:
        listed = table.all_like(map(simplify, headings.get('time', ())))
        # A column called `time` may hold durations or times of day, so then it is last.
        listed.sort(
            key=lambda c: (
                simplify(c) == 'time' and not _mostly(table, c, looks_like_time)
            )
        )
        name = next(iter(listed), None)
    clocks = [*map(simplify, headings.get('clock', _CLOCKS))]
    earlier = table.earlier_for('time')
    column = earlier if name is None else table.named(name, 'time')
    if column and column == earlier:
        return TimeColumns(
            column, table.earlier_for('clock'), table.earlier_for('undated')
        )
    if column:
        return TimeColumns(column, _clock_of(table, column, clocks))

    dated = [
        other
        for other in table.cells
        if other not in ids
        and simplify(other) not in (*NAMES['release'], *NAMES['item'])
        and _mostly(table, other, looks_like_time)
    ]
    ranked = _ranked(rows, ids, time_format)
    if len(ranked) > 1 and earlier_events is not None and 'time' in earlier_events:
        best = _best_match(rows, ranked, ids, time_format, earlier_events)
        ranked.sort(key=lambda column: column != best)
    if not ranked:
        if dated:  # Falling back on row order would ignore these times silently.
            raise table.error(
                f'{dated[0]!r} looks like times; name it with {option("time")}, or '
                "give '' there to go by row order"
            )
        return TimeColumns()
    best, *rest = ranked
    table.first_like([simplify(best)], 'time')  # Raises if two columns share it.
    undated = max(rest, key=rows.filled_share, default=None)
    clock = _clock_of(table, best, clocks)
    # A column called `time` without dates holds durations, and goes unmentioned.
    usual = table.all_like(heading for heading in NAMES['time'] if heading != 'time')
    others = [
        *rest,
        *usual,
        *(c for c in dated if not _OTHER_DATES.search(simplify(c))),
    ]
    others = [c for c in dict.fromkeys(others) if c not in (best, clock)]
    return TimeColumns(best, clock, undated, tuple(others))


def _ranked(
    rows: Selection, taken: Collection[str | None], time_format: str | None
) -> list[str]:
    """Returns the columns that could be the time, best first."""
    table = rows.table
    usual = table.all_like(['timestamp', 'datetime', 'time', *NAMES['time']])
    suggestive = [c for c in table.cells if _heading_rank(c) != 1 and c not in taken]
    samples = {c: _sample(rows, c, time_format) for c in [*usual, *suggestive]}
    filled = {column: rows.filled_share(column) for column in samples}
    # `time` may hold durations, and `played` a count.
    dates = [
        c for c in samples if 2 * np.isfinite(samples[c]).any(0).mean() > filled[c]
    ]
    if not dates:
        return table.all_like(NAMES['time'])[:1]

    steps = {column: _resolution(samples[column]) for column in dates}
    best, *rest = sorted(
        dates, key=lambda c: (by_fill(filled[c]), _heading_rank(c), steps[c])
    )
    # Whatever its heading, a column that adds the time to the same days is better.
    for other in rest if steps[best] == _DAY else ():
        near = np.abs(samples[other][:, None] - samples[best] - _DAY / 2) <= _DAY
        if steps[other] < _DAY and near.any((0, 1)).mean() > 0.9:
            return [other, best, *(column for column in rest if column != other)]
    return [best, *rest]


def _best_match(
    rows: Selection,
    columns: list[str],
    ids: tuple[str | None, str],
    time_format: str | None,
    earlier: pd.DataFrame,
) -> str:
    """The column that gives most rows the times of `earlier` events, else the first."""
    dated, known = {}, {}
    for column in columns:
        readings = _sample(rows, column, time_format)
        dated[column] = np.isfinite(readings).any(0)
        events = earlier
        if _clock_of(rows.table, column, _CLOCKS):  # The sample has only the days.
            events = earlier.assign(time=earlier['time'] // _DAY * _DAY)
        known[column] = np.any([known_rows(rows, events, *ids, x) for x in readings], 0)
    best = columns[0]
    for other in columns[1:]:
        # Only rows that have both count: the others took whichever time they had.
        both = dated[best] & dated[other]
        if known[other][both].sum() > known[best][both].sum():
            best = other
    return best


def _heading_rank(column: str) -> int:
    """Ranks a heading: 0 for `Date Read`, 2 for `Date Added`, and otherwise 1."""
    heading = simplify(column)
    return (
        0
        if _WHEN_TAKEN.fullmatch(heading)
        else 1 + bool(_WHEN_ADDED.fullmatch(heading))
    )


def _sample(rows: Selection, column: str, time_format: str | None) -> np.ndarray:
    """The sampled rows' times, read with the day first and with the month first."""
    values = rows.sample(column)
    try:
        times = [
            parse_times(rows.table, values, time_format, o) for o in ('dmy', 'mdy')
        ]
    except ReadError:  # If this column is chosen, `read_times` reports the error.
        return np.where(values != '', 1e9, np.nan)[None]
    seconds = np.array([reading.seconds for reading in times])
    if times[0].format == 's' and not time_format:  # Small numbers are counters.
        seconds[seconds < 1e8] = np.nan
    return seconds


def _resolution(seconds: np.ndarray) -> int:
    """The coarsest of a day, a minute and a second that all times are multiples of."""
    seconds = seconds[np.isfinite(seconds)]
    return next((step for step in (_DAY, 60) if not (seconds % step).any()), 1)


def _clock_of(table: Table, days: str, headings: list[str]) -> str | None:
    """The column with the times of day, if the column `days` has dates without any."""
    if not _mostly(table, days, looks_like_time) or _mostly(
        table, days, lambda value: CLOCK.search(value.removesuffix(' 00:00:00'))
    ):
        return None
    columns = table.all_like(headings)
    return next((c for c in columns if _mostly(table, c, CLOCK.fullmatch)), None)


def _mostly(table: Table, column: str, test: Callable[[str], object]) -> bool:
    """Tells whether most of a column's first values pass `test`."""
    values = [v for v in map(as_text, table.cells[column].iloc[:200]) if v]
    return 2 * sum(bool(test(v)) for v in values) > len(values)


def read_times(
    rows: Selection,
    columns: TimeColumns,
    undated: str | None,
    time_format: str | None,
    date_order: str | None,
) -> Times:
    """Reads the times. The options are those of `read_events`."""
    table = rows.table
    values = _values(table, str(columns.time), columns.clock)
    times = parse_times(table, values, time_format, date_order)
    unread = np.isnan(times.seconds) & rows.kept
    gaps = unread.copy()
    gaps[unread] = [as_text(value).casefold() in ABSENT for value in values[unread]]
    leave = f', or leave such rows out with {option("drop")}'
    problem = f'is not a time; give its pattern with {option("time_format")}'
    table.refuse(values, unread & ~gaps, problem + leave)

    fallback = columns.undated if undated is None else undated
    order = date_order or times.date_order
    if fallback and (aside := np.isnan(times.seconds) & rows.seen_only).any():
        with suppress(ReadError):  # These rows are no events, so not fatal.
            times.seconds[aside] = _fallback_times(table, fallback, time_format, order)[
                aside
            ]
    if gaps.any() and fallback:
        times.seconds[gaps] = _fallback_times(table, fallback, time_format, order)[gaps]
    table.refuse(
        values,
        np.isnan(times.seconds) & gaps,
        'is not a time; to keep such rows as seen, give them a date or another column '
        f'with {option("undated")}{leave}',
    )
    if gaps.any() and undated is None:
        rows.warn(
            f'{gaps.sum():,} row(s) without a {columns.time!r} take their '
            f'{fallback!r}, first row {values.index[gaps.argmax()]}; give them '
            f'another time with {option("undated")}{leave}'
        )
    return times


def _values(table: Table, column: str, clock: str | None = None) -> pd.Series:
    values = table.cells[column]
    if clock is not None:
        days = table.text(column).str.removesuffix(' 00:00:00')
        stamps = (days + ' ' + table.text(clock)).str.strip()
        return stamps.where(days != '', '').rename(column)
    if table.source['format'] == 'csv':  # Faster than `text` on distinct times.
        texts = [*map(str.strip, values.tolist())]
        return pd.Series(texts, values.index, object, column)
    return values if values.dtype.kind in 'Miuf' else table.text(column)


def _fallback_times(
    table: Table, name: str, time_format: str | None, date_order: str | None
) -> np.ndarray:
    """The times of the column called `name`, or else `name` as every row's date."""
    if not table.all_like([simplify(name)]):
        date = pd.Series([name], dtype=object, name='undated')
        (seconds,) = parse_times(table, date, None, date_order).seconds
        if not np.isnan(seconds):
            return np.full(len(table.cells), seconds)
    values = _values(table, table.named(name, 'undated'))
    return parse_times(table, values, time_format, date_order).seconds


def find_order(seconds: np.ndarray, users: np.ndarray) -> str:
    """Tells whether rows are sorted by time, in the whole file or user by user."""
    if (is_unknown := np.isnan(seconds)).any():
        seconds, users = seconds[~is_unknown], users[~is_unknown]
    all_steps = _signs(seconds)
    if all_steps.any() and all_steps.min() >= 0:  # Most logs need no sorting by user.
        return 'oldest-first'
    by_user = np.argsort(users, kind='stable')
    own_steps = _signs(seconds[by_user])[_signs(users[by_user]) == 0]
    grouped = (_signs(users) == 0).sum() == len(own_steps)
    for steps in (own_steps, all_steps) if grouped else (all_steps, own_steps):
        # A few steps go the other way where exports were joined.
        up, down = (steps > 0).sum(), (steps < 0).sum()
        if max(up, down) > 3 * min(up, down):
            return 'newest-first' if down > up else 'oldest-first'
    return 'unsorted' if up else 'row order'


def _signs(values: np.ndarray) -> np.ndarray:
    """The sign of each step to the next value, in a byte."""
    return (values[1:] > values[:-1]).astype(np.int8) - (values[1:] < values[:-1])


def warn_of_tied_days(table: Table, events: pd.DataFrame) -> None:
    tied = events.drop_duplicates().duplicated(['user', 'time']).sum()
    if tied:
        table.warn(
            f'{tied:,} event(s) share their user and day with another, and the dates '
            'do not show which way the rows run; they are taken as oldest first, '
            f'unless {option("order")} says newest-first'
        )
