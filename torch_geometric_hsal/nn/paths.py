"""Walks a batch outward from its seeds, and describes each edge that it takes.

This is the part of `SubgraphHead` that has no weights.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.typing import EdgeType, NodeType

from ..events.schema import reverse_of
from ..ops.attention_plain import latest_first

#: The recency of a node that the walk has not reached.
_UNREACHED = 2**31
#: In place of a row's missing time.
_LONG_AGO = -(2.0**62)


# No NamedTuple: in torch 2.7, `torch.compile` silently misreads the properties of one.
@dataclass(frozen=True)
class Route:
    """One way to take the edges of a type.

    Samplers point edges at the seed, so the way outward is `against` them.
    """

    edge_type: EdgeType
    against: bool

    @property
    def sender(self) -> NodeType:
        return self.edge_type[2 if self.against else 0]

    @property
    def receiver(self) -> NodeType:
        return self.edge_type[0 if self.against else 2]


class Step(NamedTuple):
    """The edges of a route in one layer, and what `PathConv` reads of them.

    The second row of `edge_index` holds places in `receivers`.
    """

    route: Route
    receivers: Tensor
    edge_index: Tensor
    features: dict[str, Tensor]


def plan_routes(
    edge_types: list[EdgeType], user: NodeType, item: NodeType, num_layers: int
) -> list[list[Route]]:
    """Each layer's routes that lie on some path from a seed to an item."""
    routes = [Route(t, True) for t in edge_types]
    routes += [Route(t, False) for t in edge_types if reverse_of(t) not in edge_types]
    layers, reached = [], {user}
    for _ in range(num_layers):
        layers.append([route for route in routes if route.sender in reached])
        reached = {route.receiver for route in layers[-1]}
    needed = {item}
    for layer in reversed(layers):
        layer[:] = [route for route in layer if route.receiver in needed]
        needed = {item} | {route.sender for route in layer}
    return layers


