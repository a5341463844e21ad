"""Adds a graph's other relations, such as clicks and genres, to a sample of events."""

import warnings
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.typing import EdgeType, NodeType

from ..data.relations import other_relations, reverse_of
from ..events.schema import Schema
from ..events.targets import to_numpy
from .arguments import check_cap
from .relation import Relation, Views
from .sample import Sample

NumNeighbors: TypeAlias = int | Mapping[EdgeType, int] | None

#: The rows of an array of nodes. Nodes of one `VIEW` may stand in for each other.
ID, GRAPH, VIEW, HOP = range(4)

_EVENT_CAPS = (
    "The events are capped by 'max_items_per_user', 'num_hops' and, in SequelSampler, "
    "'max_users_per_item'."
)


class _Edges(NamedTuple):
    """The edges of one type into the nodes of one hop."""

    src: np.ndarray
    dst: np.ndarray
    edge: np.ndarray


class Neighbors:
    """Samples the other relations into the nodes of a sample, hop by hop.

    A sender that the sub-graph has already, and no further from the seed, is that
    node. Otherwise it is a new one, so that no node's distance ever changes. New users
    and items are leaves, while nodes of other types receive edges in turn.
    """

    def __init__(
        self, data: HeteroData, schema: Schema, num_neighbors: NumNeighbors
    ) -> None:
        self.data, self.schema = data, schema
        self.node_types = list(dict.fromkeys([*schema.node_types, *data.node_types]))
        self.edge_types = other_relations(data, schema)
        caps = check_caps(num_neighbors, self.edge_types)
        _warn_of_empty(data, schema, caps)
        self.relations = {
            t: Relation(data, t, cap, schema) for t, cap in caps.items() if cap > 0
        }

    def fits(self, data: HeteroData) -> bool:
        """Whether `data` has the sampled relations as they are here, times included."""
        read = {x for t in self.relations for x in (t, t[0], t[2])}
        if not read <= {*data.node_types, *data.edge_types}:
            return False
        return all(
            _is_same(data[x].get(key), self.data[x].get(key))
            for x in read
            for key in ('edge_index', 'time', 'release')
        )

    def event_tables(self) -> list[NodeType]:
        """The timed node types through which sampled edges join users and items."""
        pairs = {frozenset(t[::2]) for t in self.relations}
        return [
            t
            for t in self.node_types[2:]
            if 'time' in self.data[t]
            and all(frozenset((t, end)) in pairs for end in self.schema.node_types)
        ]

    def add(self, out: Sample, view: dict[NodeType, np.ndarray], views: Views) -> None:
        """Extends `out`, whose users and items each have a `view` among `views`."""
        num_hops = len(out.num_sampled_edges[self.schema.interacts])
        nodes = {t: np.empty((4, 0), np.int64) for t in self.node_types}
        for t in self.schema.node_types:
            hop_of = np.arange(num_hops + 1).repeat(out.num_sampled_nodes[t])
            nodes[t] = np.stack([out.node[t], out.batch[t], view[t], hop_of])
        num_receivers = {t: nodes[t].shape[1] for t in self.schema.node_types}

        none = _Edges(*np.empty((3, 0), np.int64))
        edges = {t: [none] * num_hops for t in self.edge_types}
        for hop in range(num_hops):
            for edge_type, relation in self.relations.items():
                sender, _, receiver = edge_type
                known = nodes[receiver][:, : num_receivers.get(receiver)]
                dst = np.flatnonzero(known[HOP] == hop)
                if len(dst) == 0:
                    continue
                asked = (known[ID, dst], known[VIEW, dst])
                place, src, edge = relation.latest(*asked, views)
                senders = known[:, dst[place]]
                senders[ID], senders[HOP] = src, hop + 1
                nodes[sender], src = _join(
                    nodes[sender], senders, len(relation.release)
                )
                edges[edge_type][hop] = _Edges(src, dst[place], edge)

        for edge_type, hops in edges.items():
            columns = map(np.concatenate, zip(*hops))
            for values, column in zip((out.row, out.col, out.edge), columns):
                values[edge_type] = torch.from_numpy(column)
            out.num_sampled_edges[edge_type] = [len(x.edge) for x in hops]
        for node_type, found in nodes.items():
            self._set_nodes(out, node_type, found, num_hops)

    def _set_nodes(
        self, out: Sample, node_type: NodeType, nodes: np.ndarray, num_hops: int
    ) -> None:
        """Puts the nodes of one type into `out`, in the order of their hops."""
        if node_type in self.schema.node_types:
            added = torch.from_numpy(nodes[ID, len(out.node[node_type]) :])
            out.extend_node_attrs(node_type, added, node_type == self.schema.item)
        out.node[node_type] = torch.from_numpy(nodes[ID])
        out.batch[node_type] = torch.from_numpy(nodes[GRAPH])
        counts = np.bincount(nodes[HOP], minlength=num_hops + 1)
        out.num_sampled_nodes[node_type] = counts.tolist()
        if (np.diff(nodes[HOP]) < 0).any():
            out.sort_nodes(node_type, torch.from_numpy(nodes[HOP].argsort(stable=True)))


