"""Checks the tables of events and items, and gives their columns one type."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from torch import Tensor

from .._dates import DateOrderError, as_seconds, as_yes_or_no, parse_dates
from .catalogue import MEMBERSHIP, OTHER_SERIES
from .content import check_content, check_properties
from .feedback import check_feedback
from .timestamps import MAX_SECONDS, holds_dates, seconds_to_ticks

Table: TypeAlias = pd.DataFrame | Mapping[str, Any]

_COLUMNS = {
    'events': ('user', 'item', 'time'),
    'series': ('item', 'series', 'position', 'group', 'release', 'withdrawn', 'title'),
}


def check_events(
    events: Table, feedback: Iterable[str] = (), ticks: int = 1
) -> pd.DataFrame:
    """Returns `user`, `item` and, if given, a numeric `time` and `feedback`.

    Dates become Unix times with `ticks` to the second.
    """
    frame = as_frame(events, 'events', required=('user', 'item'))
    out = {name: frame[name] for name in ('user', 'item')}
    for ids in out.values():
        _check_hashable(ids, 'events')
        _refuse(_is_blank(ids), ids, 'events', 'an id is missing')
    if 'time' in frame:
        time = frame['time']
        _refuse(_is_blank(time), time, 'events', 'a time is missing')
        out['time'] = to_log_times(time, 'events', ticks)
    return pd.DataFrame(out | check_feedback(frame, feedback), copy=False)


def check_items(items: Table, content: bool = False, ticks: int = 1) -> pd.DataFrame:
    """Returns one row an item, with `series`, `position` and what else is given.

    Release dates become Unix times with `ticks` to the second.
    """
    frame = as_frame(items, 'series', required=('item',))
    if 'series' in frame or 'position' in frame:
        as_frame(frame, 'series', required=('series', 'position'))
    else:
        frame = frame.assign(series=None, position=np.nan)
    for _, ids in frame.filter(['item', 'series', 'group']).items():
        _check_hashable(ids, 'series')
    _refuse(_is_blank(frame['item']), frame['item'], 'series', 'an id is missing')

    in_series = ~_is_blank(frame['series'])
    position = pd.to_numeric(frame['position'], errors='coerce').astype(float)
    bad = in_series & ~np.isfinite(position)
    _refuse(bad, frame['position'], 'series', 'a position must be a number')
    out = frame[['item']].assign(
        series=frame['series'].astype(object).where(in_series),
        position=position.where(in_series),
    )
    if 'group' in frame:
        out['group'] = frame['group'].astype(object).mask(_is_blank(frame['group']))
    if 'release' in frame:
        given = frame['release'][~_is_blank(frame['release'])]
        out['release'] = to_log_times(given, 'series', ticks).astype(float)
    if 'withdrawn' in frame and 'user' not in frame:  # In a log, it is about an event.
        out['withdrawn'] = _check_withdrawn(frame['withdrawn'], ticks)

    if OTHER_SERIES in frame or not frame['item'].is_unique:
        out = _merge_rows(_with_main_series(out, frame), frame)
    if 'title' in frame:
        out['title'] = frame['title']
    if content:
        properties = check_properties(frame.drop(columns=OTHER_SERIES, errors='ignore'))
        for name, values in (check_content(frame) | properties).items():
            out[name] = values
    return out.reset_index(drop=True)


def _merge_rows(rows: pd.DataFrame, frame: pd.DataFrame) -> pd.DataFrame:
    """Keeps one of an item's checked rows, which must agree."""
    rows = rows.drop_duplicates()
    for column, problem in [
        ('series', 'is in a series and in none'),
        ('position', 'has two positions'),
        ('group', 'is in two groups'),
        ('release', 'has two release times'),
        ('withdrawn', "has two values of 'withdrawn'"),
    ]:
        if column in rows:
            clash = rows.duplicated('item') & ~rows.duplicated(['item', column])
            if clash.any():
                item = rows['item'][clash].tolist()[0]
                _refuse(clash, frame[column], 'series', f'item {item!r} {problem}')
    return rows


def _check_withdrawn(column: pd.Series, ticks: int) -> pd.Series:
    """Each cell as `True`, `False` or a time of the log."""
    cells = column.astype(object).fillna(False)
    out = cells.map(as_yes_or_no).astype(object)
    times = cells[out.isna()]
    # A column may mix the numbers of `Recommender.items` with new dates.
    for _, part in times.groupby(pd.to_numeric(times.map(str), errors='coerce').isna()):
        out[part.index] = to_log_times(part.infer_objects(), 'series', ticks).tolist()
    return out


def withdrawal_times(items: pd.DataFrame) -> np.ndarray | None:
    """A log's `withdrawn` as floats: `-inf` is true, and `inf` is never."""
    if 'withdrawn' not in items:
        return None
    cells = items['withdrawn'].astype(object).fillna(False).tolist()
    times = [-np.inf if x is True else np.inf if x is False else x for x in cells]
    return np.array(times, float)