class Walk:
    """The seeds of a batch, and the nodes that the latest layer has reached from them.

    Args:
        batch: Disjoint sub-graphs, each with one seed.
        user: The type of the seeds.
        item: The type of the nodes to score.
        prune: Whether to leave out the edges and nodes that the walk does not reach.
            Otherwise no shape depends on the data, as explainers, compilers and GPUs
            prefer. The result is the same, as an unreached node sends zeros.
    """

    def __init__(
        self, batch: HeteroData, user: NodeType, item: NodeType, prune: bool
    ) -> None:
        self.batch, self.user, self.item, self.prune = batch, user, item, prune
        self.device = batch.edge_stores[0].edge_index.device
        self.is_seed, self.num_seeds = self._find_seeds()
        self._now = self._find_times()
        # For each node, the seed's rank of the latest event that leads to it.
        self._recency = {user: torch.where(self.is_seed, 0, _UNREACHED)}
        # By relation, the ordinal of the event by which that path arrives.
        self._arrival: dict[EdgeType, Tensor] = {}
        self._is_first = True

    def graph_of(self, node_type: NodeType) -> Tensor:
        """The number of each node's seed."""
        nodes = self.batch[node_type]
        return nodes.batch if 'batch' in nodes else self._full(node_type, 0)

    def is_reached(self, node_type: NodeType) -> Tensor:
        """A mask of the nodes that the latest layer has reached."""
        if node_type not in self._recency:
            return self._full(node_type, 0).bool()
        return self._recency[node_type] < _UNREACHED

    def degree(self, node_type: NodeType) -> Tensor:
        """How many edges were sampled for each node."""
        degree = self._full(node_type, 0)
        for (_, _, receiver), edges in self.batch.edge_items():
            if receiver == node_type:
                node = edges.edge_index[1].long()
                degree.index_add_(0, node, torch.ones_like(node))
        return degree

    def select(self, mask: Tensor) -> Tensor:
        """The indices that a mask marks, or all of them if nothing is pruned."""
        if self.prune:
            return mask.nonzero().view(-1)
        return torch.arange(mask.size(0), device=self.device)

    def advance(self, routes: list[Route], is_last: bool) -> list[Step]:
        """Takes one layer's routes from the nodes that are reached."""
        recency: dict[NodeType, Tensor] = {}
        arrival: dict[EdgeType, Tensor] = {}
        steps = []
        for route, edge, src, dst in self._edges(routes):
            features, order = self._describe(route, edge, src, dst)
            via = self._recency[route.sender].index_select(0, src)
            if self._is_first and order is not None:
                via = (via - 1 - features['offset']).clamp(max=_UNREACHED)
            best = self._full(route.receiver, _UNREACHED)
            best = best.scatter_reduce(0, dst, via, 'amin')
            recency[route.receiver] = best.minimum(recency.get(route.receiver, best))
            if order is not None and not is_last:
                is_best = (via == best.index_select(0, dst)) & (via < _UNREACHED)
                start = order.new_full(best.shape, -(2**63))
                latest = torch.where(is_best, order, -(2**63))
                arrival[reverse_of(route.edge_type)] = start.scatter_reduce(
                    0, dst, latest, 'amax'
                )
            has_edge = best < _UNREACHED
            if self.prune:
                dst = (has_edge.cumsum(0) - 1).index_select(0, dst)
            edge_index = torch.stack([src, dst])
            steps.append(Step(route, self.select(has_edge), edge_index, features))
        if self.user in recency:  # A path that came back would only repeat the others.
            recency[self.user] = recency[self.user].masked_fill(
                self.is_seed, _UNREACHED
            )
        self._recency, self._arrival, self._is_first = recency, arrival, False
        return steps

    def _edges(
        self, routes: list[Route]
    ) -> Iterator[tuple[Route, Tensor, Tensor, Tensor]]:
        """Each route that the batch has, with its edges' numbers and ends."""
        for route in routes:
            is_there = route.edge_type in self.batch.edge_types
            if is_there and route.sender in self._recency:
                index = self.batch[route.edge_type].edge_index.long()
                src, dst = (index[1], index[0]) if route.against else index.unbind(0)
                edge = self.select(self.is_reached(route.sender).index_select(0, src))
                yield route, edge, src.index_select(0, edge), dst.index_select(0, edge)

    def _describe(
        self, route: Route, edge: Tensor, src: Tensor, dst: Tensor
    ) -> tuple[dict[str, Tensor], Tensor | None]:
        """The edges' features, and for events also the numbers that order them."""
        edges, senders = self.batch[route.edge_type], self.batch[route.sender]
        features = {
            key: edges[key].index_select(0, edge)
            for key in ('edge_attr', 'edge_weight')
            if key in edges
        }
        if route.edge_type[1] == 'sequel_of' and 'position' in senders:
            features['offset'] = (senders.position[dst] - senders.position[src]).long()
        if (time := self._times(route.edge_type)) is None:
            return features, None
        time = time.index_select(0, edge)
        order = edges.ordinal.index_select(0, edge) if 'ordinal' in edges else time
        order = _as_integers(order)
        if 'time' not in edges and not self._is_row(route.receiver):
            return features, order  # The edge into the row has had its rank and age.
        now = self._now.index_select(0, self.graph_of(route.sender))
        features['age'] = now.index_select(0, src) - time
        features['offset'] = self._places(route, src, order)
        return features, order

    def _times(self, edge_type: EdgeType) -> Tensor | None:
        """The edges' own times, or else those of the rows that they join."""
        edges = self.batch[edge_type]
        if 'time' in edges and edge_type[1] != 'sequel_of':
            return edges.time
        times = [
            self.batch[node_type].time.nan_to_num(_LONG_AGO)[edges.edge_index[end]]
            for end, node_type in enumerate(edge_type[::2])
            if self._is_row(node_type)
        ]
        return times[0].maximum(times[-1]) if times else None

    def _is_row(self, node_type: NodeType) -> bool:
        """Whether such nodes stand for something that happened, as in RelBench."""
        is_lasting = node_type in (self.user, self.item)
        return not is_lasting and 'time' in self.batch[node_type]

    def _places(self, route: Route, src: Tensor, order: Tensor) -> Tensor:
        """How many of its sender's events each lies after the one that led there.

        A sender that no such event led to counts from now: its latest event is at -1.
        """
        zeros = self._full(route.sender, 0)
        count = zeros.index_add(0, src, torch.ones_like(src))
        first = count.cumsum(0) - count
        arrival = self._arrival.get(route.edge_type) if route.against else None
        if arrival is None:
            origin = first - 1
        else:
            is_later = order > arrival.index_select(0, src)
            later = zeros.index_add(0, src, is_later.long())
            origin = first + torch.where(arrival > -(2**63), later, -1)
        place = torch.arange(src.size(0), device=self.device)
        if not (self.prune and _is_latest_first(src, order)):
            place = torch.empty_like(place).scatter(0, latest_first(src, order), place)
        return origin.index_select(0, src) - place

    def _find_seeds(self) -> tuple[Tensor, int]:
        users = self.batch[self.user]
        if 'gap' in users and 'item_id' in users:
            raise ValueError('SubgraphHead needs the sub-graphs of a SequelSampler')
        links = [
            edges.input_id
            for edge_type, edges in self.batch.edge_items()
            if 'input_id' in edges and self.user in edge_type[::2]
        ]
        if 'input_id' in users or links:
            count = (users.input_id if 'input_id' in users else links[0]).size(0)
            is_seed = torch.arange(users.num_nodes, device=self.device) < count
        elif 'target_mask' in users:
            is_seed, count = users.target_mask, int(users.target_mask.sum())
        else:
            raise ValueError(
                f'The batch has no seeds of the type {self.user!r}. For others, set '
                f"the head's 'edge_type'."
            )
        if 'batch' not in users and count > 1:
            raise ValueError(
                'Each seed needs a sub-graph of its own: set disjoint=True'
            )
        return is_seed, count

    def _find_times(self) -> Tensor:
        """Each seed's time, or that of its sub-graph's last event if that is later."""
        given = [
            store[key][: self.num_seeds]
            for store in (self.batch[self.user], *self.batch.edge_stores)
            for key in ('seed_time', 'edge_label_time')
            if key in store
        ]
        # Doubles blur nanosecond times by less than a microsecond.
        now = torch.full((self.num_seeds,), -torch.inf, device=self.device).double()
        now = given[0].double() if given else now
        stores = (*self.batch.node_stores, *self.batch.edge_stores)
        if given and not any('time' in store for store in stores):
            raise ValueError(
                "The seeds have times, but no node or edge has the attribute 'time', "
                'which SubgraphHead reads. Give the times that name.'
            )
        for edge_type, edges in self.batch.edge_items():
            if (time := self._times(edge_type)) is not None:
                graph = self.graph_of(edge_type[2]).index_select(0, edges.edge_index[1])
                now = now.scatter_reduce(0, graph, time.double(), 'amax')
        return now

    def _full(self, node_type: NodeType, value: int) -> Tensor:
        size = (self.batch[node_type].num_nodes,)
        return torch.full(size, value, dtype=torch.long, device=self.device)


def _is_latest_first(src: Tensor, order: Tensor) -> bool:
    """Whether edges are sorted by sender and then latest first, as sampled ones are."""
    step = src.diff()
    return bool(((step > 0) | ((step == 0) & (order[1:] <= order[:-1]))).all())


def _as_integers(time: Tensor) -> Tensor:
    """Whole numbers in the order of the times."""
    if not time.is_floating_point():
        return time.long()
    bits = time.double().view(torch.long)  # These rise with a float's magnitude.
    return torch.where(bits < 0, -(bits & (2**63 - 1)), bits)
