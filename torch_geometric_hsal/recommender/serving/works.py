"""Which items are editions of one work, and which are box sets of others."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ...data import Catalogue
from ...io.titles import qualifiers
from ...titles.editions import Item, box_sets, editions, namesakes, opening_boxes

#: Namesakes are different works if this many of their users took several, and this
#: share of them. So it is with a manga whose records lack their numbers.
MIN_USERS, MIN_SHARE = 3, 1 / 3


class WorkIndex(NamedTuple):
    """The works in each item: editions hold the same one, and a box set several.

    Attributes:
        work: Each item's own work. Works are numbered below the number of items.
        ptr: CSR offsets: item `i` holds the works `held[ptr[i] : ptr[i + 1]]`.
        held: The items' own works, and those of a box set's volumes.
    """

    work: np.ndarray
    ptr: np.ndarray
    held: np.ndarray

    @classmethod
    def of(
        cls,
        catalogue: Catalogue,
        items: pd.DataFrame | None = None,
        same_title: np.ndarray | None = None,
    ) -> Self:
        """`items` has a row for each item, with any of `title`, `group` and `work`.

        Without it, only items at the same position of a series are editions.
        `same_title` stands for `find_namesakes(items)`, as a log has corrected it.
        """
        size = len(catalogue.series)
        if items is None:
            items = pd.DataFrame({'series': catalogue.series})
            items = items[items['series'] >= 0].reindex(range(size))
            items['position'] = catalogue.position
        if len(items) != size:
            raise ValueError(f"'items' must have {size} rows, one for each item")
        if same_title is None:
            same_title = find_namesakes(items)
        links, (box, volume), *_ = _read_titles(*_columns(items))
        ends = np.hstack([links, [np.arange(size), same_title]])
        graph = coo_array((np.ones(ends.shape[1], bool), ends), shape=(size, size))
        work = connected_components(graph, directed=False)[1].astype(np.int64)
        pairs = np.union1d(np.arange(size) * size + work, box * size + work[volume])
        item, held = np.divmod(pairs, size)
        return cls(work, item.searchsorted(np.arange(size + 1)), held)


def find_namesakes(items: pd.DataFrame) -> np.ndarray:
    """For each item, the first one of its title, where the authors leave a doubt.

    That is where some have no author, or one that is written another way.
    """
    return _read_titles(*_columns(items))[2]


def find_opening_boxes(items: pd.DataFrame) -> np.ndarray:
    """`[2, N]`: boxes of first volumes that the catalogue lacks, and what follows."""
    return _read_titles(*_columns(items))[3]


def unless_taken_together(
    first: np.ndarray, events: Mapping[str, np.ndarray], limit: int | None = None
) -> np.ndarray:
    """Parts the namesakes of which users take several in the first `limit` events."""
    is_shared = (np.bincount(first) > 1)[first]
    if not is_shared.any():
        return first
    rows = np.flatnonzero(is_shared[events['item'][:limit]])
    taken = pd.DataFrame(
        {x: events[x][rows] for x in ('user', 'item')}
    ).drop_duplicates()
    took_several = taken.groupby([first[taken['item']], 'user']).size() > 1
    users = took_several.groupby(level=0).agg(['sum', 'mean'])
    distinct = users.index[(users['sum'] >= MIN_USERS) & (users['mean'] >= MIN_SHARE)]
    return np.where(np.isin(first, distinct), np.arange(len(first)), first)


def _columns(items: pd.DataFrame) -> list[tuple]:
    table = items.reindex(columns=['title', 'group', 'series', 'position', 'work'])
    table['qualifier'] = qualifiers(items)
    return [_cells(table[name]) for name in table]


def _cells(column: pd.Series) -> tuple:
    """A column in a form that can key a cache."""
    if column.name == 'position':
        return tuple(column.fillna(0).tolist())
    return tuple(map(str, column.astype(object).fillna('').tolist()))


@lru_cache(maxsize=1)  # Most appends leave the catalogue as it is.
def _read_titles(*columns: tuple) -> tuple[np.ndarray, ...]:
    """Pairs of editions, pairs of a box and its item, namesakes and opening boxes."""
    items = [*map(Item, *columns)]
    groups, first = [*editions(items)], np.arange(len(items))
    for rows in namesakes(items):
        if items[rows[0]].person and len({items[row].author for row in rows}) == 1:
            groups.append(rows)
        else:
            first[rows] = rows[0]
    links = [(rows[0], row) for rows in groups for row in rows[1:]]
    within = [(box, row) for box, rows in box_sets(items) for row in rows]
    return (
        _as_pairs(links),
        _as_pairs(within),
        first,
        _as_pairs([*opening_boxes(items)]),
    )


def _as_pairs(pairs: list[tuple[int, int]]) -> np.ndarray:
    return np.array(pairs, np.int64).reshape(-1, 2).T
