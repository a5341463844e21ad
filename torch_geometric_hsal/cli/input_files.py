"""Reading the files that a job names, and saying what was made of them."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import pandas as pd

from ..io import read_events, read_items
from ..io.messages import Message, ReadError, RowsWarning
from .file_options import FORMAT, ITEM_COLUMNS, ITEMS, LOG, FileOptions, Options
from .output import say


class Inputs(NamedTuple):
    """A job's tables. `rows` are the events and the rows that only count as seen."""

    events: pd.DataFrame
    items: pd.DataFrame | None
    rows: pd.DataFrame

    @property
    def columns(self) -> dict[str, str]:
        """The log's heading for each role."""
        return self.events.attrs['report']['columns']


class Earlier(NamedTuple):
    """How a model's earlier files were read, so that later ones are read alike."""

    columns: dict[str, str] | None = None
    item_columns: dict[str, str] | None = None
    items: pd.DataFrame | None = None
    events: pd.DataFrame | None = None
    reader_options: Mapping[str, Options] = MappingProxyType({})

    def event_keywords(self, options: Options) -> Options:
        """Keywords for `read_events`, apart from those that `options` has."""
        extras = _extras(self.columns, options, 'rating', 'kind')
        return self.reader_options.get('events', {}) | {
            'include': [*extras, 'seen_only'],
            'earlier_columns': self.columns or {},
            'earlier_items': self.items,
            'earlier_events': self.events,
        }

    def item_keywords(self, log_columns: dict[str, str], options: Options) -> Options:
        """Keywords for `read_items`, with the columns that `options` names."""
        # `read_items` recognises a log by its column of users.
        user = {'user': log_columns['user']} if 'user' in log_columns else {}
        return {
            **self.reader_options.get('items', {}),
            **ITEM_COLUMNS.pick(options),
            'include': [*_extras(self.item_columns, options, 'text', 'tags'), 'work'],
            'earlier_columns': user | (self.item_columns or {}),
            'earlier_items': self.items,
        }


def _extras(earlier: dict[str, str] | None, options: Options, *roles: str) -> list[str]:
    """The optional columns to read: all at first, and later those read or named."""
    return [x for x in roles if not earlier or x in earlier or options.get(x)]


def read_inputs(
    log: Path, catalogue: Path | None, options: Options, categorical: bool = False
) -> Inputs:
    earlier = Earlier()
    rows = read_log(log, options, earlier, categorical)
    if (events := only_events(rows)).empty:
        why = '--min-rating drops the last' if len(rows) else 'none is an event'
        raise ValueError(f'{log.name}: no rows are left; {why}')
    if catalogue is None:
        return Inputs(events, items_in_log(log, events, options, earlier), rows)
    items = read_catalogue(catalogue, events, options, earlier)
    taken = events['item'].drop_duplicates().astype(str)
    unlisted = taken[~taken.isin(items['item'])]
    if len(unlisted) == len(taken):
        raise ValueError(
            f'no item of {log.name} is in {catalogue.name}: one has {taken.iloc[0]!r}, '
            f'the other {items["item"].iloc[0]!r}; name the columns that match with '
            f'--item and {ITEMS.flag("item")}'
        )
    if len(unlisted):
        warnings.warn(
            f'{len(unlisted):,} of the {len(taken):,} items of {log.name}, such as '
            f'{unlisted.iloc[0]!r}, are not in {catalogue.name} and count as '
            f'standalone',
            stacklevel=2,
        )
    return Inputs(events, items, rows)


def read_log(
    path: Path, options: Options, earlier: Earlier, categorical: bool = False
) -> pd.DataFrame:
    """Reads the events, and the rows that only count as seen."""
    more = earlier.event_keywords(options)
    rows = read_file(read_events, path, LOG, options, categorical=categorical, **more)
    num_seen = int(_is_seen_only(rows).sum())
    num_rows = rows.attrs['report']['rows']
    say(f'{path.name}: {len(rows) - num_seen:,} events in {num_rows:,} rows')
    if num_seen:
        say(f'{path.name}: {num_seen:,} row(s) below --min-rating count as seen')
    return rows


def only_events(rows: pd.DataFrame) -> pd.DataFrame:
    if 'seen_only' not in rows:
        return rows
    return rows[~rows['seen_only']].drop(columns='seen_only').reset_index(drop=True)