def _is_same(one: Tensor | None, other: Tensor | None) -> bool:
    if one is other or one is None or other is None:
        return one is other
    return np.array_equal(to_numpy(one), to_numpy(other), equal_nan=True)


def _join(
    nodes: np.ndarray, senders: np.ndarray, num_ids: int
) -> tuple[np.ndarray, np.ndarray]:
    """Appends the senders that `nodes` lack, and says where each sender stands."""
    near = np.flatnonzero(nodes[HOP] <= senders[HOP].max(initial=-1))
    both = np.hstack([nodes[:, near], senders])
    _, first, inverse = np.unique(
        both[VIEW] * num_ids + both[ID], return_index=True, return_inverse=True
    )
    is_new = first >= len(near)
    place = nodes.shape[1] + is_new.cumsum() - 1
    place[~is_new] = near[first[~is_new]]
    return np.hstack([nodes, both[:, first[is_new]]]), place[inverse[len(near) :]]


def check_caps(given: NumNeighbors, others: list[EdgeType]) -> dict[EdgeType, int]:
    """The cap of each relation that is named, or whose reverse is."""
    if not isinstance(given, Mapping):
        if given is not None and (not others or isinstance(given, list | tuple)):
            raise ValueError(
                f"'num_neighbors' takes one whole number, or a dict of them, for the "
                f'relations beside the events and the sequels: {others}. Got '
                f'{given!r}. {_EVENT_CAPS}'
            )
        given = {} if given is None else dict.fromkeys(others, given)
    for edge_type in given:
        if edge_type not in others:
            raise ValueError(
                f"'num_neighbors' names {edge_type!r}, which is none of the relations "
                f'beside the events and the sequels: {others}. {_EVENT_CAPS}'
            )
    caps = {reverse_of(t): cap for t, cap in given.items()} | dict(given)
    return {t: check_cap('num_neighbors', caps[t]) for t in others if t in caps}


def _warn_of_empty(data: HeteroData, schema: Schema, caps: dict[EdgeType, int]) -> None:
    reached = set(schema.node_types)
    for _ in caps:
        reached |= {t[0] for t, cap in caps.items() if cap > 0 and t[2] in reached}
    unnamed = [
        t for t in other_relations(data, schema) if t not in caps and data[t].num_edges
    ]
    cut_off = [t for t, cap in caps.items() if cap > 0 and t[2] not in reached]
    for edge_types, advice in [
        (unnamed, "give 'num_neighbors' a number for each, or 0 if that is meant"),
        (cut_off, 'they lead away from the seeds; ToUndirected adds their reverse'),
    ]:
        if edge_types:
            message = f'Batches will have no edges of {edge_types}: {advice}'
            warnings.warn(message, stacklevel=6)
