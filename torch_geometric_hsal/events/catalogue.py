"""The items with their series and sequel edges, as arrays for compiled code."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from .ids import number_ids
from .index import expand_ranges
from .schema import ALWAYS_OUT

#: The items' column that names their further series, as in `Death #1; Witches #2.5`. In
#: a graph, the mask of the sequel edges that only such a series gives.
OTHER_SERIES = 'other_series'
MEMBERSHIP = re.compile(r'\s*(.+?),? #(-?\d+(?:\.\d+)?)\s*(?:;|$)')


class Catalogue(NamedTuple):
    """The items, as NumPy arrays with an entry for each.

    Attributes:
        series: Numbered from 0 without gaps; -1 is none.
        position: The place in the series, from 1. Editions share one.
        group: Numbered as the series are.
        release: The time from which an item is eligible; far in the past if unknown.
        opens_series: Whether someone who has taken nothing of the series begins here.
        sequel_ptr: CSR offsets into `sequel_item` and `sequel_edge`: item `i` has the
            entries `sequel_ptr[i]` to `sequel_ptr[i + 1] - 1`.
        sequel_item: The later volumes that link to an item, nearest first.
        sequel_edge: Their edges' ids.
        edge_ordinal: The `ordinal` of each sequel edge, by its id.
        by_series: All items, sorted by series and then by position.
        series_place: Each item's index in `by_series`.
    """

    series: np.ndarray
    position: np.ndarray
    group: np.ndarray
    release: np.ndarray
    opens_series: np.ndarray
    sequel_ptr: np.ndarray
    sequel_item: np.ndarray
    sequel_edge: np.ndarray
    edge_ordinal: np.ndarray
    by_series: np.ndarray
    series_place: np.ndarray

    @classmethod
    def of(
        cls, items: Mapping[str, np.ndarray], edges: Mapping[str, np.ndarray]
    ) -> 'Catalogue':
        """Copies the checked attributes of a graph's items and sequel edges.

        :meta private:
        """
        series, position = (
            _renumber(items['series']),
            items['position'].astype(np.int64),
        )
        size, (later, earlier) = len(series), edges['edge_index'].astype(np.int64)
        by_earlier = np.lexsort((position[later], earlier))
        by_series = np.lexsort((position, series))
        return cls(
            series,
            position,
            _renumber(items.get('group', np.full(size, -1))),
            items.get('release', np.full(size, -np.inf)).astype(float),
            np.logical_or(position <= 1, items.get('opens_series', False)),
            np.searchsorted(earlier[by_earlier], np.arange(size + 1)),
            later[by_earlier],
            by_earlier,
            edges['ordinal'].astype(np.int64),
            by_series,
            np.argsort(by_series),
        )


class Memberships(NamedTuple):
    """Which items are in which series, under which volume number.

    Entry `i` has the main series of item `i`, or -1. The other series follow those.
    `names` has the name of each series.
    """

    item: np.ndarray
    series: np.ndarray
    number: np.ndarray
    names: list

    @classmethod
    def of(cls, items: pd.DataFrame) -> 'Memberships':
        """From the columns `series`, `position` and, if it is there, `other_series`."""
        series, ids = number_ids(items['series'])
        names, others = ids.raw.tolist(), {}
        cells = {}
        if OTHER_SERIES in items:
            cells = items[OTHER_SERIES].reset_index(drop=True).dropna().to_dict()
        index = {str(name): k for k, name in enumerate(names)}
        for item, cell in cells.items():
            for name, number in MEMBERSHIP.findall(str(cell)):
                if index.setdefault(name, len(names)) == len(names):
                    names.append(name)
                if index[name] != series[item]:
                    others[item, index[name]] = float(number)
        item, other = np.array([*others], np.int64).reshape(-1, 2).T
        return cls(
            np.append(np.arange(len(items)), item),
            np.append(series, other),
            np.append(items['position'].to_numpy(float), [*others.values()]),
            names,
        )


def catalogue_attrs(
    items: pd.DataFrame, max_sequels: int
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """The attributes of the items and of the sequel edges, from a log's items."""
    item, series, number, _ = Memberships.of(items)
    attrs, edges = link_series(series, number, max_sequels)
    if (number < 1).any():  # Prequels stand before the volume that most begin with.
        first = pd.Series(number).where(number >= 1).groupby(series).transform('min')
        attrs['opens_series'] = (number == first.to_numpy()) & (number < 2)
    if len(item) > (size := len(items)):
        attrs = {name: x[:size] for name, x in attrs.items()}
        ends, is_other = item[edges['edge_index']], edges['edge_index'].max(0) >= size
        # Two items that share several series get one edge, if possible the main one's.
        order = is_other.argsort(kind='stable')
        kept = order[np.unique(ends[:, order], axis=1, return_index=True)[1]]
        edges |= {'edge_index': ends, OTHER_SERIES: is_other}
        edges = {name: x.take(np.sort(kept), axis=-1) for name, x in edges.items()}
    if 'group' in items:
        attrs['group'] = number_ids(items['group'])[0]
    if 'release' in items:
        attrs['release'] = items['release'].to_numpy(float, True, na_value=ALWAYS_OUT)
    return attrs, edges


def link_series(
    series: np.ndarray, number: np.ndarray, max_sequels: int
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Ranks the volume numbers within each series, and links volumes to earlier ones.

    Returns:
        The items' `series` and `position`, and the edges' `edge_index` and `ordinal`.
    """
    if max_sequels < -1:
        raise ValueError(f"'max_sequels' must be -1 or more, got {max_sequels}")
    members = np.flatnonzero(series >= 0)
    members = members[np.lexsort((number[members], series[members]))]
    starts_series = np.diff(series[members], prepend=-1) != 0
    starts_volume = starts_series | (np.diff(number[members], prepend=0) != 0)
    volume = np.cumsum(starts_volume)
    position = np.zeros(len(series), dtype=np.int64)
    position[members] = volume - np.maximum.accumulate(volume * starts_series) + 1

    # In this order, an item's sequels are one stretch of `members`.
    first = np.searchsorted(volume, volume, side='right')
    count = np.searchsorted(series[members], series[members], side='right') - first
    if max_sequels >= 0:
        count = np.minimum(count, max_sequels)
    sequel = members[expand_ranges(first, count)]

    edge_index = np.stack([sequel, members.repeat(count)])
    return (
        {'series': series.astype(np.int64), 'position': position},
        {'edge_index': edge_index, 'ordinal': position[sequel]},
    )


def _renumber(label: np.ndarray) -> np.ndarray:
    # The appended -1 makes sure that "none" is the lowest of the labels.
    return np.unique(np.append(label, -1), return_inverse=True)[1][:-1] - 1
