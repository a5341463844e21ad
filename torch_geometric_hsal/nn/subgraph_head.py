import math
import warnings
from typing import Any

import torch
from torch import Tensor
from torch.nn import Linear, Module, ModuleList, Parameter
from torch_geometric.data import HeteroData
from torch_geometric.nn.module_dict import ModuleDict
from torch_geometric.typing import EdgeType, Metadata, NodeType
from torch_geometric.utils import scatter

from ..events.schema import INTERACTS, NUM_TRENDS, ItemPool, Schema, with_two_roles
from .checks import refuse_scripting
from .losses import merge_logits, merged_softmax_loss
from .path_conv import PathConv
from .paths import Route, Walk, plan_routes

#: The trends; whether it is in a series, a later volume, and so far untaken.
_NUM_ITEM_FEATURES = NUM_TRENDS + 3


class SubgraphHead(Module):
    r"""Scores the items of each seed's sub-graph by the paths that lead to them.

    A narrow state starts at the seed, and each layer sends it one hop outward along
    every relation of the batch:

    .. math::
        \mathbf{m}_i^{l, r} &= \sum_{j \to_r i} \mathbf{h}_j^{l - 1} \odot
        \mathrm{gate}_{l, r}(j \to i)

        \mathbf{h}_i^l &= \mathbf{z}_i \odot \exp(\mathbf{W}_l [\mathbf{z}_i \Vert
        \mathbf{f}_i]), \quad \mathbf{z}_i = \log(1 + \textstyle\sum_r
        \mathbf{m}_i^{l, r})

    An event's gate depends on its age and on its distance, in its sender's history,
    from the event that led there. Events are the edges with a `time`, and the nodes
    with one, but for users and items. A sequel's gate depends on the offset in the
    series, and any edge's on its `edge_attr` and the magnitude of its `edge_weight`.
    :math:`\mathbf{f}` holds a node's degree and an item's popularity.

    Every item has a base logit: its popularity, plus any other model's score. An item
    that the seed reaches has a second one, from an MLP of all its
    :math:`\log(1 + \mathbf{m})`, and its probability is the sum of both entries. No
    weight belongs to a node, so a trained head works on any graph of the same types
    and the same unit of time. Ages below one unit count alike.

    It takes the batches of a :class:`SequelSampler` from any loader, and the disjoint
    batches of PyG's `NeighborLoader`. Only :class:`NextItemLoader` tells it the items'
    popularity, so apply it with the loader that it was trained with.

    Args:
        metadata: The node and edge types, from `data.metadata()`.
        channels: The width of the states. (default: :obj:`16`)
        num_layers: The length of the longest paths. (default: :obj:`3`)
        hidden_channels: The width of the MLP's hidden layer. (default: :obj:`32`)
        edge_type: The events, from users to items. Only its two node types matter.
            By default, the relation `interacts`, or else the first that leads to nodes
            with sequel edges, or else the first between two node types.
            (default: :obj:`None`)
        fused: If :obj:`False`, never use the fused kernel. (default: :obj:`True`)

    Example:
        >>> from torch_geometric_hsal import (
        ...     NextItemLoader, SequelSampler, build_graph, leave_one_out)
        >>> data, _ = build_graph({'user': [0] * 5, 'item': range(5)})
        >>> data, targets = leave_one_out(data).train
        >>> (batch,) = NextItemLoader(data, SequelSampler(data), targets)
        >>> SubgraphHead(data.metadata())(batch).shape
        torch.Size([2, 5])
    """

    __prepare_scriptable__ = refuse_scripting

    def __init__(
        self,
        metadata: Metadata,
        channels: int = 16,
        num_layers: int = 3,
        *,
        hidden_channels: int = 32,
        edge_type: EdgeType | None = None,
        fused: bool = True,
    ) -> None:
        super().__init__()
        self.edge_types = edge_types = [tuple(t) for t in metadata[1]]
        self.user, self.item = _find_events(edge_types, edge_type)[::2]
        self.channels = channels
        self.routes = plan_routes(edge_types, self.user, self.item, num_layers)
        if not any(self.routes):
            raise ValueError(
                f'No path of {num_layers} hops leads from {self.user!r} to '
                f'{self.item!r} along {edge_types}'
            )
        self.layers: Any = ModuleList()  # Of nested ModuleDicts.
        for depth, routes in enumerate(self.routes):
            layer = {x: ModuleDict() for x in ('against', 'along', 'read', 'scale')}
            for route in routes:
                way, name = _names(route)
                layer[way][name] = PathConv(channels, depth == 0, fused)
                width = channels + 1
                if route.receiver == self.item:
                    width += _NUM_ITEM_FEATURES
                    read = Linear(channels, hidden_channels, bias=False)
                    layer['read'][f'{way}_{name}'] = read
                if route.receiver in self._senders(depth + 1):
                    layer['scale'][f'of_{route.receiver}'] = Linear(width, channels)
            self.layers.append(ModuleDict(layer))
        self.lin_features = Linear(_NUM_ITEM_FEATURES + 1, hidden_channels)
        self.lin_out = Linear(hidden_channels, 1)
        self.trend_weight = Parameter(torch.empty(NUM_TRENDS))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draws new weights."""
        for name, module in self.named_modules():
            if isinstance(module, Linear | PathConv):
                module.reset_parameters()
            if isinstance(module, Linear) and '.scale.' in name:
                torch.nn.init.zeros_(module.weight)
                torch.nn.init.zeros_(module.bias)
        torch.nn.init.constant_(self.trend_weight, 0.25)
        # Lets the few sampled items start with a fair share against all the others.
        torch.nn.init.ones_(self.lin_out.bias)

    def forward(
        self,
        batch: HeteroData,
        scores: Tensor | None = None,
        num_items: int | None = None,
    ) -> Tensor:
        """Scores every item, taken ones too: its log-probability, up to a constant.

        Args:
            batch: A sub-graph for each of `T` seeds.
            scores: `[T, num_items]`. Another model's logits, to improve on. An item
                with `-inf` keeps it. (default: :obj:`None`)
            num_items: The size of the catalogue, for a batch that is not from
                :class:`NextItemLoader`. By default that of `scores`, or else one more
                than the batch's highest item.

        Returns:
            `[T, num_items]`.
        """
        walk, item = self._walk(batch), batch[self.item].n_id
        row = walk.graph_of(self.item)
        num_items = num_items or getattr(batch, 'num_items', None)
        if scores is None:
            if num_items is None:
                num_items = int(item.max()) + 1 if item.numel() else 0
            base, given = self.trend_weight.new_zeros(walk.num_seeds, num_items), None
        else:
            shape = [walk.num_seeds, num_items or scores.size(-1)]
            if list(scores.shape) != shape:
                raise ValueError(
                    f"'scores' must have the shape {shape}, got {list(scores.shape)}"
                )
            # Whatever a model's offset, scores that prefer no item become 0.
            base = scores.log_softmax(dim=1) + math.log(shape[1])
            given = base[row, item].nan_to_num(neginf=0)
        if (trend := getattr(batch, 'catalogue_trend', None)) is not None:
            base = base + self._mix(trend, batch[self.user].trend_step)
        elif 'trend' in batch[self.item]:
            raise ValueError(
                'Scoring all items needs the popularity of all, which a batch lacks if '
                "it has 'negatives' or 'candidates', or is too large. Use a loader "
                "without them or with a smaller 'batch_size', or set trends=False in "
                'training too.'
            )
        logit = self._node_logits(batch, walk, given)
        return merge_logits(base, row, item, _pool_copies(logit, row, item, base.shape))

    def loss(self, batch: HeteroData, scores: Tensor | None = None) -> Tensor:
        """The mean cross-entropy of the labels of a :class:`NextItemLoader` batch.

        With the loader's `negatives`, which do not go with `scores`, it is a sampled
        softmax, whose cost does not depend on the size of the catalogue. With
        `multi_label`, each seed counts alike, however many labels it has. The arguments
        are those of :meth:`forward`.
        """
        users, negatives = batch[self.user], getattr(batch, 'negatives', None)
        y = users.y
        seed = users.get('y_batch', torch.arange(len(y), device=y.device))
        if scores is not None or not isinstance(negatives, ItemPool):
            losses = -self(batch, scores).log_softmax(dim=1)[seed, y]
        else:
            losses = self._sampled_losses(batch, seed, y, negatives)
        if 'y_batch' in users:
            losses = scatter(losses, seed, dim_size=len(users.input_id), reduce='mean')
        return losses.mean()

    def _sampled_losses(
        self, batch: HeteroData, seed: Tensor, y: Tensor, negatives: ItemPool
    ) -> Tensor:
        """The sampled softmax loss of each label `y`, which is of that `seed`."""
        assert negatives.target_trend is not None
        walk = self._walk(batch)
        row, logit = walk.graph_of(self.item), self._node_logits(batch, walk, None)
        label, node = seed << 32 | y, row.long() << 32 | batch[self.item].n_id
        labels = label.sort().values
        place = torch.searchsorted(labels, node).clamp(max=len(y) - 1)
        is_own = labels.index_select(0, place) == node
        own = walk.select(is_own)
        own_logit = logit[own].masked_fill(~is_own[own], -torch.inf)
        of_label = torch.searchsorted(labels, label)  # Repeats share the first place.
        return merged_softmax_loss(
            negatives.target_trend.to(logit.dtype) @ self.trend_weight.view(-1, 1),
            _logsumexp(own_logit, place[own], len(y)).index_select(0, of_label),
            _logsumexp(logit, row, walk.num_seeds).index_select(0, seed),
            self._mix(negatives.trend, negatives.step),
            negatives,
        )

    def _walk(self, batch: HeteroData) -> Walk:
        if not any(route.edge_type in batch.edge_types for route in self.routes[0]):
            raise ValueError(
                f'The head is for the edge types {self.edge_types}, and the batch has '
                f'{batch.edge_types}'
            )
        for edge_type, edges in batch.edge_items():
            if edge_type not in self.edge_types and edges.num_edges > 0:
                message = f"{edge_type} takes no part: the head's 'metadata' lacks it"
                warnings.warn(message, stacklevel=2)
        like = self.trend_weight.new_empty(0, self.channels)
        convs = (
            conv
            for layer in self.layers
            for way in ('against', 'along')
            for conv in layer[way].values()
        )
        return Walk(batch, self.user, self.item, all(x.may_fuse(like) for x in convs))

    def _node_logits(
        self, batch: HeteroData, walk: Walk, given: Tensor | None
    ) -> Tensor:
        """Each item node's second logit, or `-inf` if the seed does not reach it."""
        trend, features = self._item_features(batch)
        given = trend.new_zeros(len(trend)) if given is None else given.to(trend.dtype)
        hidden = self.lin_features(torch.cat([features, given.view(-1, 1) / 4], dim=1))
        is_scored = torch.zeros_like(given, dtype=torch.bool)
        x = {
            self.user: walk.is_seed.view(-1, 1).to(trend.dtype).repeat(1, self.channels)
        }
        for depth, (layer, routes) in enumerate(zip(self.layers, self.routes)):
            senders, total = self._senders(depth + 1), {}
            for route, rows, edge_index, inputs in walk.advance(routes, not senders):
                way, name = _names(route)
                out = layer[way][name](x[route.sender], edge_index, len(rows), **inputs)
                if (node_type := route.receiver) == self.item:
                    read = layer['read'][f'{way}_{name}']
                    hidden.index_add_(0, rows, read(out.log1p()))
                if node_type in senders:
                    if node_type not in total:
                        size = batch[node_type].num_nodes
                        total[node_type] = out.new_zeros(size, self.channels)
                    total[node_type].index_add_(0, rows, out)
            is_scored = is_scored | walk.is_reached(self.item)
            x = {
                t: self._update(layer['scale'][f'of_{t}'], walk, t, sums, features)
                for t, sums in total.items()
            }
        logit = 3 * self.lin_out(hidden.relu()).view(-1) + trend @ self.trend_weight
        return (logit + given).masked_fill(~is_scored, -torch.inf)

    def _update(
        self, lin: Module, walk: Walk, node_type: NodeType, sums: Tensor, items: Tensor
    ) -> Tensor:
        """The nodes' next states. A gate can divide them by a power of the degree."""
        is_reached = walk.is_reached(node_type)
        rows = walk.select(is_reached)
        state = sums.index_select(0, rows).log1p() * is_reached[rows].view(-1, 1)
        degree = walk.degree(node_type)[rows].to(state.dtype).log1p().view(-1, 1)
        inputs = [state, degree / 2, *([items[rows]] if node_type == self.item else [])]
        gate = (4 * (lin(torch.cat(inputs, dim=1)) / 4).tanh()).exp()
        return torch.zeros_like(sums).index_copy_(0, rows, state * gate)

    def _item_features(self, batch: HeteroData) -> tuple[Tensor, Tensor]:
        """The item nodes' trends, and all their features."""
        items = batch[self.item]
        trend = self.trend_weight.new_zeros(items.num_nodes, NUM_TRENDS)
        position = items.position if 'position' in items else trend[:, 0]
        is_cold = torch.zeros_like(position, dtype=torch.bool)
        if 'trend' in items:
            trend, is_cold = items.trend.to(trend.dtype), items.trend[:, -1] == 0
        flags = torch.stack([position > 0, position > 1, is_cold], dim=1)
        return trend, torch.cat([trend / 2, flags.to(trend.dtype)], dim=1)

    def _mix(self, trend: Tensor, step: Tensor) -> Tensor:
        """`[T, N]` popularity logits, from `[S, 3, N]` trends and each seed's step."""
        logits = self.trend_weight @ trend.to(self.trend_weight.dtype)
        return logits.index_select(0, step).to(self.trend_weight.dtype)

    def _senders(self, depth: int) -> list[NodeType]:
        """The node types that send in a layer."""
        routes = self.routes[depth] if depth < len(self.routes) else []
        return [route.sender for route in routes]


