"""Reading the files that a job names, and saying what was made of them."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ..io import read_events, read_items
from ..io.messages import Message, ReadError, RowsWarning
from .file_options import FORMAT, ITEM_COLUMNS, ITEMS, LOG, FileOptions, Options
from .output import say


class Inputs(NamedTuple):
    events: pd.DataFrame
    items: pd.DataFrame | None

    @property
    def columns(self) -> dict[str, str]:
        """The log's heading for each role."""
        return self.events.attrs['report']['columns']


class Earlier(NamedTuple):
    """What the files that a model was made of settle for later ones."""

    columns: dict[str, str] | None = None
    item_columns: dict[str, str] | None = None
    items: pd.DataFrame | None = None
    legacy: bool = False

    def keywords(
        self, columns: dict[str, str] | None, options: Options, *extras: str
    ) -> Options:
        """Of `extras`, those are read that earlier files had or that `options` name."""
        usual = () if self.legacy else columns or extras
        return {
            'include': [x for x in extras if x in usual or options.get(x)],
            'earlier_columns': columns,
            'earlier_items': self.items,
            'legacy': self.legacy,
        }


def read_inputs(log: Path, catalogue: Path | None, options: Options) -> Inputs:
    earlier = Earlier()
    events = read_log(log, options, earlier)
    if catalogue is None:
        return Inputs(events, items_in_log(log, events, options, earlier))
    items = read_catalogue(catalogue, events, options, earlier)
    taken = events['item'].drop_duplicates()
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
    return Inputs(events, items)


def read_log(path: Path, options: Options, earlier: Earlier) -> pd.DataFrame:
    events = read_file(
        read_events,
        path,
        LOG,
        options,
        **earlier.keywords(earlier.columns, options, 'rating', 'kind'),
    )
    report = events.attrs['report']
    say(f'{path.name}: {len(events):,} events in {report["rows"]:,} rows')
    return events


def read_catalogue(
    path: Path, events: pd.DataFrame, options: Options, earlier: Earlier
) -> pd.DataFrame:
    headings = events.attrs['report']['columns']
    more = ITEM_COLUMNS.pick(options) | earlier.keywords(
        earlier.item_columns, options, 'text', 'tags'
    )
    more['include'] += ['work', 'others']
    if 'namesakes' in headings:  # They are to have the ids that the log gave them.
        known = [events[['item']].drop_duplicates(), earlier.items]
        more['earlier_items'] = pd.concat(known)[['item']]
    else:
        more['namesakes'] = ''
    items = read_file(
        read_items, path, ITEMS, options, log_item=headings['item'], **more
    )
    log, own = events.attrs['report'], items.attrs['report']
    is_log = all(log[key] == own[key] for key in ('file', 'rows'))
    if is_log or headings.get('user') in items:  # Its other columns tell of people.
        items = items.drop(columns=own['others'])
        items.attrs['report']['others'] = []
    return items


def items_in_log(
    path: Path, events: pd.DataFrame, options: Options, earlier: Earlier
) -> pd.DataFrame | None:
    """The titles and series that the log has beside its events, if it has any."""
    report, columns = events.attrs['report'], ITEM_COLUMNS.pick(options)
    if not (report['has_titles'] or report['has_series'] or any(columns.values())):
        return None
    if not path.is_file():
        raise ValueError(
            f'{path} is a pipe, and its titles need a second pass: save it'
        )
    shared = {
        key: options[key]
        for key in (*FORMAT, 'keep', 'drop', 'date_order')
        if key in options
    }
    shared |= earlier.keywords(earlier.item_columns, options, 'text', 'tags')
    shared['include'].append('work')
    shared['encoding'] = report.get('encoding', options.get('encoding'))
    shared['namesakes'] = report['columns'].get('namesakes', '')
    with _naming_flags_of(LOG):
        warnings.simplefilter('ignore', RowsWarning)  # They were said of the events.
        items = read_items(path, item=report['columns']['item'], **columns, **shared)
    return items[items['item'].isin(events['item'])].reset_index(drop=True)


def read_file(
    reader: Callable[..., pd.DataFrame],
    path: Path,
    file: FileOptions,
    options: Options,
    **more: Any,
) -> pd.DataFrame:
    """Calls a reader, and says which rows it left out."""
    with _naming_flags_of(file):
        frame = reader(path, **file.pick(options), **more)
    for reason, count in frame.attrs.get('report', {}).get('dropped', {}).items():
        say(f'{path.name}: {count:,} row(s) left out: {reason}')
    return frame


@contextmanager
def _naming_flags_of(file: FileOptions) -> Iterator[None]:
    """Words a reader's errors and warnings with the flags for this very file."""

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        text = message.worded(file.flag) if isinstance(message, Message) else message
        say(f'warning: {text}')

    with warnings.catch_warnings():
        warnings.showwarning = show
        try:
            yield
        except ReadError as error:
            raise ValueError(error.worded(file.flag)) from None
