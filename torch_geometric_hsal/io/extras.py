"""The columns that a reader returns on request, such as ratings, tags and prices.

A file may have anything under these headings, so an unusable column is ignored.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from .._dates import DATE_ORDERS, DateOrderError, parse_dates
from .cells import ABSENT, as_numbers, comparable, map_distinct
from .columns import NAMES, WORKS, simplify
from .messages import ReadError, option
from .row_filters import CURRENCY, Selection, without_thousands
from .table import Table

_BOOLEANS = {'true': True, 'false': False, 'yes': True, 'no': False}
# As numbers, these would lose their zeros or their last digits.
_CODE = r'0\d+|\d{16,}'
# Negative numbers as accountants write them.
# Without decimals, (1999) and 1999- are years.
_NEGATIVE = re.compile(r'^\(([\d.,]+[.,]\d+)\)$|^([\d.,]+[.,]\d+)-$')
_VECTOR = re.compile(r'\[?(-?\d+\.\d[\de+-]*[;, ]+){3}')
# A few rows suffice to rule out numbers or dates in most columns.
_SAMPLE_ROWS = 20


def read_properties(
    rows: Selection, unwanted: Iterable[str | None], date_order: str | None
) -> pd.DataFrame:
    """Returns the kept rows of all non-empty columns, except vectors and `unwanted`.

    For a table with users it returns no column, as they may be personal data.
    """
    table, columns = rows.table, {}
    if not table.has_users:
        for name in table.cells.columns.difference([*filter(None, unwanted)], False):
            if table.is_empty(name):
                continue
            values = table.text(name)[rows.kept]
            first = values[values != ''][:1]
            if len(first) and not _VECTOR.match(first.iloc[0]):
                columns[name] = _typed(table, values, date_order)
    return pd.DataFrame(columns, table.cells.index[rows.kept])


def _typed(table: Table, values: pd.Series, date_order: str | None) -> pd.Series:
    """Converts a column to booleans, numbers or dates, if all its cells are such."""
    given = values[~values.str.casefold().isin(ABSENT)]
    for convert in (
        _booleans,
        lambda x: _numbers(table, x),
        lambda x: _dates(x, date_order),
    ):
        if len(given) and (converted := convert(given)) is not None:
            return converted.reindex(values.index)
    return values.mask(values == '')


def _booleans(values: pd.Series) -> pd.Series | None:
    booleans = values.str.casefold().map(_BOOLEANS)
    return booleans.astype('boolean') if booleans.notna().all() else None


def _numbers(table: Table, values: pd.Series) -> pd.Series | None:
    if values[:_SAMPLE_ROWS].str.contains('[A-Za-z]{2}').any():
        return None
    if len({*values.str.extract(f'({CURRENCY})')[0].dropna()}) == 1:
        values = values.str.replace(CURRENCY, '', regex=True).str.strip()
    values = values.str.replace('\u2212', '-').str.replace(
        _NEGATIVE, r'-\1\2', regex=True
    )
    values = without_thousands(table, values)
    numbers = as_numbers(values)
    if np.isinf(numbers).any() or values.str.fullmatch(_CODE).any():
        return None
    is_whole = (numbers % 1 == 0) & (numbers.abs() < 2**53)
    return numbers.astype('Int64') if is_whole.all() else numbers


def _dates(values: pd.Series, order: str | None) -> pd.Series | None:
    sample = values[:_SAMPLE_ROWS]
    if sample.str.isdecimal().any():
        return None
    if all(np.isnan(parse_dates(sample, x)[0]).any() for x in DATE_ORDERS):
        return None
    try:
        seconds = parse_dates(values, order)[0]
    except DateOrderError:
        return None
    if np.isnan(seconds).any():
        return None
    return pd.Series(seconds.astype(np.int64).astype('datetime64[s]'), values.index)


_MAX_KINDS = 64  # The most that a model can hold.
# Goodreads and Book-Crossing write 0 for a book that was not rated.
_ZERO_IS_NONE = ('myrating', 'bookrating')
# In a log, these are the user's own words, written after the event.
_OF_REVIEWS = ('text', 'summary', 'tags', 'keywords')
_HEADINGS = {
    'rating': [*NAMES['rating'], 'yourrating', 'starrating', 'overall'],
    'kind': [
        *['kind', 'eventkind', 'eventtype', 'eventname', 'event', 'actiontype'],
        *['action', 'behaviortype', 'behavior', 'behaviour', 'interactiontype'],
        *['interaction', 'activitytype', 'activity', 'transactiontype', 'type'],
    ],
    'text': [
        *['text', 'description', *(f'{w}description' for w in ['item', *WORKS])],
        *['longdescription', 'shortdescription', 'synopsis', 'summary', 'overview'],
        *['plot', 'abstract', 'blurb', 'bodyhtml'],
    ],
    'tags': [
        *['tags', 'genres', 'genre', 'subjects', 'subject', 'categories'],
        *['category', 'keywords', 'topics'],
    ],
    'work': ['work', 'workid', 'workkey', 'worknumber', 'workcode'],
}


class _Unusable(ValueError):
    """Says what a column holds in place of what was asked for."""


def read_extras(
    rows: Selection,
    roles: Sequence[str],
    named: Mapping[str, str | None],
    taken: Iterable[str | None],
    items: pd.Series | None = None,
) -> dict[str, pd.Series]:
    """Returns a column for each of `roles` for which the table has a usable one.

    `named` maps every role that the reader supports to the heading that its option
    gave, if any. The columns in `taken` have other roles. If a log's `items` are
    given, a column that no option names must be constant for each item.
    """
    table = rows.table
    if unknown := [role for role in roles if role not in named]:
        raise ReadError(f'include takes any of {[*named]}, not {unknown[0]!r}')
    unfit = {*taken}
    if table.has_users:
        unfit.update(table.all_like(_OF_REVIEWS))
    extras = {}
    for role in (role for role in named if role in roles and named[role] != ''):
        if heading := named[role]:
            columns = [table.named(heading, role)]
        elif earlier := table.earlier_for(role):
            columns = [earlier]
        else:
            columns = [c for c in table.all_like(_HEADINGS[role]) if c not in unfit]
        for column in columns:
            values = table.text(column)
            values = values.mask(map_distinct(values, _is_absent, bool) | ~rows.kept)
            if values.isna().all():
                continue
            try:
                if items is not None and not heading:
                    _check_is_about(items, values)
                extras[role] = _CONVERT[role](table, values)
                break
            except _Unusable as problem:
                table.warn(
                    f'ignored {column!r}, which {problem}; {option(role)} names '
                    'another column'
                )
    return extras


def _check_is_about(items: pd.Series, values: pd.Series) -> None:
    """Refuses a column of a log that describes the events, not the items."""
    counts = values.groupby(items, observed=True).agg(['count', 'nunique'])
    # Tolerate a few items whose text was edited between events.
    if 5 * (counts['nunique'] > 1).sum() > (counts['count'] > 1).sum():
        raise _Unusable('differs between the events of one item')


def _is_absent(value: str) -> bool:
    return value.casefold() in ABSENT or value == '[]'


def _ratings(table: Table, values: pd.Series) -> pd.Series:
    numbers = as_numbers(values.fillna(''))
    words = values[np.isinf(numbers)]
    if 2 * len(words) >= values.count():
        raise _Unusable(f'holds no numbers but {words.iloc[0][:60]!r} and the like')
    if len(words):
        table.warn(
            f'{len(words):,} row(s) count as unrated because {values.name!r} is no '
            f'number, first {words.iloc[0][:60]!r} in row {words.index[0]}'
        )
    is_none = (numbers == 0) & (simplify(str(values.name)) in _ZERO_IS_NONE)
    return numbers.mask(np.isinf(numbers) | is_none)


def _kinds(table: Table, values: pd.Series) -> pd.Series:
    kinds = map_distinct(values.fillna(''), comparable).where(values.notna())
    if kinds.nunique() > _MAX_KINDS:
        raise _Unusable(f'has over {_MAX_KINDS} different values')
    return kinds


def _texts(table: Table, values: pd.Series) -> pd.Series:
    if not any(re.search(r'[^\W\d_]', value) for value in values.dropna().unique()):
        raise _Unusable('holds no words')
    return values


def _tags(table: Table, values: pd.Series) -> pd.Series:
    tags = map_distinct(_texts(table, values).fillna(''), _as_list)
    return tags.mask(tags == '')


def _as_list(cell: str) -> str:
    """Writes `a|b`, `a, b` and `['a', 'b']` alike, as `a; b`."""
    if cell[:1] == '[' and cell[-1] == ']':
        quoted = re.findall(r""""([^"]*)"|'([^']*)\'""", cell)
        tags = [''.join(pair) for pair in quoted] or cell[1:-1].split(',')
    else:  # A library's subject may have commas of its own.
        tags = re.split('[|;]' if re.search('[|;]', cell) else ',', cell)
    return '; '.join(dict.fromkeys(filter(None, map(str.strip, tags))))


_CONVERT: dict[str, Callable[[Table, pd.Series], pd.Series]] = {
    'rating': _ratings,
    'kind': _kinds,
    'text': _texts,
    'tags': _tags,
    'work': lambda table, values: values,
}
