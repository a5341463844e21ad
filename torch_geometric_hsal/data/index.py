"""A graph laid out for compiled code: by user, by item and by series."""

import weakref
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary
from torch_geometric.data import HeteroData

from .._jit import bare_kernel, inner_kernel, kernel
from .schema import Schema
from .validate import validate

#: A cutoff that every event lies before.
END = 2**62


class Log(NamedTuple):
    """Events in *slots*: grouped by user, and oldest first within a user."""

    user_ptr: np.ndarray  # User u has the slots user_ptr[u] to user_ptr[u + 1] - 1.
    user: np.ndarray
    item: np.ndarray
    ordinal: np.ndarray
    time: np.ndarray
    edge: np.ndarray
    private: np.ndarray
    item_ptr: np.ndarray  # Item i has that stretch of the next two, oldest first.
    taker_slot: np.ndarray
    taker_ordinal: np.ndarray


class Catalogue(NamedTuple):
    """The items. Series and groups are numbered from 0 without gaps; -1 is none."""

    series: np.ndarray
    position: np.ndarray
    group: np.ndarray
    release: np.ndarray
    sequel_ptr: np.ndarray  # Item i has that stretch of the next three.
    sequel_item: np.ndarray
    sequel_edge: np.ndarray
    sequel_ordinal: np.ndarray
    shelf: np.ndarray  # All items, by series and then by position.
    shelf_place: np.ndarray  # Where each item stands in `shelf`.


class GraphIndex:
    """The checked, sorted copy of a graph that samplers and baselines read.

    Args:
        data: A sequel graph.
        host: The index whose `public` and `catalogue` a guest's graph shares.

    Attributes:
        log: All events.
        public: The events that are not private; all that a user may learn from
            other users.
        catalogue: The items.
    """

    def __init__(self, data: HeteroData, host: 'GraphIndex | None' = None) -> None:
        self.schema = schema = Schema.of(data)
        if host is None:
            validate(data, schema)
        self.num_users: int = data[schema.user].num_nodes
        self.num_items: int = data[schema.item].num_nodes

        events = data[schema.interacts]
        ordinal, time = _numpy(events.ordinal.long()), _numpy(events.time)
        edge = np.arange(len(ordinal))
        if (ordinal[1:] <= ordinal[:-1]).any():
            edge = np.argsort(ordinal)
        self._ordinal = ordinal[edge]
        self._time = time[edge].astype(np.result_type(time, np.int64), copy=False)
        self._check_order(edge)

        user, item = _numpy(events.edge_index.long())
        private = np.zeros(len(edge), dtype=bool)
        if 'private' in events:
            private = _numpy(events.private.bool())
        columns = (user, item, ordinal, time, private, self.num_users, self.num_items)
        self.log = _sort_log(edge, *columns)
        self.public: Log = self.log
        if host is not None:
            self.public = host.public
        elif private.any():
            self.public = _sort_log(edge[~private[edge]], *columns)
        self.catalogue: Catalogue = (
            _sort_catalogue(data, schema) if host is None else host.catalogue
        )

    @classmethod
    def of(cls, data: HeteroData, host: 'GraphIndex | None' = None) -> 'GraphIndex':
        """The index of `data`, built once for as long as its tensors stay the same."""
        schema = Schema.of(data)
        key = data[schema.interacts].ordinal
        state = [data[node_type].num_nodes for node_type in schema.node_types] + [
            (name, _Identity(value))
            for store_type in (schema.item, *schema.edge_types)
            for name, value in data[store_type].items()
            if name in _INDEXED_ATTRS and isinstance(value, Tensor)
        ]
        if not isinstance(key, Tensor):
            return cls(data)  # Raises the error that says so.
        if key not in _INDEXES or _INDEXES[key][0] != state:
            _INDEXES[key] = (state, cls(data, host))
        return _INDEXES[key][1]

    @property
    def last_ordinal(self) -> int:
        return int(self._ordinal[-1]) if len(self._ordinal) else -1

    @property
    def last_time(self) -> float:
        return self._time[-1].item() if len(self._time) else 0

    def cutoff_at(self, time: np.ndarray) -> np.ndarray:
        """The ordinal of the last event up to each time, or -1."""
        count = np.searchsorted(self._time, time, side='right')
        return _take(self._ordinal, count - 1, default=-1)

    def first_since(self, time: np.ndarray) -> np.ndarray:
        """The ordinal of the first event from each time on, or `END`."""
        return _take(self._ordinal, np.searchsorted(self._time, time), default=END)

    def time_at(self, cutoff: np.ndarray) -> np.ndarray:
        """The time of the last event up to each cutoff."""
        count = np.searchsorted(self._ordinal, cutoff, side='right')
        return _take(self._time, count - 1, default=-END)

    def _check_order(self, edge: np.ndarray) -> None:
        for bad, problem in [
            (self._ordinal[1:] == self._ordinal[:-1], 'have the same ordinal'),
            (self._time[1:] < self._time[:-1], 'have ordinals against their times'),
        ]:
            if bad.any():
                at = bad.argmax()
                raise ValueError(
                    f'The edges {edge[at]} and {edge[at + 1]} of '
                    f'{self.schema.interacts} {problem}. ToSequelGraph sets ordinals.'
                )