def _is_seen_only(rows: pd.DataFrame) -> pd.Series:
    return rows.get('seen_only', pd.Series(False, rows.index))


def read_catalogue(
    path: Path, events: pd.DataFrame | None, options: Options, earlier: Earlier
) -> pd.DataFrame:
    """Reads the `--items` file, with the ids of `events` or of the earlier logs."""
    log = {} if events is None else events.attrs['report']
    headings = log.get('columns', earlier.columns or {})
    more = earlier.item_keywords(headings, options)
    more['include'].append('others')
    # The catalogue must use the ids that the log has.
    if tables := [x for x in (events, earlier.items) if x is not None]:
        known = [x[['item']].drop_duplicates().astype(object) for x in tables]
        more['earlier_items'] = pd.concat(known).drop_duplicates()
    more['namesakes'] = None if 'namesakes' in headings else ''
    items = read_file(
        read_items, path, ITEMS, options, log_item=headings.get('item'), **more
    )
    own = items.attrs['report']
    if all(log.get(key) == own[key] for key in ('file', 'rows')):
        # The file is the log itself, so its further columns may be personal data.
        items = items.drop(columns=own['others'])
        items.attrs['report']['others'] = []
    return items


def items_in_log(
    path: Path, events: pd.DataFrame, options: Options, earlier: Earlier
) -> pd.DataFrame | None:
    """The titles and series that the log has beside its events, if it has any."""
    report, columns = events.attrs['report'], ITEM_COLUMNS.pick(options)
    is_described = report['has_titles'] or report['has_series'] or any(columns.values())
    if events.empty or not is_described:
        return None
    if not (path.is_file() or path.is_dir()):
        raise ValueError(
            f'{path} is a pipe, and its titles need a second pass: save it'
        )
    shared = {
        key: options[key]
        for key in (*FORMAT, 'keep', 'drop', 'date_order')
        if key in options
    }
    shared |= earlier.item_keywords(report['columns'], options)
    shared['encoding'] = report.get('encoding', options.get('encoding'))
    shared['namesakes'] = report['columns'].get('namesakes', '')
    with _naming_flags_of(LOG):
        warnings.simplefilter('ignore', RowsWarning)  # `read_events` gave them.
        items = read_items(path, item=report['columns']['item'], **shared)
    for role, heading in items.attrs['report']['columns'].items():
        if role in ('text', 'tags') and role not in columns and not earlier.columns:
            say(f"{path.name}: took {heading!r} as the items' {role} (see --{role})")
    return items[items['item'].isin(events['item'].unique())].reset_index(drop=True)


def qualifiers_in_log(
    path: Path, events: pd.DataFrame, options: Options, earlier: Earlier
) -> pd.DataFrame | None:
    """The `namesake` of each `item`, by which a later export can tell a new namesake.

    A separate file of items cannot stand in, as it may spell an author another way.
    """
    is_pipe = not (path.is_file() or path.is_dir())
    if 'namesakes' not in events.attrs['report']['columns'] or is_pipe:
        return None
    options = options | dict.fromkeys(ITEM_COLUMNS.keywords, '')
    items = items_in_log(path, events, options, earlier._replace(item_columns=None))
    if items is None or 'namesake' not in items:
        return None
    return items[['item', 'namesake']].dropna()


def read_file(
    reader: Callable[..., pd.DataFrame],
    path: Path,
    file: FileOptions,
    options: Options,
    **more: Any,
) -> pd.DataFrame:
    """Calls a reader, and says which rows it left out. `options` override `more`."""
    with _naming_flags_of(file):
        frame = reader(path, **more | file.pick(options))
    for reason, count in frame.attrs.get('report', {}).get('dropped', {}).items():
        say(f'{path.name}: {count:,} row(s) left out: {reason}')
    return frame


@contextmanager
def _naming_flags_of(file: FileOptions) -> Iterator[None]:
    """Makes a reader's errors and warnings name this file's command-line flags."""

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        text = message.worded(file.flag) if isinstance(message, Message) else message
        say(f'warning: {text}')

    with warnings.catch_warnings():
        warnings.showwarning = show
        try:
            yield
        except ReadError as error:
            raise type(error)(error.worded(file.flag)) from None
