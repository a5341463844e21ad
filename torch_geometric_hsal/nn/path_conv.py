import math

import torch
from torch import Tensor
from torch.nn import Parameter
from torch_geometric.nn import MessagePassing

from ..ops import can_fuse
from ..ops.gated_sum import edge_gates, gated_sum
from .checks import refuse_scripting, wants_fusing

#: Offsets beyond this, in either direction, share a gate.
MAX_OFFSET = 32
#: Ages fall into doublings, of which this many cover every 64-bit time.
NUM_AGES = 64

_NUM_OFFSETS = 2 * MAX_OFFSET + 1
# Products of smaller gates would become denormal numbers, which CPUs are slow at.
_MAX_LOG_GATE = 12.0


class PathConv(MessagePassing):
    r"""One step of :class:`SubgraphHead` along one relation: a sum of gated states.

    .. math::
        \mathbf{x}_i' = \sum_{j \to i} |w_{ji}| \, \mathbf{x}_j \odot
        \mathbf{D}[\mathrm{offset}_{ji}] \odot \mathbf{T}[\log_2 \mathrm{age}_{ji}]
        \odot 2 \sigma(\mathbf{e}_{ji} \mathbf{W})

    A factor whose input is not given is left out. All are positive.

    Args:
        channels: The width of the states.
        from_seed: Whether the senders are the seeds. The gates then start as
            exponential decays of the offset, and otherwise as power laws.
            (default: :obj:`False`)
        fused: If :obj:`False`, never use the fused kernel. (default: :obj:`True`)
    """

    __prepare_scriptable__ = refuse_scripting

    def __init__(
        self, channels: int, from_seed: bool = False, fused: bool = True
    ) -> None:
        super().__init__(aggr='sum', node_dim=0)
        self.from_seed = from_seed
        self.fused = fused
        offset = torch.arange(-MAX_OFFSET, MAX_OFFSET + 1.0)
        of_offset = torch.stack([offset.abs().log1p(), offset.sign(), offset**0], dim=1)
        of_age = (torch.arange(NUM_AGES).view(-1, 1) - 16) / 8
        # Smooth terms let the rows that few edges have learn from their neighbours.
        self.basis: Tensor
        self.register_buffer('basis', torch.block_diag(of_offset, of_age), False)
        self.slope = Parameter(torch.empty(self.basis.size(1), channels))
        self.log_gate = Parameter(torch.empty(len(self.basis), channels))
        # It gets a row for each edge feature when it first sees some.
        self.attr_weight = Parameter(torch.empty(0, channels))
        self.register_load_state_dict_pre_hook(_fit_to_stored)
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        """Gives each channel its own rate of decay with the offset."""
        super().reset_parameters()
        for weight in self.parameters():
            weight.zero_()
        distance = torch.arange(-MAX_OFFSET, MAX_OFFSET + 1.0).abs().view(-1, 1)
        channels = self.log_gate.size(1)
        if self.from_seed:
            rate = torch.logspace(-2, math.log10(1.2), channels)
            decay = (distance - 1).clamp(min=0) * rate
        else:
            decay = distance.log1p() * torch.linspace(0.25, 1.5, channels)
        self.log_gate[:_NUM_OFFSETS] = -decay

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        num_nodes: int,
        offset: Tensor | None = None,
        age: Tensor | None = None,
        edge_attr: Tensor | None = None,
        edge_weight: Tensor | None = None,
    ) -> Tensor:
        """`[num_nodes, channels]` sums of the senders' `x`. The rest is by edge."""
        log_gate = self.log_gate + self.basis @ self.slope
        table = log_gate.clamp(-_MAX_LOG_GATE, _MAX_LOG_GATE).exp().to(x.dtype)
        offset = torch.zeros_like(edge_index[0]) if offset is None else offset
        codes = [offset.clamp(-MAX_OFFSET, MAX_OFFSET) + MAX_OFFSET]
        if age is not None:
            doublings = (age.float().clamp(min=0) + 1).log2().clamp(max=NUM_AGES - 1)
            codes.append(doublings.long() + _NUM_OFFSETS)
        if edge_attr is not None:  # Each edge gets a row of its own.
            codes.append(torch.arange(len(offset), device=x.device) + len(table))
            table = torch.cat([table, self._attr_gates(edge_attr).to(x.dtype)])
        code = torch.stack(codes)
        weight = x.new_ones(len(offset)) if edge_weight is None else edge_weight.abs()

        if self.may_fuse(x) and not weight.requires_grad:
            return gated_sum(x, table, code, weight, edge_index, num_nodes)
        alpha, size = edge_gates(table, code, weight), (x.size(0), num_nodes)
        # propagate_type: (x: Tensor, alpha: Tensor)
        return self.propagate(edge_index, x=x, alpha=alpha, size=size)

    def message(self, x_j: Tensor, alpha: Tensor) -> Tensor:
        return alpha * x_j

    def may_fuse(self, x: Tensor) -> bool:
        """Whether the kernel takes states like `x`, and nobody watches the messages."""
        return not torch.compiler.is_compiling() and wants_fusing(self) and can_fuse(x)

    def _attr_gates(self, edge_attr: Tensor) -> Tensor:
        attr = edge_attr.unsqueeze(1) if edge_attr.dim() == 1 else edge_attr.flatten(1)
        if len(self.attr_weight) == 0:
            _resize(self.attr_weight, attr.size(1))
        if attr.size(1) != len(self.attr_weight):
            raise ValueError(
                f"A relation's 'edge_attr' had {len(self.attr_weight)} features, and "
                f'now has {attr.size(1)}'
            )
        return 2 * (attr.to(self.attr_weight.dtype) @ self.attr_weight).sigmoid()


def _resize(weight: Parameter, num_rows: int) -> None:
    """Keeps the parameter itself, which an optimizer may hold already."""
    with torch.inference_mode(False):
        weight.data = weight.new_zeros(num_rows, weight.size(1))


def _fit_to_stored(conv: PathConv, state: dict, prefix: str, *_: object) -> None:
    if len(conv.attr_weight) == 0:
        _resize(conv.attr_weight, len(state.get(f'{prefix}attr_weight', ())))
