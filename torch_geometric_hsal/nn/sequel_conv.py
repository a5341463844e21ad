from typing import Literal, get_args

import torch
from torch import Tensor
from torch.nn import Identity
from torch_geometric.nn import Linear, MessagePassing
from torch_geometric.nn.inits import reset
from torch_geometric.typing import Adj, SparseTensor
from torch_geometric.utils import scatter, segment

from ..ops import can_fuse, scatter_product
from .checks import check_edges, check_pair, refuse_scripting, wants_fusing

Positional = Literal['sinusoidal', 'rotary', 'none']


class SequelConv(MessagePassing):
    r"""Averages an item's sequels, each with an encoding of its position in the series.

    .. math::
        \mathbf{x}_i' = \frac{1}{|\mathrm{Sequel}(i)|} \sum_{j \in \mathrm{Sequel}(i)}
        \mathbf{x}_j \odot \mathbf{P}(\mathrm{position}_j)

    Args:
        in_channels: The size of each input sample, or a pair for source and target
            nodes, of which only the first matters. -1 derives it from the first input.
        out_channels: If given, a linear map to this size follows.
            (default: :obj:`None`)
        positional: `'sinusoidal'` multiplies even channels by a sine of the position
            and odd ones by a cosine, with base 10,000. `'rotary'` turns each pair of
            channels by those angles. `'none'` leaves the position out.
            (default: :obj:`'sinusoidal'`)
        fused: If `False`, never use the fused kernel. (default: :obj:`True`)

    Shapes:
        - **input:** features `[N, in_channels]` or a pair of them, `edge_index`
          `[2, E]` from later to earlier volumes or a sparse matrix `[N_dst, N_src]`,
          `edge_ordinal` `[E]` with the later volumes' positions
        - **output:** `[N_dst, out_channels]`, zero for an item with no sequel

    Example:
        >>> conv = SequelConv(1, positional='none')
        >>> x = torch.tensor([[1.0], [2.0], [4.0]])
        >>> conv(x, torch.tensor([[1, 2], [0, 0]]), torch.tensor([2, 3])).tolist()
        [[3.0], [0.0], [0.0]]
    """

    __prepare_scriptable__ = refuse_scripting

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int | None = None,
        *,
        positional: Positional = 'sinusoidal',
        fused: bool = True,
    ) -> None:
        super().__init__(aggr='sum', node_dim=0)
        if positional not in (known := get_args(Positional)):
            raise ValueError(f"'positional' must be one of {known}, got {positional!r}")
        self.in_channels = in_channels
        width = in_channels[0] if isinstance(in_channels, tuple | list) else in_channels
        self.out_channels = out_channels or width
        self.positional = positional
        self.fused = fused
        self.lin = Identity()
        if out_channels is not None:
            self.lin = Linear(width, out_channels, bias=False)

    def reset_parameters(self) -> None:
        """Resets all learnable parameters of the module."""
        super().reset_parameters()
        reset(self.lin)

    def forward(
        self,
        x: Tensor | tuple[Tensor, Tensor],
        edge_index: Adj,
        edge_ordinal: Tensor,
    ) -> Tensor:
        """Runs the layer.

        Args:
            x: The item features, or a pair for source and target nodes.
            edge_index: The edges, from later to earlier volumes.
            edge_ordinal: The position of each edge's source in its series.
        """
        x_src, x_dst = check_pair(x)
        index = check_edges(edge_index, edge_ordinal, (x_src.size(0), x_dst.size(0)))
        adj_t = edge_index if isinstance(edge_index, SparseTensor) else None
        dst = index[1]
        degree = scatter(torch.ones_like(dst), dst, dim_size=x_dst.size(0))
        share = 1 / degree.clamp(min=1).view(-1, 1).to(x_src.dtype)

        # The size of `unique` depends on the data, which would break a compiled graph.
        if (
            adj_t is None
            and wants_fusing(self)
            and can_fuse(x_src)
            and not torch.compiler.is_compiling()
        ):
            position, code = edge_ordinal.unique(return_inverse=True)
            first, *rest = (
                scatter_product(values, waves, code, index, len(x_dst))
                for values, waves in self._factors(x_src, position)
            )
            return self.lin(sum(rest, first) * share)

        edges = index if adj_t is None else adj_t
        # propagate_type: (x: tuple[Tensor, Tensor], position: Tensor, alpha: Tensor)
        out = self.propagate(
            edges, x=(x_src, x_dst), position=edge_ordinal, alpha=share[dst]
        )
        return self.lin(out)

    def message(self, x_j: Tensor, position: Tensor, alpha: Tensor) -> Tensor:
        return alpha * sum(x * waves for x, waves in self._factors(x_j, position))

    def message_and_aggregate(
        self,
        adj_t: SparseTensor,
        x: tuple[Tensor, Tensor],
        position: Tensor,
        alpha: Tensor,
    ) -> Tensor:
        ptr, src, _ = adj_t.csr()
        return segment(self.message(x[0].index_select(0, src), position, alpha), ptr)

    def _factors(self, x: Tensor, position: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Pairs of features and sinusoids. The sum of their products is the message."""
        width = x.size(1)
        if self.positional == 'none':
            return [(x, x.new_ones(position.size(0), width))]
        channel = torch.arange(width, device=x.device)
        is_even = channel % 2 == 0
        precise = torch.promote_types(x.dtype, torch.float32)
        rate = 10_000 ** (-(channel - channel % 2).to(precise) / width)
        angle = position.view(-1, 1) * rate
        if self.positional == 'sinusoidal':
            return [(x, torch.where(is_even, angle.sin(), angle.cos()).to(x.dtype))]
        partner = (channel ^ 1).clamp(max=width - 1)
        angle = angle * (partner != channel)  # An odd width leaves one channel alone.
        sin = torch.where(is_even, -angle.sin(), angle.sin())
        return [(x, angle.cos().to(x.dtype)), (x[:, partner], sin.to(x.dtype))]