def _with_main_series(rows: pd.DataFrame, frame: pd.DataFrame) -> pd.DataFrame:
    """Gives all rows of an item its first series, and the others in `other_series`."""
    given = frame.get(OTHER_SERIES, pd.Series())
    given = given[~_is_blank(given)].astype(str).astype(object)
    bad = given.map(lambda cell: bool(MEMBERSHIP.sub('', cell).strip())).astype(bool)
    _refuse(bad, given, 'series', "write other series as 'Name #2; Other name #1'")
    placed = rows[['item', 'series', 'position']].dropna(subset='series')
    is_other = placed.duplicated('item') & ~placed.duplicated(['item', 'series'])
    if not is_other.any():
        return rows.assign(other_series=given) if OTHER_SERIES in frame else rows
    item, distinct = pd.factorize(rows['item'])[0], placed.drop_duplicates()
    clash = distinct.duplicated(['item', 'series'])
    _refuse(clash, frame['position'], 'series', 'its item has another in that series')
    others = placed[is_other]
    number = others['position'].map(lambda x: np.format_float_positional(x, trim='-'))
    cells = pd.concat([given, others['series'].map(str) + ' #' + number])
    text = cells.groupby(item[cells.index]).agg(lambda x: '; '.join(x.unique()))
    main = placed.groupby(item[placed.index])[['series', 'position']].transform('first')
    return rows.assign(**main, other_series=text.reindex(item).to_numpy(object))


def to_log_times(column: pd.Series, table: str, ticks: int) -> pd.Series:
    """Keeps numbers as they are, and gives dates and durations `ticks` to the second.

    Times from `read_events` and `read_items` count as dates: those return Unix seconds,
    whatever the file has.
    """
    times = to_seconds(column, table)
    if ticks == 1:
        return times
    is_read = 'report' in column.attrs and times.abs().max() <= MAX_SECONDS
    if not (is_read or holds_dates(column) or column.dtype.kind == 'm'):
        return times
    values = seconds_to_ticks(times.to_numpy(float), ticks, column)
    return pd.Series(values, column.index, name=column.name)


def to_seconds(column: pd.Series, table: str) -> pd.Series:
    """Keeps numbers as they are, and turns dates and durations into seconds."""
    if column.dtype.kind == 'm':
        return column.dt.total_seconds()
    if column.dtype == np.int64:
        return column
    if pd.api.types.is_datetime64_any_dtype(column):
        seconds = as_seconds(column)
    else:
        numbers = pd.to_numeric(column, errors='coerce')
        if numbers.notna().all() or numbers.notna().iloc[0]:
            bad = ~(numbers.astype(float).abs() < 2.0**63)
            _refuse(bad, column, table, 'it is not a finite number')
            return numbers.astype('float64' if numbers.dtype.kind == 'f' else 'int64')
        try:
            seconds, _ = parse_dates(column.astype(str).fillna(''))
        except DateOrderError as error:
            bad = pd.Series(error.rows, column.index)
            _refuse(bad, column, table, f'it {error}; write it as 2021-03-14')
        bad = pd.Series(np.isnan(seconds), column.index)
        _refuse(bad, column, table, 'it is no number and no date')
    # Fractions are kept, as they decide the order of events within a second.
    return pd.Series(seconds, column.index, name=column.name)


def as_frame(table: Table, name: str, required: tuple[str, ...] = ()) -> pd.DataFrame:
    """The table called `name` as a DataFrame, which has the `required` columns."""
    if isinstance(table, Mapping):
        for key, values in table.items():
            if not pd.api.types.is_list_like(values):
                raise ValueError(
                    f'Column {key!r} of the {name} table must be a list or an array, '
                    f'got {values!r}'
                )
        lengths = {key: len(values) for key, values in table.items()}
        if len(set(lengths.values())) > 1:
            raise ValueError(f'The {name} columns differ in length: {lengths}')
        table = pd.DataFrame({key: _as_column(values) for key, values in table.items()})
    if not isinstance(table, pd.DataFrame):
        raise TypeError(
            f'The {name} table must be a DataFrame or a dict of arrays, not '
            f'{type(table).__name__} (read_events and read_items read files)'
        )
    names = table.columns.tolist()
    for column in _COLUMNS[name]:
        if names.count(column) > 1:
            raise ValueError(f'The {name} table has the column {column!r} twice')
    for column in required:
        if column not in names:
            raise ValueError(f'The {name} table has no column {column!r}, only {names}')
    return table.reset_index(drop=True)


def _as_column(values: Any) -> pd.Series:
    if isinstance(values, Tensor):
        values = values.detach().cpu().numpy()
    if isinstance(values, np.ndarray) and values.ndim > 1:  # A vector a row.
        values = list(values)
    # Beside a `None`, pandas would make floats of integers, which merges long ids.
    dtype = object if isinstance(values, list | tuple) else None
    return pd.Series(values, dtype=dtype).reset_index(drop=True)


def _check_hashable(ids: pd.Series, table: str) -> None:
    if ids.dtype == object:
        bad = ~ids.map(pd.api.types.is_hashable).astype(bool)
        _refuse(bad, ids, table, 'an id must be hashable')


def _is_blank(column: pd.Series) -> pd.Series:
    is_text = column.dtype.kind in 'OU'
    return column.isna() | column.isin(['']) if is_text else column.isna()


def _refuse(bad: pd.Series, column: pd.Series, table: str, problem: str) -> None:
    if bad.array.any():
        row = bad.idxmax()
        raise ValueError(
            f'Column {column.name!r} of the {table} table has '
            f'{column.loc[[row]].tolist()[0]!r} in row {row} (counted from 0): '
            f'{problem}'
        )
