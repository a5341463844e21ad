"""The columns that a reader keeps on request: ratings, kinds, texts, tags, works.

Tables may have anything under these headings, so an unusable column is ignored.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from .columns import NAMES, WORKS, simplify
from .filters import Selection, as_numbers, comparable
from .messages import Option, ReadError, warn
from .table import ABSENT, map_distinct

_MAX_KINDS = 64  # As many as a model holds.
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
    """Returns a column for each of the `roles` that the table has a usable one for.

    `named` has the roles on offer, with the headings that options gave them. With a
    log's `items`, a column that no option names has to describe those.
    """
    table = rows.table
    if unknown := [role for role in roles if role not in named]:
        raise ReadError(f'include takes any of {[*named]}, not {unknown[0]!r}')
    unfit = {*taken}
    if table.has_users:
        unfit.update(table.all_usual(_OF_REVIEWS))
    extras = {}
    for role in (role for role in named if role in roles and named[role] != ''):
        if heading := named[role]:
            columns = [table.named(heading, role)]
        elif earlier := table.as_before(role):
            columns = [earlier]
        else:
            columns = [c for c in table.all_usual(_HEADINGS[role]) if c not in unfit]
        for column in columns:
            values = table.text(column)
            values = values.mask(map_distinct(values, _is_absent, bool) | ~rows.kept)
            if values.isna().all():
                continue
            try:
                if items is not None and not heading:
                    _check_is_about(items, values)
                extras[role] = _CONVERT[role](table.name, values)
                break
            except _Unusable as problem:
                parts = f'ignored {column!r}, which {problem}; ', Option(role)
                warn(table.name, *parts, ' names another column')
    return extras


def _check_is_about(items: pd.Series, values: pd.Series) -> None:
    counts = values.groupby(items, observed=True).agg(['count', 'nunique'])
    # A few may have been reworded over the years.
    if 5 * (counts['nunique'] > 1).sum() > (counts['count'] > 1).sum():
        raise _Unusable('differs between the events of one item')


def _is_absent(value: str) -> bool:
    return value.casefold() in ABSENT or value == '[]'


def _ratings(file: str, values: pd.Series) -> pd.Series:
    numbers = as_numbers(values.fillna(''))
    words = values[np.isinf(numbers)]
    if 2 * len(words) >= values.count():
        raise _Unusable(f'holds no numbers but {words.iloc[0][:60]!r} and the like')
    if len(words):
        warn(
            file,
            f'{len(words):,} row(s) count as unrated because {values.name!r} is no '
            f'number, first {words.iloc[0][:60]!r} in row {words.index[0]}',
        )
    is_none = (numbers == 0) & (simplify(str(values.name)) in _ZERO_IS_NONE)
    return numbers.mask(np.isinf(numbers) | is_none)


def _kinds(file: str, values: pd.Series) -> pd.Series:
    kinds = map_distinct(values.fillna(''), comparable).where(values.notna())
    if kinds.nunique() > _MAX_KINDS:
        raise _Unusable(f'has over {_MAX_KINDS} different values')
    return kinds


def _texts(file: str, values: pd.Series) -> pd.Series:
    if not any(re.search(r'[^\W\d_]', value) for value in values.dropna().unique()):
        raise _Unusable('holds no words')
    return values


def _tags(file: str, values: pd.Series) -> pd.Series:
    tags = map_distinct(_texts(file, values).fillna(''), _as_list)
    return tags.mask(tags == '')


def _as_list(cell: str) -> str:
    """Writes `a|b`, `a, b` and `['a', 'b']` alike, as `a; b`."""
    if cell[:1] == '[' and cell[-1] == ']':
        quoted = re.findall(r""""([^"]*)"|'([^']*)\'""", cell)
        tags = [''.join(pair) for pair in quoted] or cell[1:-1].split(',')
    else:  # A library's subject may have commas of its own.
        tags = re.split('[|;]' if re.search('[|;]', cell) else ',', cell)
    return '; '.join(dict.fromkeys(filter(None, map(str.strip, tags))))


_CONVERT: dict[str, Callable[[str, pd.Series], pd.Series]] = {
    'rating': _ratings,
    'kind': _kinds,
    'text': _texts,
    'tags': _tags,
    'work': lambda file, values: values,
}
