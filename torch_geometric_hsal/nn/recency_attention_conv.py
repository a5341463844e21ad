import torch
from torch import Tensor
from torch.nn import Identity, Parameter
from torch_geometric.nn import Linear, MessagePassing
from torch_geometric.nn.inits import glorot, reset
from torch_geometric.typing import Adj, SparseTensor
from torch_geometric.utils import scatter, segment, softmax

from ..ops import can_fuse_attention, dropout, recency_attention
from .fusable import wants_fusing
from .inputs import check_edges, check_pair


class RecencyAttentionConv(MessagePassing):
    r"""Attends to a node's neighbours by how recent they are, in two ways.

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
    ordinal, the one listed first counts as later.

    Args:
        in_channels: The input width, or those of senders and receivers. -1 takes it
            from the first call.
        out_channels: The width :math:`d`.
        num_ranks: The rows of :math:`\mathbf{A}` and :math:`\mathbf{B}`. Later
            ranks share the last.
        dropout: The probability of dropping an attention weight.
        project: If `False`, there is no :math:`\mathbf{W}` or
            :math:`\mathbf{\Theta}`: the input is :math:`\mathbf{z}`, and the output
            is both terms, :math:`2d` wide.
        fused: If `False`, never use the fused kernels. On CUDA, they also need
            `HSAL_TRITON=1` in the environment.

    Shapes:
        - **input:** features `[N, in_channels]` or a pair of them, `edge_index`
          `[2, E]` in any order or a sparse matrix `[N_dst, N_src]`, `edge_ordinal`
          `[E]` in the same order
        - **output:** `[N_dst, out_channels]`

    Example:
        >>> conv = RecencyAttentionConv(8, 4)
        >>> edge_index = torch.tensor([[1, 2], [0, 0]])
        >>> conv(torch.randn(3, 8), edge_index, torch.tensor([5, 9])).shape
        torch.Size([3, 4])
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        *,
        num_ranks: int = 50,
        dropout: float = 0.0,
        project: bool = True,
        fused: bool = True,
    ) -> None:
        super().__init__(aggr='sum', node_dim=0)
        if num_ranks < 1:
            raise ValueError(f"'num_ranks' must be positive, got {num_ranks}")
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.dropout = dropout
        self.fused = fused

        self.rank_key = Parameter(torch.empty(num_ranks, out_channels))
        self.rank_value = Parameter(torch.empty(num_ranks, out_channels))
        src, dst = (in_channels,) * 2 if isinstance(in_channels, int) else in_channels
        self.lin_src, self.lin_dst, self.lin_out = (
            Linear(width, out_channels, bias=False) if project else Identity()
            for width in (src, dst, 2 * out_channels)
        )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        glorot(self.rank_key)
        glorot(self.rank_value)
        for lin in (self.lin_src, self.lin_dst, self.lin_out):
            reset(lin)

    def forward(
        self,
        x: Tensor | tuple[Tensor, Tensor],
        edge_index: Adj,
        edge_ordinal: Tensor,
        return_attention_weights: bool = False,
    ) -> Tensor | tuple[Tensor, tuple[Tensor, Tensor]]:
        """Runs the layer.

        With `return_attention_weights`, it also returns `(edge_index, alpha)`, where
        `alpha` is `[E, 2]`: each edge's long-term and short-term weight.
        """
        x_src, x_dst = check_pair(x)
        index = check_edges(edge_index, edge_ordinal, (len(x_src), len(x_dst)))
        adj_t = edge_index if isinstance(edge_index, SparseTensor) else None
        z_src, z_dst = self.lin_src(x_src), self.lin_dst(x_dst)
        matrices = (z_src, z_dst, self.rank_key, self.rank_value)
        fuse = adj_t is None and wants_fusing(self) and not return_attention_weights
        if fuse and can_fuse_attention(*matrices):
            keep = None
            if self.training and self.dropout > 0:
                ones = self.rank_key.new_ones(len(edge_ordinal), 2)
                keep = dropout(ones, self.dropout)
            out = recency_attention(*matrices, index, edge_ordinal, keep)
            return self.lin_out(out)

        rank, logits = self._attend(z_src, z_dst, index, edge_ordinal)
        # Given row pointers, this would call pyg-lib, which fails on float64.
        alpha = softmax(logits, index[1], num_nodes=len(z_dst))
        weight = dropout(alpha, self.dropout, self.training)
        edges = index if adj_t is None else adj_t
        # propagate_type: (z: tuple[Tensor, Tensor], rank: Tensor, alpha: Tensor)
        out = self.propagate(edges, z=(z_src, z_dst), rank=rank, alpha=weight)
        out = self.lin_out(out)
        return (out, (index, alpha)) if return_attention_weights else out

    def message(self, z_j: Tensor, rank: Tensor, alpha: Tensor) -> Tensor:
        long = alpha[:, :1] * (z_j + self.rank_value.index_select(0, rank))
        return torch.cat([long, alpha[:, 1:] * z_j], dim=1)

    def message_and_aggregate(
        self, adj_t: SparseTensor, z: tuple[Tensor, Tensor], rank: Tensor, alpha: Tensor
    ) -> Tensor:
        ptr, src, _ = adj_t.csr()
        return segment(self.message(z[0].index_select(0, src), rank, alpha), ptr)

    def _attend(
        self, z_src: Tensor, z_dst: Tensor, edge_index: Tensor, edge_ordinal: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each edge's row of the rank tables, and its two attention logits."""
        src, dst = edge_index[0], edge_index[1]
        order = edge_ordinal.argsort(descending=True, stable=True)
        order = order[dst[order].argsort(stable=True)]
        degree = scatter(torch.ones_like(dst), dst, dim_size=len(z_dst))
        first = (degree.cumsum(0) - degree)[dst]
        rank = (order.argsort() - first).clamp(max=len(self.rank_key) - 1)

        z_j = z_src.index_select(0, src)
        key = z_j + self.rank_key.index_select(0, rank)
        long = (z_dst.index_select(0, dst) * key).sum(dim=1)
        short = (z_j.index_select(0, order[first]) * z_j).sum(dim=1)
        return rank, torch.stack([long, short], dim=1) / self.out_channels**0.5
