"""Adding the columns `series` and `position` to a table of titles."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from ..titles.claims import name_key
from ..titles.linking import find_series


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
            ``item``, ``title`` and, optionally, ``group`` (the author). Or a
            ``Series`` or mapping from item to title. Or a list of titles, which
            are then the items.
        authors: The ``group`` column, if ``items`` has none: one entry a title,
            or a ``Series`` or mapping from item to author. Authors keep two
            series of one name apart. (default: :obj:`None`)

    Returns:
        A new table with the same rows and the columns ``series`` and
        ``position``, both missing for a standalone item. The position is the
        volume number as written; episode 5 of season 2 has ``2.005``.

    Example:
        >>> table = series_from_titles(['Rocky', 'Rocky II', 'Apollo 13'])
        >>> table['position'].tolist()
        [1.0, 2.0, nan]
    """
    table = _as_table(items)
    if authors is not None:
        table['group'] = _author_column(authors, items, table)
    return _with_series(table, placed=set())


def _with_series(table: pd.DataFrame, placed: set[int]) -> pd.DataFrame:
    titles = _texts(table['title'])
    authors = _texts(table['group']) if 'group' in table else [''] * len(table)
    series, position = find_series(titles, authors, placed)
    return table.assign(series=series, position=position)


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
    given = given.drop(columns=['series', 'position'], errors='ignore')
    given, known = (x.astype(object).set_index('item') for x in (given, known))
    new = given.index.difference(known.index, sort=False)
    table = known.reindex(known.index.append(new))
    table = given.reindex(table.index).combine_first(table).astype(object)

    found = _with_series(table, placed=set(np.flatnonzero(table['series'].notna())))
    grows = found['series'].isin(found.loc[new, 'series'].dropna())
    joins = grows & table['series'].isna()
    known_name = _known_names(found['series'][grows], table['series'][grows])
    table.loc[joins, 'series'] = [known_name.get(x, x) for x in found['series'][joins]]
    table.loc[joins, 'position'] = found['position']
    return table[joins | table.index.isin(given.index)].reset_index(names='item')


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
