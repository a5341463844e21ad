"""Reading a log of events."""

import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from .cells import comparable, map_distinct
from .columns import NAMES, simplify
from .event_times import ORDERS, choose_time, find_order, read_times, warn_of_tied_days
from .extras import read_extras
from .formats import read_table
from .id_columns import (
    ONE_USER,
    advise_fuller_column,
    choose_user_and_item,
    holds_titles,
)
from .messages import ReadError, option
from .namesakes import choose_namesakes, tell_apart
from .row_filters import Conditions, Selection
from .statuses import NO_EVENTS, count_statuses, leave_out
from .table import Table

_ROLES = ('user', 'item', 'time', 'clock')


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
    include: str | Iterable[str] = (),
    kind: str | None = None,
    undated: str | None = None,
    namesakes: str | None = None,
    earlier_columns: Mapping[str, str] | None = None,
    earlier_items: pd.DataFrame | None = None,
    earlier_events: pd.DataFrame | None = None,
    headings: Mapping[str, Sequence[str]] | None = None,
    decode_binary: bool = True,
    categorical: bool = False,
) -> pd.DataFrame:
    """Reads an interaction log of users, items and times from a file.

    Args:
        path: A delimited text, JSON, Parquet or xlsx file, maybe gzipped, or a
            folder of Parquet files.
        user: The column of users. With `''`, all rows belong to one user, `'me'`.
            (default: a usual heading, such as `user_id`)
        item: The column of items. (default: their ids, or else their titles)
        time: The column of times, or `''` to go by row order. (default: the best
            column of dates or timestamps)
        rating: The column of ratings, for `min_rating` and `include`.
            (default: a usual heading)
        time_format: `'s'`, `'ms'`, `'us'`, `'ns'`, `'excel'` or a `strptime`
            pattern. (default: detected)
        date_order: `'dmy'`, `'mdy'` or `'ymd'`, for dates such as 03/04/2021.
            (default: detected, and an error if that is ambiguous)
        order: `'oldest-first'` or `'newest-first'`: how rows of equal time are
            sorted. (default: as the other rows are)
        keep: Keeps only rows with these values, as `{'shelf': ['read']}` or
            `['shelf=read']`. Case is ignored. Rows that are marked as no events,
            such as trailers, wishes and refunds, count only if it names their mark.
            (default: :obj:`None`)
        drop: Drops the rows with these values. (default: :obj:`None`)
        at_least: Keeps only rows that reach these numbers, as `{'plays': 2}`.
            A cell such as 00:45:10 counts in seconds. (default: :obj:`None`)
        min_rating: Keeps only rows with at least this rating. (default: :obj:`None`)
        min_count: Drops users and items until all have this many events (k-core
            filtering). (default: :obj:`1`)
        collapse_repeats: Keeps only the first of a user's consecutive events on
            one item. (default: :obj:`False`)
        names: The headings, for a file that has none. (default: :obj:`None`)
        sep: The separator. (default: detected)
        encoding: The text encoding. (default: detected)
        sheet: The sheet of a workbook. (default: the only one with a table)
        include: Any of `'rating'` and `'kind'`: the further columns to return,
            if the file has them. An unusable one is ignored with a warning.
            With `'seen_only'`, the rows that `min_rating` drops are returned too,
            and marked in that column: a recommender then keeps them off lists.
            (default: :obj:`()`)
        kind: The column of event types, for `include`. (default: a usual heading)
        undated: The time of the rows that have none: a column, or one date for
            all. With `''`, such a row is an error. (default: another column of
            times, unless `time` is given)
        namesakes: The column that tells items of one title apart, where the
            titles are the items. With `''`, they are one item. (default: their
            artist, author, show or year)
        earlier_columns: The `columns` in the report of an earlier export of this
            log. Those that this file has are taken again. (default: :obj:`None`)
        earlier_items: The items of earlier exports, as in `Recommender.items`. They
            keep their ids, whichever namesakes this file has. (default: :obj:`None`)
        earlier_events: The events of earlier exports, as in `Recommender.events`.
            Where several columns could be the item or the time, the one that
            repeats most of them is taken. (default: :obj:`None`)
        headings: For any of `'user'`, `'item'`, `'time'` and `'clock'` (the time of
            day), a list of headings. The first that the file has is taken, however
            full or fine the others are. (default: :obj:`None`)
        decode_binary: Whether Parquet's binary columns are read as text where they
            can be. Otherwise all are in hexadecimal. (default: :obj:`True`)
        categorical: Whether `user` and `item` are categorical columns, which take
            far less memory than strings. Some categories may have no event.
            (default: :obj:`False`)

    Returns:
        The events, oldest first: `user` and `item` as typed and, if the file
        has times, `time` in Unix seconds. On request also `rating`, a float,
        and `kind`, in lower case; either may be missing in a row.
        `attrs['report']` says how the file was understood and how many rows
        each filter dropped.

    Example:
        .. code-block:: python

            events = read_events('loans.csv', drop={'branch': 'staff'})
            print(events.attrs['report']['dropped'])
    """
    if order not in (None, *ORDERS):
        raise ReadError(f'{option("order")} must be one of {ORDERS}')
    headings = headings or {}
    if not all(role in _ROLES and is_list_like(x) for role, x in headings.items()):
        raise ReadError(f'headings takes a list of headings for any of {_ROLES}')
    table = read_table(
        path,
        [user, item, time, *chain(*headings.values())],
        names=names,
        sep=sep,
        encoding=encoding,
        sheet=sheet,
        earlier=earlier_columns,
        decode_binary=decode_binary,
    )
    rows = Selection(table)
    rows.keep_and_drop(keep, drop)
    # A later export may hold nothing but cancellations, which is no error.
    is_later = earlier_columns is not None
    if count := leave_out(rows, NO_EVENTS, 'no event', kind, (user, item), is_later):
        rows.warn(
            f'left out {count:,} row(s) that are marked as no events, as trailers, '
            f'wishes and refunds are; {option("keep")} with the values to use takes '
            'them in'
        )
    is_one_user = user == ''
    if user is None:
        user = table.first_like(map(simplify, headings.get('user', ())), 'user')
    if item is None:
        item = table.first_like(map(simplify, headings.get('item', ())), 'item')
    user, item, other_items = choose_user_and_item(rows, user, item, earlier_events)
    when = choose_time(rows, time, (user, item), time_format, headings, earlier_events)
    table.warn_of_choice('time', when.time, when.others)
    _warn_of_lost_columns(table)

    include = [include] if isinstance(include, str) else [*include]
    rated = None
    if min_rating is not None:
        if (rated := table.find('rating', rating)) is None:
            raise table.missing('rating')
        rows.at_least(table.text(rated), min_rating, as_seen='seen_only' in include)
    rows.apply_minimums(at_least)
    titles = items = table.ids(item)
    users = table.ids(user) if user else pd.Series(ONE_USER, items.index, 'category')
    rows.drop_empty(users)
    rows.drop_empty(items, advise_fuller_column(rows, item, other_items))
    if namesakes := choose_namesakes(table, namesakes, titles, user, when.time):
        items = tell_apart(rows, titles, namesakes, earlier_items)
    ids = {'user': users, 'item': items}
    user_codes, item_codes = (x.cat.codes.to_numpy() for x in ids.values())

    seconds = np.zeros(len(users))
    if when.time:
        seconds, time_format, date_order = read_times(
            rows, when, undated, time_format, date_order
        )
    order = order or find_order(seconds, user_codes)
    step = -1 if order == 'newest-first' else 1
    events = np.flatnonzero(rows.kept)[::step]
    events = events[np.argsort(seconds[events], kind='stable')]

    if collapse_repeats:
        by_user = events[np.argsort(user_codes[events], kind='stable')]
        same = (np.diff(user_codes[by_user]) == 0) & (np.diff(item_codes[by_user]) == 0)
        rows.remove(by_user[1:][same], 'collapse_repeats')
    if min_count > 1:
        _drop_rare(rows, user_codes, item_codes, min_count)
    events = events[rows.kept[events]]

    frame = pd.DataFrame({role: x.array[events] for role, x in ids.items()})
    if when.time:
        frame['time'] = np.floor(seconds[events]).astype(np.int64)
        if order not in ORDERS and not (seconds[events] % 86400).any():
            warn_of_tied_days(table, frame)
    taken = [user, item, when.time, when.clock]
    named = {'rating': rating, 'kind': kind, 'seen_only': ''}
    extras = read_extras(rows, include, named, taken)
    for role, values in extras.items():
        frame[role] = values.to_numpy()[events]
    columns = {
        **{'user': user, 'item': item, 'time': when.time, 'clock': when.clock},
        'undated': when.undated if undated is None else None,
        **{'namesakes': namesakes, 'rating': rated},
        **{role: values.name for role, values in extras.items()},
    }
    if rows.seen_only.any():
        kind = columns.get('kind') or table.earlier_for('kind')
        frame = _with_seen_only(frame, events, rows, ids, seconds, kind, step)
    if not categorical:
        for role in ids:
            frame[role] = frame[role].cat.categories[frame[role].cat.codes]
    title_headings = [*NAMES['title'], *['name'] * is_one_user]
    frame.attrs['report'] = {
        **table.source,
        'columns': {role: name for role, name in columns.items() if name},
        'time_format': time_format if when.time else None,
        'date_order': date_order if when.time else None,
        'order': order,
        'dropped': rows.dropped,
        'latest_row': int(users.index[events[-1]]) if len(events) else None,
        'status_columns': count_statuses(table, taken),
        'has_titles': bool(table.all_like(title_headings)) or holds_titles(titles),
        'has_series': bool(table.all_like(NAMES['series'])),
    }
    return frame