_INDEXES = WeakIdKeyDictionary()
_INDEXED_ATTRS = frozenset(
    [
        'edge_index',
        'ordinal',
        'time',
        'private',
        'series',
        'position',
        'group',
        'release',
    ]
)


class _Identity:
    """Equal for one tensor until it is written to; does not keep it alive."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = weakref.ref(tensor)
        self.version = 0 if tensor.is_inference() else tensor._version

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, _Identity)
            and self.tensor() is other.tensor()
            and self.version == other.version
        )


@inner_kernel
def end_at(ordinal: np.ndarray, start: int, stop: int, cutoff: int) -> int:
    """The place after the last of `ordinal[start:stop]` that is up to `cutoff`."""
    size = stop - start
    while size > 0:  # No branch to mispredict.
        half = size >> 1
        start += (size - half) * (ordinal[start + half] <= cutoff)
        size = half
    return start


@bare_kernel
def history_end(log: Log, user: int, cutoff: int) -> int:
    """The slot after the user's last event up to `cutoff`."""
    start, stop = log.user_ptr[user], log.user_ptr[user + 1]
    return end_at(log.ordinal, start, stop, cutoff)


@kernel
def history_ends(log: Log, user: np.ndarray, cutoff: np.ndarray) -> np.ndarray:
    """`history_end` for many users."""
    end = np.empty(len(user), np.int64)
    for k in range(len(user)):
        end[k] = history_end(log, user[k], cutoff[k])
    return end


@bare_kernel
def takers_end(log: Log, item: int, cutoff: int) -> int:
    """The place in `log.taker_slot` after the item's last event up to `cutoff`."""
    start, stop = log.item_ptr[item], log.item_ptr[item + 1]
    return end_at(log.taker_ordinal, start, stop, cutoff)


def _sort_log(
    edges: np.ndarray,
    user: np.ndarray,
    item: np.ndarray,
    ordinal: np.ndarray,
    time: np.ndarray,
    private: np.ndarray,
    num_users: int,
    num_items: int,
) -> Log:
    """Two counting sorts of `edges`, which come oldest first.

    It moves one column at a time: all at once overflow the cache on a large log.
    """
    user_ptr, slot = _places(edges, user, num_users)
    item_ptr, taker = _places(edges, item, num_items)
    edge = _scattered(edges, slot, np.int32)
    return Log(
        user_ptr,
        np.repeat(np.arange(num_users, dtype=np.int32), np.diff(user_ptr)),
        item.astype(np.int32)[edge],
        ordinal[edge],
        time[edge].astype(np.float64, copy=False),
        edge,
        private[edge],
        item_ptr,
        _scattered(slot, taker, np.int32),
        _scattered(ordinal[edges], taker, np.int64),
    )


@kernel
def _places(
    edges: np.ndarray, node: np.ndarray, num_nodes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Where each node's stretch begins, and each edge's place, in a stable sort."""
    count = np.zeros(num_nodes + 1, np.int64)
    for edge in edges:
        count[node[edge] + 1] += 1
    ptr = count.cumsum()
    free, place = ptr.copy(), np.empty(len(edges), np.int32)
    for k, edge in enumerate(edges):
        place[k] = free[node[edge]]
        free[node[edge]] += 1
    return ptr, place


def _scattered(values: np.ndarray, place: np.ndarray, dtype: type) -> np.ndarray:
    out: np.ndarray = np.empty(len(values), dtype)
    out[place] = values
    return out


def _sort_catalogue(data: HeteroData, schema: Schema) -> Catalogue:
    items, edges = data[schema.item], data[schema.sequel_of]
    size = items.num_nodes
    series = _renumber(items.series)
    position = _numpy(items.position.long()).copy()
    release = items.get('release', torch.full((size,), -torch.inf))
    later, earlier = _numpy(edges.edge_index.long())
    by_earlier = np.lexsort((position[later], earlier))
    shelf = np.lexsort((position, series))
    return Catalogue(
        series,
        position,
        _renumber(items.get('group', torch.full((size,), -1))),
        _numpy(release).astype(np.float64),
        np.searchsorted(earlier[by_earlier], np.arange(size + 1)),
        later[by_earlier],
        by_earlier,
        _numpy(edges.ordinal.long())[by_earlier],
        shelf,
        np.argsort(shelf),
    )


def _renumber(label: Tensor) -> np.ndarray:
    # The appended -1 makes sure that "none" is the lowest of the labels.
    return np.unique(np.append(_numpy(label), -1), return_inverse=True)[1][:-1] - 1


def _take(values: np.ndarray, at: np.ndarray, default: int) -> np.ndarray:
    out = np.full(len(at), default, dtype=values.dtype)
    inside = (at >= 0) & (at < len(values))
    out[inside] = values[at[inside]]
    return out


def _numpy(tensor: Tensor) -> np.ndarray:
    if tensor.is_floating_point():  # numba has no half precision.
        tensor = tensor.double()
    return np.ascontiguousarray(tensor.detach().cpu().numpy())
