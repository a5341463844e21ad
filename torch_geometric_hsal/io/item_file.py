"""Reading a table of items."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from .._dates import as_yes_or_no
from ..titles.editions import title_key
from .cells import ABSENT, map_distinct
from .columns import ARTISTS, NAMES, simplify
from .extras import read_extras, read_properties
from .formats import read_table
from .id_columns import choose_ids, first_with_ids, holds_titles, is_log
from .messages import option
from .namesakes import choose_namesakes, stored_qualifiers, tell_apart
from .row_filters import Conditions, Selection
from .series_columns import find_season, read_series
from .statuses import PREVIEWS, leave_out
from .table import Table
from .times import parse_times
from .titles import YEARS, as_cell, series_from_titles

_ROLES = (
    *('item', 'title', 'series', 'position', 'group', 'release', 'withdrawn'),
    *('text', 'tags', 'work', 'features', 'namesake', 'otherseries'),
)
_TEXTS = ('title', 'series', 'other_series', 'group')


def read_items(
    path: str | os.PathLike[str],
    *,
    item: str | None = None,
    log_item: str | None = None,
    title: str | None = None,
    series: str | None = None,
    position: str | None = None,
    group: str | None = None,
    release: str | None = None,
    withdrawn: str | None = None,
    time_format: str | None = None,
    date_order: str | None = None,
    keep: Conditions = None,
    drop: Conditions = None,
    names: str | Sequence[str] | None = None,
    sep: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    include: str | Iterable[str] = (),
    text: str | None = None,
    tags: str | None = None,
    work: str | None = None,
    namesakes: str | None = None,
    earlier_columns: Mapping[str, str] | None = None,
    earlier_items: pd.DataFrame | None = None,
    decode_binary: bool = True,
) -> pd.DataFrame:
    """Reads the items of a catalogue, or those that a log describes.

    A column with a usual heading is found without its option, and `''` ignores it.
    The options not listed here are those of :func:`read_events`.

    Args:
        path: A file in any format that :func:`read_events` takes.
        item: The column of items. (default: their ids, or else their titles)
        log_item: The heading of the log's items. If this file has it too, it is
            the default for `item`. (default: :obj:`None`)
        title: The column of titles. (default: a usual heading)
        series: The column of series. (default: a usual heading, or else the series
            are found in the titles)
        position: The column of volume numbers. (default: a usual heading)
        group: The column of authors or brands. (default: a usual heading)
        release: The column of times from which the items are available.
            (default: a usual heading)
        withdrawn: The column that takes items off offer, by a yes or from a time.
            (default: a usual heading, unless the file has users)
        include: Any of `'text'`, `'tags'` and `'work'`: the further columns to
            return, if the file has them. An unusable one is ignored with a warning.
            `'others'` adds the rest under their headings, unless the file has users.
            (default: :obj:`()`)
        text: The column of descriptions, for `include`. (default: a usual heading)
        tags: The column of genres, for `include`. (default: a usual heading)
        work: The column of ids that editions share, for `include`.
            (default: a usual heading)
        earlier_items: As for :func:`read_events`. Of several columns that could
            hold the items, one that has these ids is the default for `item`.
            (default: :obj:`None`)

    Returns:
        One row an item: `item`, and those that exist of `title`, `series`
        (missing for a standalone item), `position`, `group`, `release` (Unix seconds)
        and `withdrawn` (`True`, `False` or a date).
        On request also `text`, `tags` as in `'Fantasy; Humour'`, `work`,
        and the others as numbers, booleans, dates or text. Where a log's years or
        shows tell items of one title apart, `namesake` keeps these for later exports.
        `year` comes where it tells remakes apart, and `other_series` where an item is
        in several, as `'Death #1; Witches #3'`.
        `attrs['report']` says how the file was understood.

    Example:
        .. code-block:: python

            items = read_items('books.csv', group='Writer')
            print(items[['title', 'series', 'position']])
    """
    expected = [item, log_item, title, series, position, group, release, withdrawn]
    table = read_table(
        path,
        expected,
        names=names,
        sep=sep,
        encoding=encoding,
        sheet=sheet,
        earlier=earlier_columns,
        decode_binary=decode_binary,
    )
    rows = Selection(table)
    rows.keep_and_drop(keep, drop)
    if table.has_users:  # A refunded or wished-for item can still be recommended.
        leave_out(rows, PREVIEWS, 'no item', ids=(item, title))
    item, title = _find_item_and_title(
        rows, item or table.like(log_item), title, earlier_items
    )
    series = table.find('series', series)
    position = table.find('position', position) if series else None
    season = find_season(table, position) if position else None
    wants_group = group is None
    group, release = table.find('group', group), table.find('release', release)

    ids = table.ids(item)
    # A catalogue must keep the ids that its log uses, so only a log is split.
    split = bool(namesakes) or is_log(table)
    user = table.earlier_for('user') or next(iter(table.all_like(NAMES['user'])), None)
    if namesakes := choose_namesakes(table, namesakes, ids, user):
        ids = tell_apart(rows, ids, namesakes, earlier_items, split)
        if wants_group and not group and split and simplify(namesakes) in ARTISTS:
            group = namesakes
    frame = pd.DataFrame({'item': ids.astype(object)})
    rows.drop_empty(frame['item'])
    if title:
        frame['title'] = table.text(title)
    if series:
        frame = frame.join(read_series(rows, frame, series, position, season))
        if further := table.like('other_series'):
            frame['other_series'] = table.text(further)
    if group:
        frame['group'] = table.text(group)
    if release:
        values = table.text(release)
        frame['release'] = _read_times(rows, 'release', values, time_format, date_order)
    if withdrawn or not table.has_users:  # In a log, it may be about the event.
        withdrawn = table.find('withdrawn', withdrawn)
    if withdrawn:
        frame['withdrawn'] = _read_withdrawn(
            rows, withdrawn, ids, time_format, date_order
        )
    columns = {'item': item, 'title': title, 'series': series, 'position': position}
    columns.update(season=season, group=group, release=release, withdrawn=withdrawn)
    if namesakes and split and namesakes != group:
        qualifiers = stored_qualifiers(table, ids, namesakes, earlier_items)
        if qualifiers.notna().any():
            frame['namesake'] = qualifiers
    include = [include] if isinstance(include, str) else [*include]
    named = {'text': text, 'tags': tags, 'work': work, 'others': ''}
    logged = ids if is_log(table) or table.has_users else None
    extras = read_extras(rows, include, named, columns.values(), logged)
    for role, values in extras.items():
        frame[role], columns[role] = values, values.name
    if title and not group and 'namesake' not in frame:
        frame = _with_years(rows, frame, release)
    frame = _one_row_each(table, frame[rows.kept])
    if title and not series:
        frame = series_from_titles(frame)  # Before co-authors are cut, as it uses them.
    if group and 'author' in simplify(group):
        frame['group'] = _first_authors(frame['group'].dropna())
    for column in frame.filter(['item', *_TEXTS, *extras]):
        frame[column] = frame[column].astype(str).where(frame[column].notna())

    frame = frame.filter([*columns, 'other_series', 'namesake', 'year'])
    found = {}
    if 'others' in include:
        # Authors and genres stay too, so that `where` can use the file's headings.
        unwanted = [item, title, columns.get('text'), columns.get('work')]
        unwanted += table.all_like(_ROLES)
        others = read_properties(rows, unwanted, date_order)
        firsts = others.groupby(ids[rows.kept].astype(str).to_numpy()).first()
        if not {*others}.isdisjoint(table.all_like(YEARS)):
            frame = frame.drop(columns='year', errors='ignore')
        frame = frame.join(firsts, on='item')
        found['others'] = list(others)
    columns['namesakes'] = namesakes
    frame.attrs['report'] = {
        **table.source,
        'columns': {role: name for role, name in columns.items() if name},
        'series_from': 'column' if series else 'titles' if title else None,
        'dropped': rows.dropped,
        **found,
    }
    return frame


def _find_item_and_title(
    rows: Selection, item: str | None, title: str | None, known: pd.DataFrame | None
) -> tuple[str, str | None]:
    table = rows.table
    # In a log, `id` and `name` are those of the event or the user.
    has_users = bool(table.all_like(NAMES['user']))
    found = table.find('title', title)
    is_undecided = item is None and not (has_users or table.earlier_for('item'))
    if item is None and is_log(table) and table.all_like(NAMES['item']):
        item, _ = choose_ids(rows, 'item', None, [*NAMES['item'], *NAMES['title']])
    item = table.find('item', item)
    if not has_users:
        item = item or table.first_like(['id'], 'item')
    if found is None and title is None:
        if item and holds_titles(table.text(item)):
            found = item
        elif not has_users:
            found = table.first_like(['name'], 'title')
    item = item or found
    if item is None:
        raise table.missing('item')
    if is_undecided:
        others = table.all_like([*NAMES['item'], 'id'])
        if found and known is not None:
            others.append(found)
        item = first_with_ids(table, [item, *others], known)
    return item, found


def _with_years(
    rows: Selection, items: pd.DataFrame, release: str | None
) -> pd.DataFrame:
    """Adds `year`, if the file has years that tell some items of one title apart."""
    if column := next(iter(rows.table.all_like(YEARS)), None):
        years = rows.table.text(column).str.extract(r'(\d{4})')[0].astype(float)
    elif release and simplify(release).startswith('release'):
        seconds = items['release'].to_numpy(float, na_value=np.nan)
        years = pd.Series(seconds.astype('datetime64[s]'), items.index).dt.year
    else:
        return items
    dated = items[['item', 'title']].assign(year=years)[rows.kept].dropna()
    dated = dated.drop_duplicates(['item', 'year'])
    are_of_events = dated['item'].duplicated().any()
    by_title = dated['year'].groupby(map_distinct(dated['title'], title_key))
    if are_of_events or not (by_title.nunique() > 1).any():
        return items
    return items.assign(year=years.astype('Int64'))


def _first_authors(authors: pd.Series) -> pd.Series:
    """Cuts lists of authors to the first, and leaves "Last, First" whole."""
    authors = map_distinct(authors, lambda v: re.split(r'[;|]| & | and ', v)[0].strip())
    # "Homer, Robert Fagles" could be either, so the whole column decides.
    starts = [name.split(',')[0] for name in authors.unique() if ',' in name]
    inverted = 2 * sum(' ' not in start for start in starts) >= len(starts)
    return map_distinct(authors, lambda v: ','.join(v.split(',')[: 1 + inverted]))


def _read_withdrawn(
    rows: Selection,
    column: str,
    ids: pd.Series,
    time_format: str | None,
    date_order: str | None,
) -> pd.Series:
    """An item with several rows, one for each copy, is withdrawn with the last one."""
    values = rows.table.text(column)
    said = map_distinct(values, as_yes_or_no)
    dates = values.mask(said.notna(), '')
    times = _read_times(rows, 'withdrawn', dates, time_format, date_order).astype(float)
    times = times.fillna(np.inf).mask(said.isin([True]), -np.inf)[rows.kept]
    return map_distinct(
        times.groupby(ids, observed=True).transform('max'),
        lambda x: x < 0 if np.isinf(x) else pd.Timestamp(int(x), unit='s'),
    )


def _read_times(
    rows: Selection,
    role: str,
    values: pd.Series,
    time_format: str | None,
    date_order: str | None,
) -> pd.Series:
    values = values.mask(values.str.casefold().isin(ABSENT), '')
    seconds = parse_times(rows.table, values, time_format, date_order).seconds
    rows.table.refuse(
        values,
        np.isnan(seconds) & (values != '') & rows.kept,
        f"is not a time; give its pattern with {option('time_format')}, or '' for "
        f'{option(role)} to ignore the column',
    )
    return pd.Series(np.floor(seconds), values.index).astype('Int64')


def _one_row_each(table: Table, frame: pd.DataFrame) -> pd.DataFrame:
    """Takes the first value that each column has for each item."""
    frame = frame.drop_duplicates()
    texts = frame.filter(_TEXTS)
    frame = frame.assign(**{c: frame[c].mask(frame[c] == '') for c in texts})
    items = frame.groupby('item', sort=False, as_index=False).first()
    if 'series' in frame:
        placed = frame.dropna(subset='series')
        placed = placed.drop_duplicates(['item', 'series', 'position'])
        table.refuse(
            placed['item'],
            placed.duplicated(['item', 'series']),
            'already has another position in this series',
        )
        further = placed[placed['item'].duplicated()].groupby('item')
        if cells := {x: as_cell(zip(y['series'], y['position'])) for x, y in further}:
            given = items.get('other_series', np.nan)
            items['other_series'] = items['item'].map(cells).fillna(given)
    return items
