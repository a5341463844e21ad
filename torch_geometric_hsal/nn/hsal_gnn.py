from typing import Any

import torch
from torch import Tensor
from torch.nn import Embedding, LayerNorm, Linear, Module, ModuleList
from torch.nn.parameter import is_lazy
from torch_geometric.data import HeteroData
from torch_geometric.nn.inits import reset
from torch_geometric.typing import Adj, EdgeType, NodeType
from torch_geometric.utils import is_sparse

from ..events.schema import INTERACTS, NUM_GAPS
from ..ops import dropout
from .checks import check_edge_type, check_node_types
from .hsal_conv import HSALConv


class HSALGNN(Module):
    r"""The network of `"Heterogeneous Sequel-Aware Graph Neural Networks for
    Sequential Learning" <https://arxiv.org/abs/2506.05625>`_.

    .. math::
        \mathrm{score}(u, i) = [\mathbf{h}_u^0 \Vert \dots \Vert \mathbf{h}_u^L]^\top
        \mathbf{W}_P \mathbf{e}_i

    It works in three steps, each of which can be called or replaced: :meth:`embed`,
    :meth:`forward` and :meth:`score`. :meth:`encode` runs the first two on a batch.
    An item's vector comes from :meth:`encode_items`, for input and for scoring alike.

    Args:
        num_users: The number of users.
        num_items: The number of items.
        hidden_channels: The size of the embeddings and layers. (default: :obj:`50`)
        num_layers: The number of :class:`HSALConv` layers. (default: :obj:`3`)
        dropout: The dropout probability of the features. (default: :obj:`0.3`)
        timeline: Set it for batches from :class:`TimelineSampler`. A user node then
            starts from its `item_id`'s embedding, and users have none of their own.
            (default: :obj:`False`)
        time_gaps: Whether a timeline's nodes also start from an embedding of their
            `gap`, the logarithm of the time since the user's previous event.
            (default: :obj:`False`)
        residual: Whether the layers are residual. Their input is then scaled by
            :math:`\sqrt{d}`, and the query is
            :math:`\mathrm{LayerNorm}(\mathbf{h}_u^L)`. (default: :obj:`False`)
        edge_type: The edge type of the events.
            (default: :obj:`('user', 'interacts', 'item')`)
        **kwargs: Further arguments of :class:`HSALConv`, such as `heads`. With
            `edge_dim`, :meth:`encode` reads a batch's `edge_attr`.

    Example:
        >>> from torch_geometric_hsal import (
        ...     NextItemLoader, SequelSampler, build_graph, leave_one_out)
        >>> data, _ = build_graph({'user': [0] * 5, 'item': range(5)})
        >>> data, targets = leave_one_out(data).train
        >>> batch = next(iter(NextItemLoader(data, SequelSampler(data), targets)))
        >>> model = HSALGNN(num_users=1, num_items=5)
        >>> model.score(model.encode(batch)).shape
        torch.Size([2, 5])
    """

    def __init__(
        self,
        num_users: int,
        num_items: int,
        hidden_channels: int = 50,
        num_layers: int = 3,
        *,
        dropout: float = 0.3,
        timeline: bool = False,
        time_gaps: bool = False,
        residual: bool = False,
        edge_type: EdgeType = INTERACTS,
        **kwargs: Any,
    ) -> None:
        super().__init__()
        if num_layers < 1:
            raise ValueError(f"'num_layers' must be positive, got {num_layers}")
        if time_gaps and not timeline:
            raise ValueError("'time_gaps' needs timeline=True")
        self.schema = check_edge_type(edge_type)
        self.dropout = dropout
        self.residual = residual

        width = hidden_channels
        self.user_embedding = None if timeline else Embedding(num_users, width)
        self.item_embedding = Embedding(num_items, width)
        self.gap_embedding = Embedding(NUM_GAPS, width, 0) if time_gaps else None
        kwargs |= {'dropout': dropout, 'residual': residual, 'edge_type': edge_type}
        self.convs = ModuleList(HSALConv(width, **kwargs) for _ in range(num_layers))
        self.readout: LayerNorm | Linear = LayerNorm(width)
        if not residual:
            self.readout = Linear((num_layers + 1) * width, width, bias=False)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Resets all learnable parameters of the module."""
        for table in (self.user_embedding, self.item_embedding, self.gap_embedding):
            if table is not None:
                torch.nn.init.normal_(table.weight, std=0.05 if self.residual else 0.1)
        if self.gap_embedding is not None:  # Row 0, for no gap, is never trained.
            torch.nn.init.zeros_(self.gap_embedding.weight[0])
        reset(self.convs)
        reset(self.readout)
        if not self.residual:
            # Without skip connections, smaller weights would shrink the signal so much
            # that weight decay outweighs the gradient.
            gain = torch.nn.init.calculate_gain('tanh')
            for name, weight in self.named_parameters():
                is_matrix = 'embedding' not in name and name.endswith('weight')
                if is_matrix and not is_lazy(weight):
                    torch.nn.init.xavier_uniform_(weight, gain)

    def encode_items(self, item: Tensor | None = None) -> Tensor:
        """The items' embeddings, which are both the layers' input and what is scored.

        Override it to add features of the items.

        Args:
            item: The items' indices. :obj:`None` means all. (default: :obj:`None`)
        """
        return self.item_embedding.weight if item is None else self.item_embedding(item)

    def embed(self, batch: HeteroData) -> dict[NodeType, Tensor]:
        """The input features of a batch's nodes.

        Override it to add features that are not to be scored, such as the users'. Its
        result for a node must depend on that node's attributes alone, as :meth:`encode`
        may call it on a batch with one copy of each node.
        """
        check_node_types('batch', batch.node_types, self.schema.node_types)
        user, item = self.schema.node_types
        x_item = self.encode_items(_ids(batch, item))
        if self.user_embedding is not None:
            return {user: self.user_embedding(_ids(batch, user)), item: x_item}

        if 'item_id' not in batch[user]:
            raise ValueError(
                'timeline=True needs the batches of a TimelineSampler (in a PyG loader '
                'with workers, with filter_per_worker=True)'
            )
        taken = batch[user].item_id  # -1 for a user who has taken nothing.
        x_user = self.encode_items(taken.clamp(min=0)) * (taken >= 0).view(-1, 1)
        x_dict = {user: x_user, item: x_item}
        if self.gap_embedding is not None:
            x_dict = {
                t: x + self.gap_embedding(batch[t].gap) for t, x in x_dict.items()
            }
        return x_dict

    def forward(
        self,
        x_dict: dict[NodeType, Tensor],
        edge_index_dict: dict[EdgeType, Adj],
        edge_ordinal_dict: dict[EdgeType, Tensor],
        num_sampled_nodes_dict: dict[NodeType, list[int]] | None = None,
        num_sampled_edges_dict: dict[EdgeType, list[int]] | None = None,
        row_dict: dict[NodeType, Tensor] | None = None,
        edge_attr_dict: dict[EdgeType, Tensor] | None = None,
    ) -> Tensor:
        """The query vector of each user node.

        Given a sampler's counts for each hop, each layer computes only the nodes
        that can still reach a seed, and only the seeds' queries are returned.

        Args:
            x_dict: The input features, as from :meth:`embed`.
            edge_index_dict: The edges.
            edge_ordinal_dict: Each edge's `ordinal`.
            num_sampled_nodes_dict: The number of sampled nodes at each hop.
                (default: :obj:`None`)
            num_sampled_edges_dict: The number of sampled edges at each hop.
                (default: :obj:`None`)
            row_dict: If given, each node's row in `x_dict`. (default: :obj:`None`)
            edge_attr_dict: With `edge_dim`, the features of the events and of their
                reverse edges. (default: :obj:`None`)
        """
        user = self.schema.user
        nodes, edges = num_sampled_nodes_dict, num_sampled_edges_dict
        if (nodes is None) != (edges is None):
            raise ValueError('Trimming needs the counts of both nodes and edges')
        if edges is not None and any(map(is_sparse, edge_index_dict.values())):
            raise ValueError('Trimming needs edge indices: matrices reorder the edges')
        num_seeds = None if nodes is None else nodes[user][0]
        if self.residual:
            # Embeddings small enough to score with would drown in the layers' updates.
            scale = self.item_embedding.embedding_dim**0.5
            x_dict = {
                t: dropout(scale * x, self.dropout, self.training)
                for t, x in x_dict.items()
            }
        seeds = slice(num_seeds) if row_dict is None else row_dict[user][:num_seeds]
        states = [x_dict[user][seeds]]

        for layer, conv in enumerate(self.convs):
            num_dst = None
            if nodes is not None and edges is not None:
                hops = len(self.convs) - layer
                num_dst = {t: sum(counts[:hops]) for t, counts in nodes.items()}
                size = {t: sum(counts[:hops]) for t, counts in edges.items()}
                edge_index_dict = {
                    t: index[:, : size[t]]
                    for t, index in edge_index_dict.items()
                    if t in size
                }
                edge_ordinal_dict = _first_rows(edge_ordinal_dict, size)
                edge_attr_dict = edge_attr_dict and _first_rows(edge_attr_dict, size)
            x_dict = conv(
                x_dict,
                edge_index_dict,
                edge_ordinal_dict,
                edge_attr_dict,
                num_dst_dict=num_dst,
                row_dict=None if layer else row_dict,
            )
            states.append(x_dict[user][:num_seeds])
        return self.readout(states[-1] if self.residual else torch.cat(states, dim=1))

    def score(self, query: Tensor) -> Tensor:
        """`[T, num_items]` scores from `[T, hidden_channels]` query vectors."""
        return query @ self.encode_items().t()

    def encode(self, batch: HeteroData) -> Tensor:
        """The query vectors of a batch's seeds, or of all users of a whole graph.

        Layers are trimmed where the batch has counts for each hop. On the CPU, the
        first projects each distinct node once, so that copies share a dropout mask.
        """
        check_node_types('batch', batch.node_types, self.schema.node_types)
        distinct, row_dict = batch, None
        # A GPU would have to stop and tell the host how many nodes are distinct.
        if self.user_embedding is not None and self.user_embedding.weight.is_cpu:
            distinct, row_dict = self._distinct_nodes(batch)
        nodes = batch.collect('num_sampled_nodes', allow_empty=True) or None
        edges = batch.collect('num_sampled_edges', allow_empty=True) or None
        hops = len(edges[self.schema.rev_interacts]) if edges else len(self.convs)
        if self.user_embedding is None and hops < len(self.convs):
            # A target's score would then depend on the other targets of its timeline.
            raise ValueError(
                f'The timeline has {hops} hops: give TimelineSampler '
                f'num_hops={len(self.convs)}, the number of layers'
            )
        edge_dicts = (batch.edge_index_dict, batch.ordinal_dict)
        attrs = None
        if self.convs[0].edge_dim is not None:
            attrs = batch.collect('edge_attr', allow_empty=True)
        query = self(self.embed(distinct), *edge_dicts, nodes, edges, row_dict, attrs)
        mask = batch[self.schema.user].get('target_mask')
        return query if nodes or mask is None else query[mask]

    def _distinct_nodes(
        self, batch: HeteroData
    ) -> tuple[HeteroData, dict[NodeType, Tensor]]:
        """A graph with one copy of each node, and where each node's copy is."""
        distinct, row_dict = HeteroData(), {}
        for node_type in self.schema.node_types:
            n_id = _ids(batch, node_type)
            ids, row = _unique(n_id)
            copy = torch.empty_like(ids)
            copy[row] = torch.arange(len(row), device=row.device)
            row_dict[node_type] = row
            distinct[node_type].update({'n_id': ids, 'num_nodes': len(ids)})
            for key, value in batch[node_type].items():
                if isinstance(value, Tensor) and value.shape[:1] == n_id.shape:
                    distinct[node_type][key] = value[copy]
        return distinct, row_dict


def _first_rows(
    values: dict[EdgeType, Tensor], size: dict[EdgeType, int]
) -> dict[EdgeType, Tensor]:
    return {t: value[: size.get(t)] for t, value in values.items()}


def _ids(batch: HeteroData, node_type: NodeType) -> Tensor:
    store = batch[node_type]
    if 'n_id' in store:
        return store.n_id
    return torch.arange(store.num_nodes, device=batch.edge_stores[0].edge_index.device)


def _unique(ids: Tensor) -> tuple[Tensor, Tensor]:
    if len(ids) == 0 or int(ids.max()) > 8 * len(ids):
        return ids.unique(return_inverse=True)
    present = ids.bincount() > 0  # Counting beats sorting while ids are dense.
    return present.nonzero().view(-1), (present.cumsum(0) - 1).index_select(0, ids)
