"""Giving each kept row of a log its time."""

from contextlib import suppress

import numpy as np
import pandas as pd

from .columns import simplify
from .filters import Selection
from .messages import Option, Part, ReadError
from .table import ABSENT, Table, as_text
from .time_columns import TimeColumns
from .times import Times, parse_times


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
    leave: list[Part] = [', or leave such rows out with ', Option('drop')]
    problem: list[Part] = [
        'is not a time; give its pattern with ',
        Option('time_format'),
    ]
    table.refuse(values, unread & ~gaps, *problem, *leave)

    stand_in = columns.undated if undated is None else undated
    order = date_order or times.date_order
    if stand_in and (aside := np.isnan(times.seconds) & rows.aside).any():
        with suppress(ReadError):  # Rows that were dropped must not stop the others.
            times.seconds[aside] = _stand_in(table, stand_in, time_format, order)[aside]
    if gaps.any() and stand_in:
        times.seconds[gaps] = _stand_in(table, stand_in, time_format, order)[gaps]
    table.refuse(
        values,
        np.isnan(times.seconds) & gaps,
        'is not a time; to keep such rows as seen, give them a date or another '
        'column with ',
        Option('undated'),
        *leave,
    )
    if gaps.any() and undated is None:
        rows.warn(
            f'{gaps.sum():,} row(s) without a {columns.time!r} take their '
            f'{stand_in!r}, first row {values.index[gaps.argmax()]}; give them '
            f'another time with ',
            Option('undated'),
            *leave,
        )
    return times


def _values(table: Table, column: str, clock: str | None = None) -> pd.Series:
    values = table.cells[column]
    if clock is not None:
        days = table.text(column).str.removesuffix(' 00:00:00')
        stamps = (days + ' ' + table.text(clock)).str.strip()
        return stamps.where(days != '', '').rename(column)
    if table.source['format'] == 'csv':  # quicker where few values repeat
        texts = [*map(str.strip, values.tolist())]
        return pd.Series(texts, values.index, object, column)
    return values if values.dtype.kind in 'Miuf' else table.text(column)


def _stand_in(
    table: Table, name: str, time_format: str | None, date_order: str | None
) -> np.ndarray:
    """The times of the column called `name`, or else `name` as every row's date."""
    if not table.all_usual([simplify(name)]):
        date = pd.Series([name], dtype=object, name='undated')
        (seconds,) = parse_times(table, date, None, date_order).seconds
        if not np.isnan(seconds):
            return np.full(len(table.cells), seconds)
    values = _values(table, table.named(name, 'undated'))
    return parse_times(table, values, time_format, date_order).seconds
