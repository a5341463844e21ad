"""Reading a log of events."""

import os
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from torch_geometric_hsal._dates import CLOCK
from torch_geometric_hsal.io.columns import NAMES, WORKS, simplify
from torch_geometric_hsal.io.filters import Conditions, Selection
from torch_geometric_hsal.io.formats import read_table
from torch_geometric_hsal.io.messages import Option, ReadError, warn
from torch_geometric_hsal.io.table import Table, as_text
from torch_geometric_hsal.io.times import Times, looks_like_time, parse_times

_ORDERS = ('oldest-first', 'newest-first')
_MAX_STATUSES = 12


def read_events(
    path: str | os.PathLike[str],
    *,
    user: str | None = None,
    item: str | None = None,
    time: str | None = None,
    rating: str | None = None,
    time_format: str | None = None,
    date_order: str | None = None,
    order: str | None = None,
    keep: Conditions = None,
    drop: Conditions = None,
    at_least: Conditions = None,
    min_rating: float | None = None,
    min_count: int = 1,
    collapse_repeats: bool = False,
    names: str | Sequence[str] | None = None,
    sep: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Reads who took what, and when, from a file.

    Args:
        path: A delimited text, JSON Lines, Parquet or xlsx file, maybe gzipped.
        user: The column of users. Usual names are found without it. With `''`,
            all rows belong to one user, `'me'`.
        item: The column of items: by default their ids, or else their titles.
        time: The column of times, or `''` to go by row order.
        rating: The column that `min_rating` reads.
        time_format: `'s'`, `'ms'`, `'us'`, `'ns'`, `'excel'` or a `strptime`
            pattern. By default the values decide.
        date_order: `'dmy'`, `'mdy'` or `'ymd'`, for dates such as 03/04/2021.
        order: `'oldest-first'` or `'newest-first'`: how rows of equal time
            run. By default, the way that the other rows do.
        keep: Keeps only rows with these values, as `{'shelf': ['read']}` or
            `['shelf=read']`. Case is ignored.
        drop: Drops the rows with these values.
        at_least: Keeps only rows that reach these numbers, as `{'plays': 2}`.
            A cell such as 00:45:10 counts in seconds.
        min_rating: Keeps only rows with at least this rating.
        min_count: Drops users and items until all have this many events.
        collapse_repeats: Keeps the first of a user's consecutive events on
            one item.
        names: The headings, for a file that has none.
        sep: The separator, if it is not detected.
        encoding: The text encoding, if it is not detected.
        sheet: The sheet of a workbook that holds several tables.

    Returns:
        The events, oldest first: `user` and `item` as typed and, if the file
        has times, `time` in Unix seconds. `attrs['report']` says how the file
        was understood and how many rows each filter dropped.

    Example:
        .. code-block:: python

            events = read_events('loans.csv', drop={'shelf': 'to-read'})
            print(events.attrs['report']['dropped'])
    """
    if order not in (None, *_ORDERS):
        raise ReadError(Option('order'), f' must be one of {_ORDERS}')
    table = read_table(
        path, [user, item, time], names=names, sep=sep, encoding=encoding, sheet=sheet
    )
    is_one_user = user == ''
    user = table.find('user', user)
    item = table.find('item', item) or table.usual(NAMES['title'], 'item')
    if user is None and not is_one_user:
        raise table.missing('user')
    if item is None:
        raise table.missing('item')
    if user == item:
        raise table.error(f'{user!r} cannot hold both the users and the items')
    time, clock = _find_time(table, time, taken=(user, item))

    rows = Selection(table)
    rows.match(keep, drop)
    if min_rating is not None:
        if (rating := table.find('rating', rating)) is None:
            raise table.missing('rating')
        rows.at_least(rating, min_rating)
    rows.reach(at_least)
    items = table.ids(item)
    users = table.ids(user) if user else pd.Series('me', items.index, 'category')
    rows.require(users)
    rows.require(items)
    user_codes, item_codes = (
        users.cat.codes.to_numpy(int),
        items.cat.codes.to_numpy(int),
    )

    seconds = np.zeros(len(users))
    if time is not None:
        seconds, time_format, date_order = _read_times(
            rows, time, clock, time_format, date_order
        )
    order = order or _find_order(seconds, user_codes)
    events = np.flatnonzero(rows.kept)[:: -1 if order == 'newest-first' else 1]
    events = events[np.argsort(seconds[events], kind='stable')]

    if collapse_repeats:
        by_user = events[np.argsort(user_codes[events], kind='stable')]
        same = (np.diff(user_codes[by_user]) == 0) & (np.diff(item_codes[by_user]) == 0)
        rows.remove(by_user[1:][same], 'collapse_repeats')
    if min_count > 1:
        _drop_rare(rows, user_codes, item_codes, min_count)
    events = events[rows.kept[events]]

    frame = pd.DataFrame(
        {
            'user': users.cat.categories[user_codes[events]],
            'item': items.cat.categories[item_codes[events]],
        }
    )
    if time is not None:
        frame['time'] = np.floor(seconds[events]).astype(np.int64)
        if order not in _ORDERS and not (seconds[events] % 86400).any():
            _warn_of_tied_days(table, frame)
    columns = {'user': user, 'item': item, 'time': time, 'clock': clock}
    simple = {simplify(column) for column in table.cells}
    frame.attrs['report'] = {
        **table.source,
        'columns': {role: name for role, name in columns.items() if name},
        'time_format': time_format if time else None,
        'date_order': date_order if time else None,
        'order': order,
        'dropped': rows.dropped,
        'status_columns': _count_statuses(table, [*columns.values()]),
        'has_titles': not simple.isdisjoint(NAMES['title']) or holds_titles(items),
        'has_series': not simple.isdisjoint(NAMES['series']),
    }
    return frame


def holds_titles(items: pd.Series) -> bool:
    """Tells whether a column such as `book` holds titles rather than ids."""
    spaced = items.iloc[:1000].str.contains(' ')
    return simplify(str(items.name)) in WORKS and bool(spaced.mean() > 0.25)


def _find_time(
    table: Table, name: str | None, taken: tuple[str | None, str]
) -> tuple[str | None, str | None]:
    """Returns the column of times, and that of clock times if they stand apart."""
    if name == '':
        return None, None

    def mostly(column: str, test: Callable[[str], object]) -> bool:
        values = [v for v in map(as_text, table.cells[column].iloc[:200]) if v]
        return 2 * sum(bool(test(v)) for v in values) > len(values)

    # A column called `time` may hold whole times, times of day or durations.
    plain = next((c for c in table.cells if simplify(c) == 'time'), None)
    clock = plain if plain and mostly(plain, CLOCK.fullmatch) else None
    if name is not None:
        column: str | None = table.named(name, 'time')
    elif plain and mostly(plain, looks_like_time):
        column = table.usual(['timestamp', 'time'], 'time')
    else:
        column = table.usual(NAMES['time'], 'time')
    if column is None:
        # Row order would be a silent mistake if the times are merely misnamed.
        for other in table.cells:
            if (
                other not in taken
                and simplify(other) not in (*NAMES['release'], *NAMES['item'])
                and mostly(other, looks_like_time)
            ):
                raise table.error(
                    f'{other!r} looks like times; name it with ',
                    Option('time'),
                    ", or give '' there to go by row order",
                )
        return None, None
    has_clock = mostly(column, lambda v: CLOCK.search(v.removesuffix(' 00:00:00')))
    return column, clock if mostly(column, looks_like_time) and not has_clock else None


def _read_times(
    rows: Selection,
    column: str,
    clock: str | None,
    time_format: str | None,
    date_order: str | None,
) -> Times:
    table = rows.table
    values = table.cells[column]
    if clock is not None:
        days = table.text(column).str.removesuffix(' 00:00:00')
        values = (days + ' ' + table.text(clock)).str.strip().rename(column)
    elif table.source['format'] == 'csv':  # quicker where few values repeat
        values = pd.Series(
            [*map(str.strip, values.tolist())], values.index, object, column
        )
    elif not pd.api.types.is_datetime64_any_dtype(values):
        values = table.text(column)
    times = parse_times(table, values, time_format, date_order)
    unread = np.isnan(times.seconds) & rows.kept
    if unread.any():
        fix = 'give its pattern with ', Option('time_format')
        if not as_text(values[unread].iloc[0]):
            fix = 'name another column with ', Option('time')
        leave = ', or leave such rows out with ', Option('drop')
        raise table.error_at(values, unread, 'is not a time; ', *fix, *leave)
    return times


def _find_order(seconds: np.ndarray, users: np.ndarray) -> str:
    """Tells which way the rows run, in the whole file or user by user."""
    rows = np.flatnonzero(~np.isnan(seconds))
    by_user = rows[np.argsort(users[rows], kind='stable')]
    own_steps = np.diff(seconds[by_user])[np.diff(users[by_user]) == 0]
    all_steps = np.diff(seconds[rows])
    grouped = (np.diff(users[rows]) == 0).sum() == len(own_steps)
    for steps in (own_steps, all_steps) if grouped else (all_steps, own_steps):
        # A few steps go the other way where exports were joined.
        up, down = (steps > 0).sum(), (steps < 0).sum()
        if max(up, down) > 3 * min(up, down):
            return 'newest-first' if down > up else 'oldest-first'
    return 'unsorted' if up else 'row order'


def _warn_of_tied_days(table: Table, events: pd.DataFrame) -> None:
    tied = events.drop_duplicates().duplicated(['user', 'time']).sum()
    if tied:
        warn(
            table.name,
            f'{tied:,} event(s) share their user and day with another, '
            f'and the dates do not show which way the rows run; they are taken as '
            f'oldest first, unless ',
            Option('order'),
            ' says newest-first',
        )


def _drop_rare(
    rows: Selection, users: np.ndarray, items: np.ndarray, min_count: int
) -> None:
    while True:
        events = np.flatnonzero(rows.kept)
        user, item = users[events], items[events]
        rare = np.minimum(np.bincount(user)[user], np.bincount(item)[item]) < min_count
        rows.remove(events[rare], f'min_count {min_count}')
        if not rare.any():
            return


def _count_statuses(table: Table, used: list[str | None]) -> dict[str, dict[str, int]]:
    """Counts the values of the columns that have few, as a status does."""
    about_items = {*NAMES['title'], *NAMES['series'], *NAMES['group']}
    statuses = {}
    for column in table.cells:
        if column in used or simplify(column) in about_items:
            continue
        if len(set(map(as_text, table.cells[column].iloc[:1000]))) > _MAX_STATUSES:
            continue
        counts = table.text(column).value_counts()
        if 1 < len(counts) <= _MAX_STATUSES and len(counts) < len(table.cells):
            statuses[column] = {value[:60]: int(n) for value, n in counts.items()}
    return statuses
