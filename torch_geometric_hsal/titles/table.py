from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from .claims import Volume
from .forms import read_title
from .linking import link


def series_from_titles(
    items: pd.DataFrame | pd.Series | Mapping[Any, Any] | Iterable[str],
    authors: pd.Series | Mapping[Any, str] | Iterable[str] | None = None,
) -> pd.DataFrame:
    """Finds each item's series, and its position there, from the titles.

    It reads Goodreads titles, shops' volume numbers, episodes and numbered
    films. A number that may mean something else, as in ``Apollo 13``, counts
    only where other titles bear it out, so pass the whole catalogue at once.

    Args:
        items: A table (a ``DataFrame`` or a dict of arrays) with the columns
            ``item``, ``title`` and, optionally, ``group`` (the author). Or a
            ``Series`` or mapping from item to title. Or a list of titles, which
            are then the items.
        authors: The ``group`` column, if ``items`` has none: one entry a title,
            or a ``Series`` or mapping from item to author. Authors keep two
            series of one name apart.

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
    return with_series(table, placed=set())


def with_series(table: pd.DataFrame, placed: set[int]) -> pd.DataFrame:
    """Adds `series` and `position`. The rows in `placed` are known to be in one."""
    titles = _texts(table['title'])
    reading_of = {title: read_title(title) for title in set(titles)}
    groups = _texts(table['group']) if 'group' in table else [''] * len(table)
    found = list(link([reading_of[title] for title in titles], groups, placed))

    series = np.full(len(table), None, dtype=object)
    position = np.full(len(table), np.nan)
    for name, volumes in zip(_distinct_names(found), found):
        rows = [volume.row for volume in volumes]
        series[rows] = name
        position[rows] = _positions(volumes)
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


def _positions(volumes: list[Volume]) -> list[float]:
    last_episode = max(volume.claim.episode or 0 for volume in volumes)
    digits = max(3, len(str(last_episode)))
    return [
        claim.number
        if claim.episode is None
        else round(claim.number + claim.episode / 10**digits, digits)
        for claim in (volume.claim for volume in volumes)
    ]


def _distinct_names(found: list[list[Volume]]) -> list[str]:
    """Names each series as most of its titles do; namesakes get an addition."""
    names = [
        Counter(volume.claim.name for volume in volumes).most_common(1)[0][0]
        for volumes in found
    ]
    uses = Counter(names)
    given: Counter[str] = Counter()
    distinct = []
    for name, volumes in zip(names, found):
        addition = volumes[0].authors or volumes[0].year
        label = f'{name} ({addition})' if uses[name] > 1 and addition else name
        given[label] += 1
        distinct.append(label if given[label] == 1 else f'{label} [{given[label]}]')
    return distinct
