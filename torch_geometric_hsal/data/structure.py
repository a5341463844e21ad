"""Derives and checks what makes a sequel graph: ordinals, reverse and sequel edges.

A graph is checked once, so that compiled code can trust every index in it.
"""

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.typing import EdgeType

from ..events.catalogue import OTHER_SERIES, link_series
from ..events.schema import Schema, reverse_of
from ..events.targets import check_index, refuse_entry

#: The attributes in which a reverse edge cannot differ from its event.
EVENT_ATTRS = ('time', 'ordinal', 'private')
#: Nodes and events are numbered in 32 bits.
MAX_SIZE = 2**31 - 2


def rank_events(time: Tensor) -> Tensor:
    """Each event's rank by time, then by row."""
    if (time[1:] >= time[:-1]).all():
        return torch.arange(len(time), device=time.device)
    ordinal = torch.empty(len(time), dtype=torch.long, device=time.device)
    ordinal[time.argsort(stable=True)] = torch.arange(len(time), device=time.device)
    return ordinal


def incoming_types(schema: Schema) -> tuple[EdgeType, ...]:
    """Where the events join nodes of one type, the events with their roles swapped.

    The first type takes an event `j -> k` from `j` as a destination to `k` as a source,
    so that `k` may answer it. The second is its reverse.
    """
    if schema.item != f'{schema.user}_dst':
        return ()
    incoming = (schema.item, f'incoming_{schema.interacts[1]}', schema.user)
    return incoming, reverse_of(incoming)


def add_reverse_edges(data: HeteroData, schema: Schema) -> None:
    """Mirrors the events, edge for edge, so that both directions share ids."""
    data[schema.rev_interacts].edge_index = data[schema.interacts].edge_index.flip(0)
    share_event_attrs(data, schema)


def share_event_attrs(data: HeteroData, schema: Schema) -> None:
    """Gives the reverse edges the same tensors as their events, without a copy.

    Features that the reverse edges have of their own stay, and link labels are no
    attributes of the events. Incoming edges are replaced by those of the events.
    """
    events, reverse = data[schema.interacts], data[schema.rev_interacts]
    attrs = {
        key: value
        for key, value in events.items()
        if not key.startswith(('edge_label', 'edge_index'))
        and isinstance(value, Tensor)
        and value.shape[:1] == (events.num_edges,)
    }
    for key, value in attrs.items():
        if key in EVENT_ATTRS or key not in reverse:
            reverse[key] = value
    for edge_type, like in zip(incoming_types(schema), (events, reverse)):
        data[edge_type].clear()
        data[edge_type].update(attrs | {'edge_index': like.edge_index})


def add_series(
    data: HeteroData,
    schema: Schema,
    series: np.ndarray,
    number: np.ndarray,
    max_sequels: int,
) -> None:
    """Sets `series` and `position` from volume numbers, and adds sequel edges."""
    items, edges = link_series(series, number, max_sequels)
    set_arrays(data, schema.item, items)
    set_arrays(data, schema.sequel_of, edges)


def set_arrays(
    data: HeteroData, store_type: str | EdgeType, arrays: dict[str, np.ndarray]
) -> None:
    """Sets attributes of a node or edge type. The tensors share the arrays' memory."""
    for key, value in arrays.items():
        data[store_type][key] = torch.from_numpy(value)


def validate(data: HeteroData, schema: Schema) -> None:
    """Raises `ValueError` unless `data` is a valid sequel graph."""
    for edge_type in schema.edge_types:
        check_edges(data, edge_type)
        check_attr(data, edge_type, 'ordinal')
    _check_events(data, schema)
    _check_catalogue(data, schema)


def check_edges(data: HeteroData, edge_type: EdgeType) -> None:
    """Checks that an edge type's `edge_index` joins nodes that exist."""
    edge_index = data[edge_type].get('edge_index')
    name = f"'edge_index' of {edge_type}"
    if not isinstance(edge_index, Tensor) or edge_index.shape[:-1] != (2,):
        raise ValueError(f'{name} must be a tensor of shape [2, num_edges]')
    for row, node_type in enumerate(edge_type[::2]):
        size = data[node_type].num_nodes if node_type in data.node_types else None
        if size is None:
            raise ValueError(f"The node type {node_type!r} needs 'num_nodes' or 'x'")
        if max(size, edge_index.size(1)) > MAX_SIZE:
            raise ValueError(f'{edge_type} has over {MAX_SIZE:,} nodes or edges')
        check_index(edge_index[row], size, f'Row {row} of {name}')


def check_attr(data: HeteroData, store_type: str | EdgeType, key: str) -> Tensor:
    """Returns an attribute, which must be one number a node or an edge."""
    store = data[store_type]
    size = store.num_nodes if isinstance(store_type, str) else store.edge_index.size(1)
    value = store.get(key)
    name = f'{key!r} of {store_type!r}'
    if not isinstance(value, Tensor) or value.shape != (size,):
        raise ValueError(f'{name} must be a tensor of shape [{size}]')
    if value.is_floating_point():
        refuse_entry(value.isnan(), value, name, 'it must be a number')
    return value


def _check_events(data: HeteroData, schema: Schema) -> None:
    events = data[schema.interacts]
    check_index(events.ordinal, 2**62, f"'ordinal' of {schema.interacts}")
    check_attr(data, schema.interacts, 'time')
    if 'private' in events:
        check_attr(data, schema.interacts, 'private')
    incoming = [t for t in incoming_types(schema) if t in data.edge_types]
    for edge_type in (schema.rev_interacts, *incoming):
        edges, is_reverse = data[edge_type], edge_type[1].startswith('rev_')
        ends = edges.edge_index.unbind()[:: -1 if is_reverse else 1]
        pairs = [*zip(events.edge_index, ends)]
        pairs += [(events[key], edges[key]) for key in EVENT_ATTRS[:2] if key in edges]
        if not all(one is other or one.equal(other) for one, other in pairs):
            raise ValueError(
                f'{edge_type} must mirror {schema.interacts} edge for edge. After '
                f'changing the events, apply ToSequelGraph again.'
            )


def _check_catalogue(data: HeteroData, schema: Schema) -> None:
    items = data[schema.item]
    for key, low in [('series', -1), ('position', 0), ('group', -1)]:
        if key in items or key != 'group':
            value = check_attr(data, schema.item, key)
            check_index(value, 2**63, f'{key!r} of {schema.item!r}', low)
    if 'release' in items:
        check_attr(data, schema.item, 'release')

    edges = data[schema.sequel_of]
    check_index(edges.ordinal, 2**63, f"'ordinal' of {schema.sequel_of}")
    later, earlier = edges.edge_index.long()
    is_wrong = items.position[later] <= items.position[earlier]
    is_wrong |= (items.series[later] != items.series[earlier]) | (
        items.series[later] < 0
    )
    if OTHER_SERIES in edges:
        is_other = check_attr(data, schema.sequel_of, OTHER_SERIES).bool()
        is_wrong = torch.where(is_other, later == earlier, is_wrong)
    refuse_entry(
        is_wrong,
        edges.edge_index.t(),
        f"'edge_index' of {schema.sequel_of}",
        'a sequel edge runs from a later to an earlier volume of one series, and '
        'must not be made symmetric, as ToUndirected does',
    )
