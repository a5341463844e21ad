"""Graphs for someone who is known by nothing but a list of items."""

import copy

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from .index import GraphIndex
from .structure import add_reverse_edges


def with_guest(
    host: HeteroData, index: GraphIndex, items: Tensor, *, alone: bool
) -> tuple[HeteroData, GraphIndex]:
    """The graph with one more user, who takes `items` just after its last event.

    Nobody learns from the guest: counts and votes are those of `host`.

    Args:
        host: A sequel graph with no private events.
        index: Its index.
        items: The guest's items, oldest first.
        alone: Whether to leave out the others' events, which a sampler may not need.
            The cost then does not depend on their number.
    """
    schema, steps = index.schema, torch.arange(1, len(items) + 1)
    own = {
        'edge_index': torch.stack([torch.full_like(items, index.num_users), items]),
        'time': index.last_time + steps,
        'ordinal': index.last_ordinal + steps,
    }
    data = copy.copy(host)
    data[schema.user].num_nodes = index.num_users + 1
    events = data[schema.interacts]
    for key, value in own.items():
        events[key] = value if alone else torch.cat([events[key], value], dim=-1)
    add_reverse_edges(data, schema)
    return data, GraphIndex.of(data, host=index)