def _find_events(edge_types: list[EdgeType], given: EdgeType | None) -> EdgeType:
    if given is not None:
        return with_two_roles(given) if with_two_roles(given) in edge_types else given
    fits = [t for t in edge_types if not t[1].startswith('rev_')]
    for is_likely in (
        lambda t: set(Schema(t).edge_types) <= set(edge_types),
        lambda t: t[1] == INTERACTS[1],
        lambda t: t[0] != t[2],
    ):
        fits = list(filter(is_likely, fits)) or fits
    # A batch shows whether the seeds' type is wrong, but not whether the items' is.
    if len({t[2] for t in fits if t[0] == fits[0][0]}) != 1:
        raise ValueError(f"Set 'edge_type' to the events among {edge_types}")
    return fits[0]


def _names(route: Route) -> tuple[str, str]:
    """The keys of a route's module. Explainers look it up by the second."""
    return 'against' if route.against else 'along', '__'.join(route.edge_type)


def _pool_copies(logit: Tensor, row: Tensor, item: Tensor, shape: torch.Size) -> Tensor:
    """Where an item has several nodes in a sub-graph, one gets the logits of all."""
    node = torch.arange(len(item), dtype=torch.int, device=item.device)
    chosen = node.new_empty(shape).index_put_((row, item), node)[row, item]
    return _logsumexp(logit, chosen.long(), len(item)).view(-1)


def _logsumexp(logit: Tensor, row: Tensor, num_rows: int) -> Tensor:
    """`[num_rows, 1]`. An empty row gets a very low number, and a gradient of zero."""
    info = torch.finfo(logit.dtype)
    top = logit.new_full((num_rows,), info.min / 2)
    top = top.scatter_reduce(0, row, logit.detach(), 'amax')
    total = scatter((logit - top.index_select(0, row)).exp(), row, dim_size=num_rows)
    return (top + (total + info.tiny).log()).view(-1, 1)
