"""Checks a graph and copies it to an `EventStore`, which is cached for that graph."""

import copy
import weakref
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary
from torch_geometric.data import HeteroData
from torch_geometric.typing import EdgeType

from .._compat import tensor_version
from ..events.catalogue import Catalogue
from ..events.content import CONTENT_ATTRS, VECTOR, WORD, WORD_WEIGHT
from ..events.feedback import FEEDBACK_ATTRS, KIND, LIKING, MAX_KINDS, PREDICTED
from ..events.schema import Schema
from ..events.store import EventStore
from ..events.targets import to_numpy
from .relations import release_times
from .structure import check_attr, validate

#: What samplers read. Users give graphs; the recommender has its store already.
Events: TypeAlias = HeteroData | EventStore

_STORES = WeakIdKeyDictionary()
_COPIED_ATTRS = {
    *('edge_index', 'ordinal', 'time', 'private'),
    *('series', 'position', 'group', 'release', 'withdrawn', 'opens_series'),
    *CONTENT_ATTRS,
    *FEEDBACK_ATTRS,
}


def store_of(data: Events, edge_type: EdgeType | None = None) -> EventStore:
    """The store of a graph, built once for as long as its tensors stay the same."""
    if isinstance(data, EventStore):
        return data
    schema = Schema.of(data, edge_type)
    key = data[schema.interacts].ordinal
    if not isinstance(key, Tensor):
        validate(data, schema)  # Raises the error that says so.
    if key not in _STORES or _STORES[key][0] != _state(data, schema):
        link_store(data, _copy_to_store(data, schema))
    return _STORES[key][1]


def is_same_graph(one: EventStore, other: EventStore) -> bool:
    """Whether two stores have the same events, under the same ids, and catalogue."""
    if one is other:
        return True
    same_shape = (one.num_users, [*one.columns]) == (other.num_users, [*other.columns])
    arrays = ((*x.columns.values(), *x.catalogue) for x in (one, other))
    return same_shape and all(map(np.array_equal, *arrays))


def with_vectors(data: HeteroData, key: str) -> EventStore:
    """The store of a graph, with the items' attribute `key` as their vectors."""
    store = copy.copy(store_of(data))
    store.content = store.content | {VECTOR: _item_matrix(data, key)}
    return store


def link_store(data: HeteroData, store: EventStore) -> None:
    """Caches `store` as that of `data`, until the graph changes."""
    _STORES[data[store.schema.interacts].ordinal] = _state(data, store.schema), store


def state_of(
    data: HeteroData, node_types: Sequence[str], edge_types: Sequence[EdgeType]
) -> list[Any]:
    """A value that changes whenever what samplers copy from these stores does."""
    return [data[node_type].num_nodes for node_type in node_types] + [
        (name, _Identity(value))
        for store_type in (*node_types, *edge_types)
        for name, value in data[store_type].items()
        if name in _COPIED_ATTRS and isinstance(value, Tensor)
    ]


def _state(data: HeteroData, schema: Schema) -> list[Any]:
    return state_of(data, schema.node_types, schema.edge_types)


class _Identity:
    """Compares a tensor by identity and in-place version, without keeping it alive."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = weakref.ref(tensor)
        self.version = tensor_version(tensor)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, _Identity)
            and self.tensor() is other.tensor()
            and self.version == other.version
        )


def _copy_to_store(data: HeteroData, schema: Schema) -> EventStore:
    validate(data, schema)
    events = data[schema.interacts]
    ordinal, time = to_numpy(events.ordinal.long()), to_numpy(events.time)
    user, item = to_numpy(events.edge_index.int())
    columns = {
        'user': user,
        'item': item,
        'time': time.astype(np.result_type(time, np.int64), copy=False),
        'ordinal': ordinal,
    }
    if 'private' in events and events.private.any():
        columns['private'] = to_numpy(events.private.bool())
    for key, dtype in [
        (LIKING, torch.float),
        (KIND, torch.int),
        (PREDICTED, torch.bool),
    ]:
        if key in events:
            value = check_attr(data, schema.interacts, key).detach().cpu()
            columns[key] = (
                value.clamp(0, 1 if key == LIKING else MAX_KINDS - 1).to(dtype).numpy()
            )
    rows = edge = np.arange(len(ordinal), dtype=np.int32)
    if (ordinal[1:] <= ordinal[:-1]).any():
        edge = np.argsort(ordinal).astype(np.int32)
    columns = {name: column[edge] for name, column in columns.items()}
    _check_order(columns['ordinal'], columns['time'], edge, schema)
    if edge is not rows:
        columns['edge'] = edge
    if np.array_equal(columns['ordinal'], rows):
        del columns['ordinal']
    num_users = data[schema.user].num_nodes
    items = data[schema.item]
    content = {x: _item_matrix(data, x) for x in CONTENT_ATTRS if x in items}
    if len({getattr(content.get(x), 'shape', None) for x in (WORD, WORD_WEIGHT)}) > 1:
        raise ValueError(f'{WORD!r} and {WORD_WEIGHT!r} must be of one shape')
    catalogue, withdrawn = _catalogue(data, schema), _withdrawn(data, schema)
    return EventStore(columns, num_users, catalogue, schema, content, withdrawn)


def _withdrawn(data: HeteroData, schema: Schema) -> np.ndarray | None:
    """The items' `withdrawn`, which is a mask or has times, with `inf` for never."""
    if 'withdrawn' not in data[schema.item]:
        return None
    value = to_numpy(check_attr(data, schema.item, 'withdrawn'))
    if value.dtype == bool:
        return np.where(value, -np.inf, np.inf)
    return value.astype(float)


def _catalogue(data: HeteroData, schema: Schema) -> Catalogue:
    items, edges = data[schema.item], data[schema.sequel_of]
    keys = ('series', 'position', 'group', 'opens_series')
    return Catalogue.of(
        {key: to_numpy(items[key]) for key in keys if key in items}
        | {'release': release_times(data, schema.item)},
        {key: to_numpy(edges[key]) for key in ('edge_index', 'ordinal')},
    )


def _item_matrix(data: HeteroData, key: str) -> np.ndarray:
    """A checked copy of an attribute that has a row for each item."""
    item = Schema.of(data).item
    value, size = data[item].get(key), data[item].num_nodes
    if not isinstance(value, Tensor) or value.dim() != 2 or len(value) != size:
        raise ValueError(f'{key!r} of {item!r} must be a tensor of shape [{size}, *]')
    value = (
        value.detach().to_dense().to('cpu', torch.int if key == WORD else torch.float)
    )
    if not value.isfinite().all() or (key == WORD_WEIGHT and (value < 0).any()):
        raise ValueError(f'{key!r} of {item!r} has an entry that is no valid weight')
    return value.numpy().copy()


def _check_order(
    ordinal: np.ndarray, time: np.ndarray, edge: np.ndarray, schema: Schema
) -> None:
    for bad, problem in [
        (ordinal[1:] == ordinal[:-1], 'have the same ordinal'),
        (time[1:] < time[:-1], 'have ordinals against their times'),
    ]:
        if bad.any():
            at = bad.argmax()
            raise ValueError(
                f'The edges {edge[at]} and {edge[at + 1]} of {schema.interacts} '
                f'{problem}. ToSequelGraph sets ordinals.'
            )
