import torch
from torch import Tensor
from torch.nn import Identity, Parameter
from torch.nn.parameter import is_lazy
from torch_geometric.nn import Linear, MessagePassing
from torch_geometric.nn.inits import glorot, reset
from torch_geometric.typing import Adj, OptTensor, PairTensor, SparseTensor
from torch_geometric.utils import segment

from ..ops import can_fuse_attention, dropout, recency_attention
from ..ops.attention_plain import make_messages, weigh_edges
from .checks import (
    check_edge_attr,
    check_edges,
    check_pair,
    refuse_scripting,
    wants_fusing,
)


class RecencyAttentionConv(MessagePassing):
    r"""Long-term and short-term attention over a node's neighbours, ranked by recency.

    .. math::
        \mathrm{long}_i &= \sum_j \mathrm{softmax}_j \left( \frac{\mathbf{z}_i^\top
        (\mathbf{z}_j + \mathbf{A}_{r_j})}{\sqrt{d}} \right)
        (\mathbf{z}_j + \mathbf{B}_{r_j})

        \mathrm{short}_i &= \sum_j \mathrm{softmax}_j \left(
        \frac{\mathbf{z}_{\mathrm{latest}}^\top \mathbf{z}_j}{\sqrt{d}} \right)
        \mathbf{z}_j

        \mathbf{x}_i' &= \mathbf{\Theta} [\mathrm{long}_i \Vert \mathrm{short}_i]

    Here :math:`\mathbf{z} = \mathbf{W}\mathbf{x}`, and :math:`r_j` is the rank of an
    edge among those into :math:`i`: 0 for the highest ordinal. Of two edges with one
    ordinal, the one listed first counts as later. With edge features,
    :math:`\mathbf{z}_j + \mathbf{W}_e \mathbf{e}_{ji}` takes the place of each
    neighbour's :math:`\mathbf{z}_j`, the latest one's included.

    Args:
        in_channels: The size of each input sample, or a pair for source and target
            nodes. -1 derives it from the first input.
        out_channels: The size :math:`d` of each output sample.
        heads: The number of attention heads. Each has `out_channels / heads` of the
            channels, and that is the :math:`d` under the root. (default: :obj:`1`)
        edge_dim: The number of edge features, if there are any. -1 derives it from the
            first input. (default: :obj:`None`)
        num_ranks: The number of rows of the rank embeddings :math:`\mathbf{A}` and
            :math:`\mathbf{B}`. Older neighbours share the last. (default: :obj:`50`)
        dropout: The dropout probability of the attention weights. (default: :obj:`0.0`)
        project: If `False`, there is no :math:`\mathbf{W}` or
            :math:`\mathbf{\Theta}`: the input is :math:`\mathbf{z}`, and the output
            is both terms, :math:`2d` wide. (default: :obj:`True`)
        fused: If `False`, never use the fused kernels. On CUDA, they also need
            `HSAL_TRITON=1` in the environment. (default: :obj:`True`)

    Shapes:
        - **input:** features `[N, in_channels]` or a pair of them, `edge_index`
          `[2, E]` in any order or a sparse matrix `[N_dst, N_src]`, `edge_ordinal`
          `[E]` and `edge_attr` `[E, edge_dim]` in the same order
        - **output:** `[N_dst, out_channels]`

    Example:
        >>> conv = RecencyAttentionConv(8, 4)
        >>> edge_index = torch.tensor([[1, 2], [0, 0]])
        >>> conv(torch.randn(3, 8), edge_index, torch.tensor([5, 9])).shape
        torch.Size([3, 4])
    """

    __prepare_scriptable__ = refuse_scripting

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        *,
        heads: int = 1,
        edge_dim: int | None = None,
        num_ranks: int = 50,
        dropout: float = 0.0,
        project: bool = True,
        fused: bool = True,
    ) -> None:
        super().__init__(aggr='sum', node_dim=0)
        if num_ranks < 1:
            raise ValueError(f"'num_ranks' must be positive, got {num_ranks}")
        if heads < 1 or out_channels % heads:
            raise ValueError(
                f"'heads' must divide the {out_channels} output channels, got {heads}"
            )
        if edge_dim is not None and edge_dim < 1 and edge_dim != -1:
            raise ValueError(f"'edge_dim' must be positive, -1 or None, got {edge_dim}")
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.heads = heads
        self.edge_dim = edge_dim
        self.dropout = dropout
        self.fused = fused

        self.rank_key = Parameter(torch.empty(num_ranks, out_channels))
        self.rank_value = Parameter(torch.empty(num_ranks, out_channels))
        src, dst = (in_channels,) * 2 if isinstance(in_channels, int) else in_channels
        self.lin_src, self.lin_dst, self.lin_out = (
            Linear(width, out_channels, bias=False) if project else Identity()
            for width in (src, dst, 2 * out_channels)
        )
        if edge_dim is not None:
            self.lin_edge = Linear(edge_dim, out_channels, bias=False)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Resets all learnable parameters of the module."""
        super().reset_parameters()
        glorot(self.rank_key)
        glorot(self.rank_value)
        for lin in (self.lin_src, self.lin_dst, self.lin_out):
            reset(lin)
        if self.edge_dim is not None:
            self.lin_edge.reset_parameters()

    def forward(
        self,
        x: Tensor | tuple[Tensor, Tensor],
        edge_index: Adj,
        edge_ordinal: Tensor,
        return_attention_weights: bool = False,
        *,
        edge_attr: Tensor | None = None,
    ) -> Tensor | tuple[Tensor, tuple[Tensor, Tensor]]:
        """Runs the layer.

        Args:
            x: The node features, or a pair for source and target nodes.
            edge_index: The edges.
            edge_ordinal: Each edge's rank in time. A higher one is more recent.
            return_attention_weights: Whether to return also `(edge_index, alpha)`,
                where `alpha` is `[E, 2 * heads]`: each head's long-term weight, and
                then each head's short-term one. (default: :obj:`False`)
            edge_attr: With `edge_dim`, the edge features. (default: :obj:`None`)
        """
        if isinstance(return_attention_weights, Tensor):
            raise TypeError('Pass the edge features by name, as edge_attr=...')
        x_src, x_dst = check_pair(x)
        index = check_edges(edge_index, edge_ordinal, (x_src.size(0), x_dst.size(0)))
        attr = self._edge_features(edge_attr, index.size(1))
        adj_t = edge_index if isinstance(edge_index, SparseTensor) else None
        z_src, z_dst = self.lin_src(x_src), self.lin_dst(x_dst)
        matrices = (z_src, z_dst, self.rank_key, self.rank_value)
        fuse = adj_t is None and wants_fusing(self) and not return_attention_weights
        if fuse and can_fuse_attention(*matrices):
            keep = None
            if self.training and self.dropout > 0:
                ones = self.rank_key.new_ones(index.size(1), 2 * self.heads)
                keep = dropout(ones, self.dropout)
            attr_weight = None if attr is None else self.lin_edge.weight.t()
            out = recency_attention(
                *matrices, index, edge_ordinal, keep, attr, attr_weight, self.heads
            )
            return self.lin_out(out)

        shift = None if attr is None else self.lin_edge(attr)
        z_j = _shifted(z_src.index_select(0, index[0]), shift)
        rank, alpha = weigh_edges(
            z_j, z_dst, self.rank_key, index[1], edge_ordinal, self.heads
        )
        # propagate_type: (z: PairTensor, shift: OptTensor, rank: Tensor, alpha: Tensor)
        out = self.propagate(
            index if adj_t is None else adj_t,
            z=(z_src, z_dst),
            shift=shift,
            rank=rank,
            alpha=dropout(alpha, self.dropout, self.training),
        )
        out = self.lin_out(out)
        return (out, (index, alpha)) if return_attention_weights else out

    def message(
        self, z_j: Tensor, rank: Tensor, alpha: Tensor, shift: OptTensor = None
    ) -> Tensor:
        z_j = _shifted(z_j, shift)
        return make_messages(z_j, self.rank_value, rank, alpha, self.heads)

    def message_and_aggregate(
        self,
        adj_t: SparseTensor,
        z: PairTensor,
        rank: Tensor,
        alpha: Tensor,
        shift: OptTensor = None,
    ) -> Tensor:
        ptr, src, _ = adj_t.csr()
        z_j = _shifted(z[0].index_select(0, src), shift)
        return segment(self.message(z_j, rank, alpha), ptr)

    def _edge_features(self, edge_attr: Tensor | None, num_edges: int) -> Tensor | None:
        """The checked edge features, in the dtype of the weights."""
        if self.edge_dim is None:
            if edge_attr is not None:
                raise ValueError("To take 'edge_attr', the layer needs 'edge_dim'")
            return None
        weight = self.lin_edge.weight
        width = -1 if is_lazy(weight) else weight.size(1)
        attr = check_edge_attr(edge_attr, width, num_edges).to(weight.dtype)
        if is_lazy(weight):  # The kernels read the weight without calling its module.
            self.lin_edge(attr[:0])
        return attr


def _shifted(z_j: Tensor, shift: Tensor | None) -> Tensor:
    return z_j if shift is None else z_j + shift
