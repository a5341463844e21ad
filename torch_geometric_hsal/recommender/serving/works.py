"""Which items are editions of one work, and which are box sets of others."""

from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ...data import Catalogue
from ...io.titles import qualifiers
from ...titles.editions import Item, box_sets, editions, namesakes


class WorkIndex(NamedTuple):
    """The works in each item: editions hold the same one, and a box set several.

    Attributes:
        work: Each item's own work. Works are numbered below the number of items.
        ptr: CSR offsets: item `i` holds the works `held[ptr[i] : ptr[i + 1]]`.
        held: The items' own works, and those of a box set's volumes.
        series: The series of each work, as in the catalogue. -1 is none.
    """

    work: np.ndarray
    ptr: np.ndarray
    held: np.ndarray
    series: np.ndarray

    @classmethod
    def of(cls, catalogue: Catalogue, items: pd.DataFrame | None = None) -> Self:
        """`items` has a row for each item, with any of `title`, `group` and `work`.

        Without it, only items at the same position of a series are editions.
        """
        size = len(catalogue.series)
        if items is None:
            items = pd.DataFrame({'series': catalogue.series})
            items = items[items['series'] >= 0].reindex(range(size))
            items['position'] = catalogue.position
        if len(items) != size:
            raise ValueError(f"'items' must have {size} rows, one for each item")
        table = items.reindex(columns=['title', 'group', 'series', 'position', 'work'])
        table['qualifier'] = qualifiers(items)
        work, item, held = _find_works(*(_cells(table[name]) for name in table))
        series = np.full(size, -1)
        np.maximum.at(series, work, catalogue.series)
        return cls(work, item.searchsorted(np.arange(size + 1)), held, series)


def _cells(column: pd.Series) -> tuple:
    """A column in a form that can key a cache."""
    if column.name == 'position':
        return tuple(column.fillna(0).tolist())
    return tuple(map(str, column.astype(object).fillna('').tolist()))


@lru_cache(maxsize=1)  # Most appends leave the catalogue as it is.
def _find_works(*columns: tuple) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each item's work, and all pairs of an item and a work that it holds, by item."""
    items = [*map(Item, *columns)]
    size = len(items)
    links = [
        (rows[0], row) for rows in (*editions(items), *namesakes(items)) for row in rows
    ]
    ends = np.array(links, np.int32).reshape(-1, 2).T
    graph = coo_array((np.ones(len(links), bool), ends), shape=(size, size))
    work = connected_components(graph, directed=False)[1].astype(np.int64)
    within = [(box, row) for box, rows in box_sets(items) for row in rows]
    box, volume = np.array(within, np.int64).reshape(-1, 2).T
    pairs = np.union1d(np.arange(size) * size + work, box * size + work[volume])
    return work, *np.divmod(pairs, size)
