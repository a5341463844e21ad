"""Choosing the columns that say when a log's events took place."""

import re
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from torch_geometric_hsal._dates import CLOCK
from torch_geometric_hsal.io.columns import NAMES, simplify
from torch_geometric_hsal.io.filters import Selection
from torch_geometric_hsal.io.messages import Option, ReadError
from torch_geometric_hsal.io.table import Table, as_text
from torch_geometric_hsal.io.times import looks_like_time, parse_times

_DAY = 86_400
_TAKEN = (
    'read|watch(ed)?|view(ed)?|seen|play(ed)?|listen(ed)?|borrow(ed)?|check(ed)?out'
    '|loan(ed)?|order(ed)?|purchased?|bought|finish(ed)?|completed'
)
_ADDED = 'add(ed)?|created?|creation|entry|entered|logged|imported'
_WHEN_TAKEN, _WHEN_ADDED = (
    re.compile(
        rf'(last|first)?(date|time)?(of|last)?({verbs})'
        rf'(at|on|date|time|datetime|timestamp)?(utc)?'
    )
    for verbs in (_TAKEN, _ADDED)
)
_NO_EVENT = re.compile('due|birth|expir|publi|releas|avail|launch')


class TimeColumns(NamedTuple):
    """The column of times, with those that complete it and those it was chosen over.

    `clock` has the times of day, and `undated` a time for rows that lack one.
    """

    time: str | None = None
    clock: str | None = None
    undated: str | None = None
    others: tuple[str, ...] = ()


def choose_time(
    rows: Selection, name: str | None, taken: Collection[str | None]
) -> TimeColumns:
    """Takes the column called `name`, by default the best one that is not `taken`."""
    table = rows.table
    if name == '':
        return TimeColumns()
    earlier = table.as_before('time')
    column = earlier if name is None else table.named(name, 'time')
    if column and column == earlier:
        return TimeColumns(column, table.as_before('clock'), table.as_before('undated'))
    if column:
        return _with_clock(table, TimeColumns(column))

    dated = [
        other
        for other in table.cells
        if other not in taken
        and simplify(other) not in (*NAMES['release'], *NAMES['item'])
        and _mostly(table, other, looks_like_time)
    ]
    ranked = _by_heading(table, dated) if table.legacy else _ranked(rows, taken)
    if not ranked:
        if dated:  # Row order would be a silent mistake if times are merely misnamed.
            raise table.error(
                f'{dated[0]!r} looks like times; name it with ',
                Option('time'),
                ", or give '' there to go by row order",
            )
        return TimeColumns()
    best, *rest = ranked
    table.usual([simplify(best)], 'time')  # Two columns may share the heading.
    others = [c for c in dated if c != best and not _NO_EVENT.search(simplify(c))]
    others = [*dict.fromkeys([*rest, *others])]
    undated = max(rest, key=rows.filled_share, default=None)
    return _with_clock(table, TimeColumns(best, None, undated, tuple(others)))


def _by_heading(table: Table, dated: list[str]) -> list[str]:
    is_time_dated = 'time' in map(simplify, dated)
    return table.all_usual(['timestamp', 'time'] if is_time_dated else NAMES['time'])[
        :1
    ]


def _ranked(rows: Selection, taken: Collection[str | None]) -> list[str]:
    """Returns the columns that could be the time, best first."""
    table = rows.table
    usual = table.all_usual(['timestamp', 'datetime', 'time', *NAMES['time']])
    telling = [c for c in table.cells if _meaning(c) != 1 and c not in taken]
    samples = {column: _sample(rows, column) for column in [*usual, *telling]}
    # `time` may hold durations, and `played` a count.
    dates = [
        column for column, seconds in samples.items() if np.isfinite(seconds).any()
    ]
    if not dates:
        return table.all_usual(NAMES['time'])[:1]

    def merit(column: str) -> tuple[float, int, int]:
        return -min(rows.filled_share(column), 0.501), _meaning(column), steps[column]

    steps = {column: _step(samples[column][0]) for column in dates}
    best, *rest = sorted(dates, key=merit)
    # Whatever its heading, a column that adds the time to the same days is better.
    for other in rest if steps[best] == _DAY else ():
        near = np.abs(samples[other][:, None] - samples[best] - _DAY / 2) <= _DAY
        if steps[other] < _DAY and near.any((0, 1)).mean() > 0.9:
            return [other, best, *(column for column in rest if column != other)]
    empty = [c for c in usual if c not in dates and not rows.filled_share(c)]
    return [best, *rest, *empty]


def _meaning(column: str) -> int:
    """0 for when an item was taken, 2 for when its row was added, and otherwise 1."""
    heading = simplify(column)
    return (
        0
        if _WHEN_TAKEN.fullmatch(heading)
        else 1 + bool(_WHEN_ADDED.fullmatch(heading))
    )


def _sample(rows: Selection, column: str) -> np.ndarray:
    """Some rows' dates in seconds, read with the day first and with the month first."""
    values = rows.sample(column)
    try:
        times = [parse_times(rows.table, values, None, o) for o in ('dmy', 'mdy')]
    except ReadError:  # The column is refused for this once it is taken.
        return np.where(values != '', 1e9, np.nan)[None]
    seconds = np.array([reading.seconds for reading in times])
    if times[0].format == 's':  # Small numbers are counters.
        seconds[seconds < 1e8] = np.nan
    return seconds


def _step(seconds: np.ndarray) -> int:
    """The coarsest of a day, a minute and a second that all times are multiples of."""
    seconds = seconds[np.isfinite(seconds)]
    return next((step for step in (_DAY, 60) if not (seconds % step).any()), 1)


def _with_clock(table: Table, columns: TimeColumns) -> TimeColumns:
    """Adds the column of clock times, if these stand apart from their days."""
    days = str(columns.time)
    if not _mostly(table, days, looks_like_time) or _mostly(
        table, days, lambda value: CLOCK.search(value.removesuffix(' 00:00:00'))
    ):
        return columns
    headings = ['time'] if table.legacy else ['time', 'starttime', 'timeofday']
    clocks = [
        c for c in table.all_usual(headings) if _mostly(table, c, CLOCK.fullmatch)
    ]
    return columns._replace(clock=clocks[0]) if clocks else columns


def _mostly(table: Table, column: str, test: Callable[[str], object]) -> bool:
    values = [v for v in map(as_text, table.cells[column].iloc[:200]) if v]
    return 2 * sum(bool(test(v)) for v in values) > len(values)
