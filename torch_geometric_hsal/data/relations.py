"""A graph's other relations, such as clicks, genres and friends, and their times."""

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.typing import EdgeType

from ..events.schema import Schema, reverse_of
from ..events.targets import to_numpy
from .structure import check_attr


def other_relations(data: HeteroData, schema: Schema) -> list[EdgeType]:
    """The edge types with edges, but for the events, their reverse and the sequels."""
    return [
        edge_type
        for edge_type, edges in data.edge_items()
        if edge_type not in schema.edge_types and 'edge_index' in edges
    ]


def edge_times(data: HeteroData, edge_type: EdgeType) -> np.ndarray | None:
    """A relation's `time`, or that of the reverse which it mirrors, or `None`."""
    if 'time' in data[edge_type]:
        return as_times(check_attr(data, edge_type, 'time'))
    reverse = reverse_of(edge_type)
    if reverse not in data.edge_types or 'time' not in data[reverse]:
        return None
    if not data[reverse].edge_index.flip(0).equal(data[edge_type].edge_index):
        raise ValueError(
            f"{edge_type} needs a 'time', as its reverse has one in another order"
        )
    return edge_times(data, reverse)


def row_times(data: HeteroData, node_type: str, schema: Schema) -> np.ndarray | None:
    """The `time` of nodes that stand for something that happened, or else `None`.

    Those are all timed nodes but the users and the items, which last once they exist.
    """
    if node_type in schema.node_types or node_type not in data.node_types:
        return None
    return node_times(data, node_type, 'time') if 'time' in data[node_type] else None


def release_times(data: HeteroData, node_type: str) -> np.ndarray:
    """From when each node exists: the later of its `release` and `time`, if any."""
    since = np.full(data[node_type].num_nodes, -np.inf)
    for key in ('release', 'time'):
        if key in data[node_type]:
            since = np.maximum(since, node_times(data, node_type, key))
    return since


def node_times(data: HeteroData, node_type: str, key: str) -> np.ndarray:
    """The nodes' attribute `key` in 64 bits. A missing time counts as long ago."""
    time, size = data[node_type][key], data[node_type].num_nodes
    if not isinstance(time, Tensor) or time.shape != (size,):
        raise ValueError(
            f'{key!r} of {node_type!r} says from when each node exists, and must be a '
            f'tensor of shape [{size}]'
        )
    times = as_times(time)
    return np.fmax(times, -np.inf) if time.is_floating_point() else times


def as_times(time: Tensor) -> np.ndarray:
    """Times in 64 bits, so that subtracting a window neither rounds nor overflows."""
    return to_numpy(time if torch.is_floating_point(time) else time.long())


def just_before(time: np.ndarray) -> np.ndarray:
    """The latest double below each time, with which "up to" means "before"."""
    return np.nextafter(time.astype(float), -np.inf)
