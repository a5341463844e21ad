from collections.abc import Callable, Mapping
from functools import partialmethod
from typing import Any, Literal, get_args

import torch
from torch import Tensor
from torch.nn import Identity, LayerNorm, Module, ReLU, Sequential, Tanh
from torch.utils.hooks import RemovableHandle
from torch_geometric.nn import Linear, MessagePassing
from torch_geometric.nn.inits import reset
from torch_geometric.nn.module_dict import ModuleDict
from torch_geometric.typing import Adj, EdgeType, NodeType
from torch_geometric.utils import is_sparse

from .._compat import PROPAGATE_HOOKS
from ..events.schema import INTERACTS
from ..ops import dropout
from .checks import check_edge_type, check_node_types, refuse_scripting
from .recency_attention_conv import RecencyAttentionConv
from .sequel_conv import Positional, SequelConv

FusionMode = Literal['sum', 'mean', 'concat', 'attention']


class HSALConv(MessagePassing):
    r"""The sequel-aware layer of `"Heterogeneous Sequel-Aware Graph Neural Networks
    for Sequential Learning" <https://arxiv.org/abs/2506.05625>`_.

    .. math::
        \mathbf{h}_u' &= \tanh(\mathbf{W}_4 [\mathrm{long}_u \Vert \mathrm{short}_u
        \Vert \mathbf{h}_u])

        \mathbf{h}_i' &= \tanh(\mathbf{W}_3 [\mathrm{MLP}([\mathrm{long}_i \Vert
        \mathrm{short}_i]) + \mathrm{seq}_i \Vert \mathbf{h}_i])

    The long-term and short-term attention are those of :class:`RecencyAttentionConv`
    on :math:`\mathbf{z} = \mathbf{W}\,\mathrm{dropout}(\mathbf{h})`, with one
    :math:`\mathbf{W}` for each node type. :math:`\mathrm{seq}` is :class:`SequelConv`.
    Other node types pass through, and other edge types are ignored.

    Args:
        in_channels: The size of each input sample: one number, a pair for users and
            items, or a dict by node type. -1 derives it from the first input. An input
            of another size than `out_channels` first goes through a linear layer.
        out_channels: The size of each output sample. :obj:`None` means `in_channels`.
            (default: :obj:`None`)
        heads: The number of attention heads, which share `out_channels` equally.
            (default: :obj:`1`)
        edge_dim: The number of the events' edge features, if any. They are added to the
            attention's keys and values. -1 derives it from the first input.
            (default: :obj:`None`)
        fusion: How the sequel term joins the other two: `'sum'`, `'mean'`,
            `'concat'` (one linear layer over all three) or `'attention'` (learned
            weights over the three). (default: :obj:`'sum'`)
        positional: The encoding of a sequel's position in its series: `'sinusoidal'`,
            `'rotary'` or `'none'`. (default: :obj:`'sinusoidal'`)
        sequels: If `False`, there is no sequel term, which gives DGSR's layer.
            (default: :obj:`True`)
        residual: If `True`, messages are computed from
            :math:`\mathrm{LayerNorm}(\mathbf{h})`, and the update is
            :math:`\mathbf{h} + \mathrm{dropout}(\mathrm{FFN}([\mathrm{message} \Vert
            \mathrm{LayerNorm}(\mathbf{h})]))`, which is then the only dropout.
            (default: :obj:`False`)
        num_ranks: The number of recency ranks with embeddings of their own. Older
            neighbours share the last. (default: :obj:`50`)
        dropout: The dropout probability of the features. (default: :obj:`0.0`)
        attention_dropout: The dropout probability of the attention weights.
            (default: :obj:`0.0`)
        edge_type: The edge type of the events, from which all type names follow.
            (default: :obj:`('user', 'interacts', 'item')`)
        fused: If `False`, never use the fused kernels. (default: :obj:`True`)

    Shapes:
        - **input:** dicts of features `[N, in_channels]`, of edge indices `[2, E]`
          in any order or sparse matrices `[N_dst, N_src]`, of ordinals `[E]`, and
          optionally of edge features `[E, edge_dim]`
        - **output:** a dict of features `[N, out_channels]`

    Example:
        >>> from torch_geometric_hsal import build_graph
        >>> data, _ = build_graph({'user': [0, 0, 1], 'item': [0, 1, 2]})
        >>> x_dict = {'user': torch.randn(2, 8), 'item': torch.randn(3, 8)}
        >>> HSALConv(8)(x_dict, data.edge_index_dict, data.ordinal_dict)['user'].shape
        torch.Size([2, 8])
    """

    __prepare_scriptable__ = refuse_scripting

    def __init__(
        self,
        in_channels: int | tuple[int, int] | Mapping[NodeType, int],
        out_channels: int | None = None,
        *,
        heads: int = 1,
        edge_dim: int | None = None,
        fusion: FusionMode = 'sum',
        positional: Positional = 'sinusoidal',
        sequels: bool = True,
        residual: bool = False,
        num_ranks: int = 50,
        dropout: float = 0.0,
        attention_dropout: float = 0.0,
        edge_type: EdgeType = INTERACTS,
        fused: bool = True,
    ) -> None:
        super().__init__(aggr=None)
        self.explain = False  # Explainers are to look at the relations only.
        width = in_channels if out_channels is None else out_channels
        if not isinstance(width, int) or width < 1:
            raise ValueError(f"'out_channels' is needed for in_channels={in_channels}")
        for name, p in [('dropout', dropout), ('attention_dropout', attention_dropout)]:
            if not 0 <= p <= 1:
                raise ValueError(f'{name!r} must lie between 0 and 1, got {p}')
        self.in_channels = in_channels
        self.out_channels = width
        self.heads = heads
        self.edge_dim = edge_dim
        self.residual = residual
        self.dropout = dropout
        schema = check_edge_type(edge_type)
        # Plain tuples, as torch 2.7 cannot compile a named tuple's properties.
        self.node_types, self.edge_types = schema.node_types, schema.edge_types
        if isinstance(in_channels, int):
            in_channels = dict.fromkeys(self.node_types, in_channels)
        elif isinstance(in_channels, tuple | list) and len(in_channels) == 2:
            in_channels = dict(zip(self.node_types, in_channels))
        if not isinstance(in_channels, Mapping):
            raise TypeError(
                f"'in_channels' must be an int, a pair or a dict, got {in_channels!r}"
            )
        check_node_types('in_channels', in_channels, self.node_types)

        self.convs = ModuleDict()
        for relation in (schema.interacts, schema.rev_interacts):
            self.convs[relation] = RecencyAttentionConv(
                width,
                width,
                heads=heads,
                edge_dim=edge_dim,
                num_ranks=num_ranks,
                dropout=attention_dropout,
                project=False,
                fused=fused,
            )
        if sequels:
            conv = SequelConv(width, positional=positional, fused=fused)
            self.convs[schema.sequel_of] = conv
        self.fusion = Fusion(width, fusion, sequels)

        self.inputs, self.norms, self.lins, self.updates = (
            ModuleDict() for _ in range(4)
        )
        for node_type, num_terms in zip(schema.node_types, (3, 2)):
            given = in_channels[node_type]
            self.inputs[node_type] = (
                Identity() if given == width else Linear(given, width)
            )
            self.norms[node_type] = LayerNorm(width) if residual else Identity()
            self.lins[node_type] = Linear(width, width, bias=False)
            self.updates[node_type] = _make_update(num_terms * width, width, residual)

    def reset_parameters(self) -> None:
        """Resets all learnable parameters of the module."""
        for child in self.children():
            reset(child)

    def forward(
        self,
        x_dict: dict[NodeType, Tensor],
        edge_index_dict: dict[EdgeType, Adj],
        edge_ordinal_dict: dict[EdgeType, Tensor],
        edge_attr_dict: dict[EdgeType, Tensor] | None = None,
        *,
        num_dst_dict: dict[NodeType, int] | None = None,
        row_dict: dict[NodeType, Tensor] | None = None,
        return_attention_weights: bool = False,
    ) -> Any:
        """Runs the layer.

        Args:
            x_dict: The features of each node type.
            edge_index_dict: The edges. Sequel edges may be missing.
            edge_ordinal_dict: Each edge's `ordinal`: an event's rank in time, or a
                sequel's position in its series.
            edge_attr_dict: With `edge_dim`, the features of the events and of their
                reverse edges. (default: :obj:`None`)
            num_dst_dict: If given, only this many leading nodes of each type are
                computed and returned. No edge may lead into a later one.
                (default: :obj:`None`)
            row_dict: If given, each node's row in `x_dict`, so that copies of a
                node share one row and the work on it. (default: :obj:`None`)
            return_attention_weights: Whether to return also a dict with the
                `[E, 2 * heads]` long-term and short-term weights of both directions
                of the events. (default: :obj:`False`)
        """
        if isinstance(x_dict, (Tensor, tuple)):
            raise ValueError(
                'HSALConv takes dicts of all node and edge types, so it cannot go '
                'under to_hetero or into HeteroConv. Call it beside them, or put '
                'RecencyAttentionConv and SequelConv there.'
            )
        check_node_types('x_dict', x_dict, self.node_types)
        user, item = self.node_types
        interacts, rev_interacts, sequel_of = self.edge_types
        h, normed, z = {}, {}, {}
        for node_type in (user, item):
            h[node_type] = self._project(node_type, x_dict[node_type])
            normed[node_type] = self.norms[node_type](h[node_type])
            dropping = self.training and not self.residual
            z[node_type] = self.lins[node_type](
                dropout(normed[node_type], self.dropout, dropping)
            )

        def receivers(values: dict[NodeType, Tensor], node_type: NodeType) -> Tensor:
            size = None if num_dst_dict is None else num_dst_dict[node_type]
            if row_dict is None:
                return _first_nodes(values[node_type], size)
            return values[node_type].index_select(0, row_dict[node_type][:size])

        def edges(edge_type: EdgeType) -> tuple[Adj, Tensor]:
            edge_index, ordinal = self._get_edges(
                edge_type, edge_index_dict, edge_ordinal_dict
            )
            if row_dict is not None:
                if is_sparse(edge_index):
                    raise ValueError("'row_dict' needs edge indices, not matrices")
                src = row_dict[edge_type[0]].index_select(0, edge_index[0])
                edge_index = torch.stack([src, edge_index[1]])
            return edge_index, ordinal

        # A lazy relation must run to learn its width, even with no receivers.
        may_skip = num_dst_dict and not return_attention_weights and self.edge_dim != -1
        out, weights = dict(x_dict), {}
        for relation in (rev_interacts, interacts):
            sender, _, receiver = relation
            own = receivers(normed, receiver)
            if may_skip and own.size(0) == 0:
                out[receiver] = own
                continue
            pair = (z[sender], receivers(z, receiver))
            attr = self._get_edge_attr(relation, edge_attr_dict)
            message = self.convs[relation](
                pair, *edges(relation), return_attention_weights, edge_attr=attr
            )
            if return_attention_weights:
                message, (_, weights[relation]) = message
            if receiver == item:
                sequel = None
                if sequel_of in self.convs:
                    sequel = self.convs[sequel_of](
                        (normed[item], own), *edges(sequel_of)
                    )
                message = self.fusion(message, sequel)
            new = self.updates[receiver](torch.cat([message, own], dim=1))
            if self.residual:
                new = receivers(h, receiver) + dropout(new, self.dropout, self.training)
            out[receiver] = new
        return (out, weights) if return_attention_weights else out

    def _project(self, node_type: NodeType, x: Tensor) -> Tensor:
        lin = self.inputs[node_type]
        width = self.out_channels if isinstance(lin, Identity) else lin.in_channels
        if width > 0 and width != x.size(1):
            raise ValueError(
                f'Expected {width} features for {node_type!r}, got {x.size(1)}. '
                f"'in_channels' can be -1, or a dict with a width for each node type."
            )
        return lin(x)

    def _get_edges(
        self,
        edge_type: EdgeType,
        edge_index_dict: dict[EdgeType, Adj],
        edge_ordinal_dict: dict[EdgeType, Tensor],
    ) -> tuple[Adj, Tensor]:
        if edge_type == self.edge_types[2] and edge_type not in edge_index_dict:
            none = torch.empty(
                2, 0, dtype=torch.long, device=self.fusion.lin.bias.device
            )
            return none, none[0]
        if edge_type not in edge_index_dict or edge_type not in edge_ordinal_dict:
            raise ValueError(
                f'Expected edges and ordinals of the type {edge_type}. ToSequelGraph '
                f"adds them to a graph, and 'edge_type' sets other names."
            )
        return edge_index_dict[edge_type], edge_ordinal_dict[edge_type]

    def _get_edge_attr(
        self, edge_type: EdgeType, edge_attr_dict: dict[EdgeType, Tensor] | None
    ) -> Tensor | None:
        edge_attr = None if edge_attr_dict is None else edge_attr_dict.get(edge_type)
        if edge_attr is None and self.edge_dim is not None:
            raise ValueError(
                f"With 'edge_dim', 'edge_attr_dict' needs features for the events and "
                f'for their reverse edges, but has none of the type {edge_type}'
            )
        return edge_attr

    def _register_hook(self, name: str, hook: Callable) -> RemovableHandle:
        return _JointHandle([getattr(x, name)(hook) for x in self.convs.values()])

    def __repr__(self) -> str:
        return f'{self.__class__.__name__}({self.in_channels}, {self.out_channels})'


