"""Reading the files that a job names, and saying what was made of them."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ..io import read_events, read_items
from .file_options import FORMAT, ITEM_COLUMNS, ITEMS, LOG, FileOptions, Options
from .output import OPTION, say


class Inputs(NamedTuple):
    events: pd.DataFrame
    items: pd.DataFrame | None

    @property
    def columns(self) -> dict[str, str]:
        """The log's heading for each role."""
        return self.events.attrs['report']['columns']


def read_inputs(log: Path, catalogue: Path | None, options: Options) -> Inputs:
    events = read_log(log, options)
    if catalogue is None:
        return Inputs(events, items_in_log(log, events, options))
    items = read_catalogue(catalogue, events, options)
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


def read_log(path: Path, options: Options) -> pd.DataFrame:
    events = read_file(read_events, path, LOG, options)
    report = events.attrs['report']
    say(f'{path.name}: {len(events):,} events in {report["rows"]:,} rows')
    return events


def read_catalogue(path: Path, events: pd.DataFrame, options: Options) -> pd.DataFrame:
    heading = events.attrs['report']['columns']['item']
    columns = ITEM_COLUMNS.pick(options)
    return read_file(read_items, path, ITEMS, options, log_item=heading, **columns)


def items_in_log(
    path: Path, events: pd.DataFrame, options: Options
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
    with warnings.catch_warnings():
        # These were said of the same rows as events.
        warnings.filterwarnings('ignore', '.*(left out|finds none of)')
        items = read_items(path, item=report['columns']['item'], **columns, **shared)
    return items[items['item'].isin(events['item'])].reset_index(drop=True)


def read_file(
    reader: Callable[..., pd.DataFrame],
    path: Path,
    file: FileOptions,
    options: Options,
    **more: Any,
) -> pd.DataFrame:
    """Calls a reader, whose messages then name the options for this very file."""

    def reworded(message: object) -> str:
        return OPTION.sub(lambda m: file.flag(m[1].replace('-', '_')), str(message))

    with warnings.catch_warnings():
        warnings.showwarning = lambda text, *_, **__: say(f'warning: {reworded(text)}')
        try:
            frame = reader(path, **file.pick(options), **more)
        except ValueError as error:
            raise ValueError(reworded(error)) from None
    for reason, count in frame.attrs.get('report', {}).get('dropped', {}).items():
        say(f'{path.name}: {count:,} row(s) left out: {reason}')
    return frame
