"""Adds a graph's other relations, such as clicks and genres, to a sample of events."""

import warnings
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.typing import EdgeType, NodeType

from ..data.relations import other_relations
from ..events.schema import Schema, reverse_of
from ..events.targets import to_numpy
from .arguments import Fanout
from .relation import Relation, Views
from .sample import Sample

#: The rows of an array of nodes. Those with the same `ID` and `VIEW` can be merged.
ID, GRAPH, VIEW, HOP = range(4)


class _Edges(NamedTuple):
    """The edges of one type into the nodes of one hop."""

    src: np.ndarray
    dst: np.ndarray
    edge: np.ndarray


class Neighbors:
    """Samples the other relations into the nodes of a sample, hop by hop.

    A sender that the sub-graph has already is reused, unless the new edge would bring
    it nearer to the seed. Then it is copied, so that no node's hop changes; with
    `merge`, it is reused and the hops are counted anew. New users and items are leaves,
    while nodes of other types receive edges in turn.
    """

    def __init__(
        self, data: HeteroData, schema: Schema, fanouts: dict[EdgeType, Fanout]
    ) -> None:
        self.data, self.schema = data, schema
        self.node_types = list(dict.fromkeys([*schema.node_types, *data.node_types]))
        self.edge_types = other_relations(data, schema)
        self.fanouts = fanouts
        caps = {t: fanouts[t].most for t in self.edge_types if t in fanouts}
        _warn_of_empty(data, schema, caps)
        self.relations = {
            t: Relation(data, t, schema) for t, cap in caps.items() if cap > 0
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

    @cached_property
    def reversible(self) -> list[EdgeType]:
        """The relations whose reverse has the same edges under the same ids."""
        for t in self.edge_types:
            index = self.data[t].edge_index
            if reverse_of(t) in self.edge_types and not index.flip(0).equal(
                self.data[reverse_of(t)].edge_index
            ):
                raise ValueError(
                    f'A bidirectional sub-graph needs the edges of {t} and of its '
                    f'reverse in the same order, as from ToUndirected'
                )
        return [
            t
            for t in self.edge_types
            if t[0] == t[2] or reverse_of(t) in self.edge_types
        ]

    def event_tables(self) -> list[NodeType]:
        """The timed node types through which sampled edges join users and items."""
        pairs = {frozenset(t[::2]) for t in self.relations}
        return [
            t
            for t in self.node_types[2:]
            if 'time' in self.data[t]
            and all(frozenset((t, end)) in pairs for end in self.schema.node_types)
        ]

    def add(
        self, out: Sample, view: dict[NodeType, np.ndarray], views: Views, merge: bool
    ) -> None:
        """Extends `out`, whose users and items each have a `view` among `views`."""
        num_hops = len(out.num_sampled_edges[self.schema.interacts])
        nodes = {t: np.empty((4, 0), np.int64) for t in self.node_types}
        for t in self.schema.node_types:
            hop_of = np.arange(num_hops + 1).repeat(out.num_sampled_nodes[t])
            nodes[t] = np.stack([out.node[t], out.batch[t], view[t], hop_of])
        num_receivers = {t: nodes[t].shape[1] for t in self.schema.node_types}

        none = _Edges(*np.empty((3, 0), np.int64))
        edges = {t: [none] * num_hops for t in self.edge_types}
        has_shortcut = False
        for hop in range(num_hops):
            for edge_type, relation in self.relations.items():
                sender, _, receiver = edge_type
                known = nodes[receiver][:, : num_receivers.get(receiver)]
                cap = self.fanouts[edge_type].at(hop)
                if cap == 0 or len(dst := np.flatnonzero(known[HOP] == hop)) == 0:
                    continue
                asked = (known[ID, dst], known[VIEW, dst])
                place, src, edge = relation.latest(*asked, views, cap)
                dst, reach = dst[place], num_hops if merge else hop + 1
                key = asked[1][place] * len(relation.release) + src
                src, is_first = _join(nodes[sender], key, len(relation.release), reach)
                new = known.take(dst[is_first], axis=1)
                new[ID], new[HOP] = key[is_first] % len(relation.release), hop + 1
                nodes[sender] = np.hstack([nodes[sender], new])
                if merge and len(far := src[nodes[sender][HOP, src] > hop + 1]):
                    nodes[sender][HOP, far], has_shortcut = hop + 1, True
                edges[edge_type][hop] = _Edges(src, dst, edge)

        for edge_type, hops in edges.items():
            columns = map(np.concatenate, zip(*hops))
            for values, column in zip((out.row, out.col, out.edge), columns):
                values[edge_type] = torch.from_numpy(column)
            out.num_sampled_edges[edge_type] = [len(x.edge) for x in hops]
        for node_type, found in nodes.items():
            self._set_nodes(out, node_type, found, num_hops)
        if has_shortcut:
            out.sort_by_hops()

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
    nodes: np.ndarray, key: np.ndarray, num_ids: int, reach: int
) -> tuple[np.ndarray, np.ndarray]:
    """Finds senders, given as `view * num_ids + id`, among the nodes up to a hop.

    Returns:
        Each sender's place, with new ones appended to `nodes` in the order of their
        first mentions, and a mask of those mentions.
    """
    near = np.flatnonzero(nodes[HOP] <= reach)
    # Codes are given in the order of first mentions.
    code = pd.factorize(np.append((nodes[VIEW] * num_ids + nodes[ID])[near], key))[0]
    is_first = np.diff(np.maximum.accumulate(code), prepend=-1) > 0
    is_known, is_first = np.split(is_first, [len(near)])
    place = np.append(near[is_known], nodes.shape[1] + np.arange(is_first.sum()))
    return place[code[len(near) :]], is_first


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
