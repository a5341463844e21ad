"""A graph's other relations, such as clicks, genres and friends, and their times."""

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.typing import EdgeType

from ..events.catalogue import node_times, to_numpy
from ..events.schema import Schema
from .validate import check_attr


def other_relations(data: HeteroData, schema: Schema) -> list[EdgeType]:
    """The edge types with edges, but for the events, their reverse and the sequels."""
    return [
        edge_type
        for edge_type, edges in data.edge_items()
        if edge_type not in schema.edge_types and 'edge_index' in edges
    ]


def reverse_of(edge_type: EdgeType) -> EdgeType:
    """The type of the same edges the other way round, as `ToUndirected` names it."""
    src, name, dst = edge_type
    return (dst, name[4:] if name.startswith('rev_') else f'rev_{name}', src)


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


def as_times(time: Tensor) -> np.ndarray:
    """Times in 64 bits, in which taking a window off neither rounds nor wraps."""
    return to_numpy(time if torch.is_floating_point(time) else time.long())


def just_before(time: np.ndarray) -> np.ndarray:
    """The latest double below each time, with which "up to" means "before"."""
    return np.nextafter(time.astype(float), -np.inf)
