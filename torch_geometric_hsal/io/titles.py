"""Adding the columns `series` and `position` to a table of titles."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from ..titles.claims import Form, name_key
from ..titles.editions import Item, other_series
from ..titles.forms import parse_title
from ..titles.linking import find_series
from .columns import NAMES, simplify

#: The headings of the year in which an item came out.
YEARS = [*NAMES['year'], 'productionyear', 'startyear']
_TEXTS = ['title', 'group', 'series']


def series_from_titles(
    items: pd.DataFrame | pd.Series | Mapping[Any, Any] | Iterable[str],
    authors: pd.Series | Mapping[Any, str] | Iterable[str] | None = None,
) -> pd.DataFrame:
    """Finds each item's series, and its position there, from the titles.

    It reads Goodreads titles, shops' volume numbers, episodes and numbered
    films. A number that may mean something else, as in ``Apollo 13``, counts
    only where other titles confirm it, so pass the whole catalogue at once.

    Args:
        items: A table (a ``DataFrame`` or a dict of arrays) with the columns
            ``item``, ``title`` and, optionally, ``group`` (the author) or
            ``year``, which tells remakes apart. Or a
            ``Series`` or mapping from item to title. Or a list of titles, which
            are then the items.
        authors: The ``group`` column, if ``items`` has none: one entry a title,
            or a ``Series`` or mapping from item to author. Authors keep two
            series of one name apart. (default: :obj:`None`)

    Returns:
        A new table with the same rows and the columns ``series`` and
        ``position``, both missing for a standalone item. The position is the
        volume number as written; episode 5 of season 2 has ``2.005``. If a title
        names further series, they are in ``other_series``, as ``'Death #1'``.

    Example:
        >>> table = series_from_titles(['Rocky', 'Rocky II', 'Apollo 13'])
        >>> table['position'].tolist()
        [1.0, 2.0, nan]
    """
    table = _as_table(items)
    if authors is not None:
        table['group'] = _author_column(authors, items, table)
    return with_other_series(_with_series(table, placed=set()))


def _with_series(table: pd.DataFrame, placed: set[int]) -> pd.DataFrame:
    titles = _texts(table['title'])
    authors = _texts(table['group']) if 'group' in table else [''] * len(table)
    years = [int(x) if x.isdecimal() else None for x in _texts(qualifiers(table))]
    series, position = find_series(titles, authors, years, placed)
    return table.assign(series=series, position=position)


def with_other_series(table: pd.DataFrame) -> pd.DataFrame:
    """Adds the column `other_series`, if a title names a series beside its own."""
    title, group, series = (_texts(x) for _, x in table.reindex(columns=_TEXTS).items())
    if not any(text.count('#') > 1 for text in title):
        return table
    items = [*map(Item, title, group, series, table['position'], [''] * len(table))]
    found = defaultdict(list)
    for row, name, number in other_series(items):
        found[row].append((name, number))
    cells = [as_cell(found[row]) if row in found else None for row in range(len(table))]
    return table.assign(other_series=cells) if found else table


def as_cell(places: Iterable[tuple[str, float]]) -> str | None:
    """Writes names and positions as the column `other_series` has them."""
    return '; '.join(f'{x.replace(";", ",")} #{at:.12g}' for x, at in places) or None


def qualifiers(items: pd.DataFrame) -> pd.Series:
    """What tells items of one title apart: the column `namesake`, or their years.

    Where there are authors, a year is that of an edition and tells nothing.
    """
    if 'namesake' in items:
        return items['namesake']
    columns = [x for x in items if simplify(str(x)) in YEARS]
    if not columns or ('group' in items and any(_texts(items['group']))):
        return pd.Series(None, items.index, object)
    return items[columns[0]].astype(str).str.extract(r'(\d{4})')[0]


def _as_table(items: Any) -> pd.DataFrame:
    if not is_list_like(items):
        raise ValueError(f'items must be a table or a list of titles, not {items!r}')
    if isinstance(items, pd.DataFrame) or (
        isinstance(items, Mapping) and any(map(is_list_like, items.values()))
    ):
        table = pd.DataFrame(items).copy()
        if 'title' not in table:
            raise ValueError(
                f"items has no column 'title'; its columns are {list(table.columns)}"
            )
        if 'item' not in table:
            table.insert(0, 'item', table['title'])
        return table
    if isinstance(items, pd.Series | Mapping):
        return pd.DataFrame(list(items.items()), columns=['item', 'title'])
    titles = list(items)
    return pd.DataFrame({'item': titles, 'title': titles})


def _author_column(authors: Any, items: Any, table: pd.DataFrame) -> list[Any]:
    if isinstance(authors, pd.Series):
        is_column = isinstance(items, pd.DataFrame) and items.index.equals(
            authors.index
        )
        if not is_column and table['item'].isin(authors.index).any():
            authors = authors.to_dict()
    if isinstance(authors, Mapping):
        return [authors.get(item) for item in table['item']]
    column = list(authors) if is_list_like(authors) else [authors]
    if len(column) != len(table):
        raise ValueError(f'authors has {len(column)} entries for {len(table)} titles')
    return column


def _texts(column: pd.Series) -> list[str]:
    missing = column.isna().tolist()
    return ['' if gap else str(value) for value, gap in zip(column.tolist(), missing)]


def join_series(given: pd.DataFrame, known: pd.DataFrame) -> pd.DataFrame:
    """Finds the series of new items by their titles, in an existing catalogue.

    New titles are read beside the known ones, since `Rocky II` alone is in no
    series. No known item leaves its series, which someone may have corrected.

    Args:
        given: The columns `item` and `title`, and maybe `group` and `release`.
        known: The catalogue, with `item`, `series` and `position`.

    Returns:
        The rows of the catalogue that `given` adds or changes.
    """
    given = given.drop(columns=['series', 'position', 'other_series'], errors='ignore')
    given, known = (x.astype(object).set_index('item') for x in (given, known))
    new = given.index.difference(known.index, sort=False)
    table = known.reindex(known.index.append(new))
    table = given.reindex(table.index).combine_first(table).astype(object)

    found = _with_series(table, placed=set(np.flatnonzero(table['series'].notna())))
    grows = found['series'].isin(found.loc[new, 'series'].dropna())
    joins = grows & table['series'].isna()
    known_name = _known_names(found['series'][grows], table['series'][grows])
    table.loc[joins, 'series'] = [known_name.get(x, x) for x in found['series'][joins]]
    # When a second season comes, episode 3 becomes 1.003, so that it stays before it.
    in_season = (1 + table['position'].astype(float) / 1000).round(3)
    for item, title in table['title'][grows & (found['position'] == in_season)].items():
        joins[item] = any(
            c.form is Form.CHAPTER for c in parse_title(str(title)).claims
        )
    table.loc[joins, 'position'] = found['position']
    stored = table.get('other_series', pd.Series(None, table.index, object))
    others = with_other_series(table).get('other_series', stored)
    if (gains := stored.isna() & others.notna()).any():
        table['other_series'] = stored.mask(gains, others)
    is_changed = joins | gains | table.index.isin(given.index)
    return table[is_changed].reset_index(names='item')


def _known_names(found: pd.Series, known: pd.Series) -> dict[str, Any]:
    """Maps each series that was found to the name that its known volumes have.

    Of several, it is the one that the titles give, or else the commonest.
    """
    pairs = Counter(zip(found[known.notna()], known.dropna()))
    names: dict[str, Any] = {}
    for (series, name), _ in pairs.most_common():
        if series not in names or name_key(str(name)) == name_key(series):
            names[series] = name
    return names