# This layer sends no messages itself, so its hooks go to its relations.
for _name in (f'register_{x}' for x in PROPAGATE_HOOKS):
    setattr(HSALConv, _name, partialmethod(HSALConv._register_hook, _name))


class _JointHandle(RemovableHandle):
    """Removes a hook from all the layers that it was registered with."""

    def __init__(self, handles: list[RemovableHandle]) -> None:
        self.handles = handles

    def remove(self) -> None:
        for handle in self.handles:
            handle.remove()

    def __reduce__(self) -> tuple[Any, ...]:
        return _JointHandle, (self.handles,)


class Fusion(Module):
    """Joins an item's long-term, short-term and sequel terms into one vector."""

    def __init__(self, channels: int, mode: FusionMode, sequels: bool) -> None:
        super().__init__()
        if mode not in get_args(FusionMode):
            raise ValueError(
                f"'fusion' must be one of {get_args(FusionMode)}, got {mode!r}"
            )
        self.mode = mode
        self.num_terms = 3 if sequels and mode in ('concat', 'attention') else 2
        width = self.num_terms if mode == 'attention' else channels
        self.lin = torch.nn.Linear(self.num_terms * channels, width)

    def forward(self, long_short: Tensor, sequel: Tensor | None) -> Tensor:
        if self.mode in ('sum', 'mean'):
            out = self.lin(long_short)
            if sequel is None:
                return out
            return out + sequel if self.mode == 'sum' else (out + sequel) / 2
        terms = long_short if sequel is None else torch.cat([long_short, sequel], dim=1)
        if self.mode == 'concat':
            return self.lin(terms)
        weight = self.lin(terms).softmax(dim=1).unsqueeze(2)
        return (weight * terms.unflatten(1, (self.num_terms, -1))).sum(dim=1)


def _make_update(in_channels: int, width: int, residual: bool) -> Module:
    if residual:
        hidden = 2 * width
        return Sequential(Linear(in_channels, hidden), ReLU(), Linear(hidden, width))
    return Sequential(Linear(in_channels, width, bias=False), Tanh())


def _first_nodes(x: Tensor, size: int | None) -> Tensor:
    # Even a slice that keeps all rows would copy them in the backward pass.
    return x if size is None or size == x.size(0) else x[:size]