def _warn_of_lost_columns(table: Table) -> None:
    roles = [
        role for role in ('item', 'time', 'clock', 'namesakes') if role in table.earlier
    ]
    if lost := [table.earlier[role] for role in roles if not table.earlier_for(role)]:
        table.warn(
            f'lacks {", ".join(map(repr, lost))} of the earlier export, so an event '
            f'that both have may count twice'
        )


def _drop_rare(
    rows: Selection, users: np.ndarray, items: np.ndarray, min_count: int
) -> None:
    """Drops users and items with few events until none is left to drop (k-core)."""
    while True:
        events = np.flatnonzero(rows.kept)
        user, item = users[events], items[events]
        rare = np.minimum(np.bincount(user)[user], np.bincount(item)[item]) < min_count
        rows.remove(events[rare], f'min_count {min_count}')
        if not rare.any():
            return


def _with_seen_only(
    events: pd.DataFrame,
    places: np.ndarray,
    rows: Selection,
    ids: dict[str, pd.Series],
    seconds: np.ndarray,
    kind: str | None,
    step: int,
) -> pd.DataFrame:
    """Merges the rows that only count as seen into `events`, and marks them.

    `places` are the positions of the events in the file. `step` is 1 if the file
    is oldest first, and -1 if it is newest first.
    """
    seen = np.flatnonzero(rows.seen_only & (ids['user'] != '') & (ids['item'] != ''))
    if len(seen) == 0:
        return events
    added = pd.DataFrame({name: ids[name].iloc[seen] for name in ids})
    # A row whose time cannot be read counts from the start.
    seconds = np.nan_to_num(seconds, nan=np.nan_to_num(pd.Series(seconds).min()))
    if 'time' in events:
        added['time'] = np.floor(seconds[seen]).astype(np.int64)
    if kind:
        added['kind'] = map_distinct(rows.table.text(kind).iloc[seen], comparable)
    parts = [events.assign(seen_only=False), added.assign(seen_only=True)]
    places = np.append(places, seen)
    order = np.lexsort((places * step, seconds[places]))
    return pd.concat(parts).iloc[order].reset_index(drop=True)
