"""The items of a graph, laid out for compiled code."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from .schema import Schema


class Catalogue(NamedTuple):
    """The items, as NumPy arrays with an entry for each.

    Attributes:
        series: Numbered from 0 without gaps; -1 is none.
        position: The place in the series, from 1. Editions share one.
        group: Numbered as the series are.
        release: The time from which an item is on offer; far in the past if unknown.
        opens_series: Whether someone who has taken nothing of the series begins here.
        sequel_ptr: Item `i` has the stretch `sequel_ptr[i]` to `sequel_ptr[i + 1] - 1`
            of `sequel_item` and `sequel_edge`.
        sequel_item: The later volumes that link to an item, nearest first.
        sequel_edge: Their edges' ids.
        edge_ordinal: The `ordinal` of each sequel edge, by its id.
        by_series: All items, by series and then by position.
        series_place: Where each item stands in `by_series`.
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
    def of(cls, data: HeteroData, schema: Schema) -> 'Catalogue':
        """Copies the items and the sequel edges of a checked graph.

        :meta private:
        """
        items, edges = data[schema.item], data[schema.sequel_of]
        size = items.num_nodes
        series = _renumber(items.series)
        position = to_numpy(items.position.long()).copy()
        opens_series = position <= 1
        if 'opens_series' in items:
            opens_series |= to_numpy(items.opens_series.bool())
        later, earlier = to_numpy(edges.edge_index.long())
        by_earlier = np.lexsort((position[later], earlier))
        by_series = np.lexsort((position, series))
        return cls(
            series,
            position,
            _renumber(items.get('group', torch.full((size,), -1))),
            release_times(data, schema.item),
            opens_series,
            np.searchsorted(earlier[by_earlier], np.arange(size + 1)),
            later[by_earlier],
            by_earlier,
            to_numpy(edges.ordinal.long()).copy(),
            by_series,
            np.argsort(by_series),
        )


def release_times(data: HeteroData, node_type: str) -> np.ndarray:
    """From when each node exists: the later of its `release` and `time`, if any."""
    since = np.full(data[node_type].num_nodes, -np.inf)
    for key in ('release', 'time'):
        if key in data[node_type]:
            since = np.maximum(since, node_times(data, node_type, key))
    return since


def node_times(data: HeteroData, node_type: str, key: str) -> np.ndarray:
    """The nodes' attribute `key` in 64 bits. A missing time is one long ago."""
    time, size = data[node_type][key], data[node_type].num_nodes
    if not isinstance(time, Tensor) or time.shape != (size,):
        raise ValueError(
            f'{key!r} of {node_type!r} says from when each node exists, and must be a '
            f'tensor of shape [{size}]'
        )
    if time.is_floating_point():
        return np.fmax(to_numpy(time), -np.inf)
    return to_numpy(time.long())


def to_numpy(tensor: Tensor) -> np.ndarray:
    """A tensor of any device and layout as an array that kernels take."""
    if tensor.is_floating_point():  # numba has no half precision.
        tensor = tensor.double()
    return np.ascontiguousarray(tensor.detach().cpu().numpy())


def _renumber(label: Tensor) -> np.ndarray:
    # The appended -1 makes sure that "none" is the lowest of the labels.
    return np.unique(np.append(to_numpy(label), -1), return_inverse=True)[1][:-1] - 1
