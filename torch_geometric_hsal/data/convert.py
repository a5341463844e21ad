"""Makes a sequel graph of a PyG graph, or of a feature store and a graph store."""

from typing import TypeAlias

import torch
from torch_geometric.data import Data, FeatureStore, GraphStore, HeteroData
from torch_geometric.data.remote_backend_utils import num_nodes
from torch_geometric.typing import EdgeType

from ..events.catalogue import OTHER_SERIES
from ..events.schema import Schema, reverse_of, with_two_roles
from ..events.targets import check_index
from .structure import (
    add_reverse_edges,
    add_series,
    check_attr,
    check_edges,
    rank_events,
    validate,
)

Stores: TypeAlias = tuple[FeatureStore, GraphStore]

#: The attributes of nodes that samplers read.
_NODE_ATTRS = ('time', 'release', 'series', 'position', 'group', 'opens_series')


def to_sequel_graph(
    data: Data | HeteroData, edge_type: EdgeType | None, max_sequels: int
) -> HeteroData:
    """What `ToSequelGraph` does. A `HeteroData` is changed in place."""
    if isinstance(data, Data):
        data = _to_hetero(data, edge_type or ('node', 'to', 'node'))
    edge_type = _find_events(data, edge_type)
    schema = Schema(with_two_roles(edge_type))
    if schema.interacts != edge_type:
        _split_roles(data, edge_type, schema)
    check_edges(data, schema.interacts)
    for node_type in schema.node_types:  # Loaders slice no store without it.
        data[node_type].num_nodes = data[node_type].num_nodes

    events = data[schema.interacts]
    events.edge_index = events.edge_index.long().contiguous()  # As pyg-lib needs.
    device = events.edge_index.device
    if 'time' not in events:
        events.time = torch.arange(events.num_edges, device=device)
    events.ordinal = rank_events(check_attr(data, schema.interacts, 'time'))
    if schema.rev_interacts in data.edge_types:
        old = data[schema.rev_interacts].get('edge_index')
        if old is None or not old.equal(events.edge_index.flip(0)):
            del data[schema.rev_interacts]  # Its attributes would be misaligned.
    add_reverse_edges(data, schema)

    _add_sequels(data, schema, max_sequels)
    data[schema.item].to(device, 'series', 'position')
    data[schema.sequel_of].to(device)
    validate(data, schema)
    return data


def graph_of_stores(stores: Stores, edge_type: EdgeType | None) -> HeteroData:
    """The sequel graph in a pair of stores, without the features of its nodes."""
    feature_store, graph_store = stores
    data = HeteroData()
    if any(attr.edge_type is None for attr in graph_store.get_all_edge_attrs()):
        raise ValueError("The GraphStore needs an 'edge_type' for all its edges")
    row, col, _ = graph_store.coo()
    for t in row:
        data[t].edge_index = torch.stack([row[t], col[t]])
        for node_type in t[::2]:
            data[node_type].num_nodes = num_nodes(*stores, node_type)
    for attr in feature_store.get_all_tensor_attrs():
        group, key = attr.group_name, attr.attr_name
        if group in row or (group in data.node_types and key in _NODE_ATTRS):
            value = feature_store.get_tensor(
                group_name=group, attr_name=key, index=None
            )
            data[group][key] = torch.as_tensor(value)
    events = _find_events(data, edge_type)
    if 'time' not in data[events]:  # A store may keep its edges in any order.
        raise ValueError(
            f"The FeatureStore lacks the events' times: put them there with "
            f"group_name={events} and attr_name='time', or give the sampler a graph"
        )
    return to_sequel_graph(data, events, max_sequels=16)


def _find_events(data: HeteroData, given: EdgeType | None) -> EdgeType:
    if not isinstance(data, HeteroData):
        raise TypeError(
            f'Expected a Data or HeteroData, got {type(data).__name__} '
            f'(build_graph takes tables and TemporalData)'
        )
    fits = data.edge_types
    if given is not None:
        named = (tuple(given), with_two_roles(given))
        fits = [edge_type for edge_type in fits if edge_type in named]
    for is_likely in (
        lambda edge_type: edge_type[0] != edge_type[2],
        lambda edge_type: not edge_type[1].startswith('rev_'),
        lambda edge_type: 'series' in data[edge_type[2]],
        lambda edge_type: 'time' in data[edge_type],
    ):
        fits = list(filter(is_likely, fits)) or fits
    if len(fits) != 1 or fits[0][1] == 'sequel_of':
        raise ValueError(
            f"Set 'edge_type' to the one of {data.edge_types} that holds the "
            f'events, from users to items'
        )
    return fits[0]


def _add_sequels(data: HeteroData, schema: Schema, max_sequels: int) -> None:
    items = data[schema.item]
    given = None
    if schema.sequel_of in data.edge_types:
        check_edges(data, schema.sequel_of)
        given = data[schema.sequel_of].edge_index.long()
        given = given if given.numel() > 0 else None
    if given is not None and OTHER_SERIES in data[schema.sequel_of]:
        return  # The main series alone would give other positions than `build_graph`.
    if given is None and 'series' not in items:
        series = torch.full((items.num_nodes,), -1)
        number = torch.zeros(items.num_nodes)
    else:
        series = check_attr(data, schema.item, 'series')
        check_index(series, 2**63, f"'series' of {schema.item!r}", low=-1)
        number = items.get('position')
        if isinstance(number, torch.Tensor) and number.shape == series.shape:
            items.position = number.masked_fill(series < 0, 0)  # Often NaN there.
        number = check_attr(data, schema.item, 'position')
    rank = number.unique(return_inverse=True)[1]  # numpy lacks some of the types.
    series, rank = series.long().cpu(), rank.cpu()
    apart = series
    if 'batch' in items:  # Each graph of a batch has series of its own.
        graph = check_attr(data, schema.item, 'batch').long().cpu()
        apart = graph * len(series) + series.unique(return_inverse=True)[1]
        apart[series < 0] = -1
    add_series(data, schema, apart.numpy(), rank.numpy(), max_sequels)
    items.series = series
    if given is not None:
        data[schema.sequel_of].edge_index = given
        data[schema.sequel_of].ordinal = items.position[given[0].cpu()]


def _to_hetero(data: Data, edge_type: EdgeType) -> HeteroData:
    """The same graph with a name for its nodes and its edges."""
    if edge_type[0] != edge_type[2]:
        raise ValueError(f"A Data has one node type, but 'edge_type' is {edge_type}")
    out = HeteroData()
    nodes, edges = out[edge_type[0]], out[tuple(edge_type)]
    for key, value in data.items():
        # With as many nodes as edges, PyG would take `time` for that of the nodes.
        is_time = key == 'time' and len(value) == data.num_edges
        if is_time or key.startswith('edge_') or data.is_edge_attr(key):
            edges[key] = value
        elif key != 'num_nodes':
            (nodes if data.is_node_attr(key) else out)[key] = value
    nodes.num_nodes = data.num_nodes
    return out


def _split_roles(data: HeteroData, edge_type: EdgeType, schema: Schema) -> None:
    """Makes events within one node type lead to a copy of that type."""
    check_edges(data, edge_type)
    data[schema.item].update(data[schema.user].to_dict())
    data[schema.interacts].update(data[edge_type].to_dict())
    del data[edge_type], data[reverse_of(edge_type)]
