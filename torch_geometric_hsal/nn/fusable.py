import torch
from torch import Tensor
from torch_geometric.nn import MessagePassing

from ..ops import can_fuse

#: Where `MessagePassing` keeps the hooks that only its plain path calls.
HOOKS = tuple(
    f'_{step}_forward_{when}hooks'
    for step in ('propagate', 'message', 'aggregate', 'message_and_aggregate')
    for when in ('pre_', '')
)


def may_fuse(conv: MessagePassing, *matrices: Tensor) -> bool:
    """Whether a kernel can stand in for `conv.propagate`, with nobody looking in."""
    if not conv.fused or conv.explain or any(getattr(conv, name) for name in HOOKS):
        return False
    return can_fuse(*matrices)


def check_edges(edge_index: Tensor, edge_ordinal: Tensor) -> Tensor:
    """Returns `edge_index` in 64 bits, if there is one ordinal for each edge."""
    is_integer = not edge_index.is_floating_point() and edge_index.dtype != torch.bool
    if not is_integer or edge_index.shape[:-1] != (2,):
        raise ValueError("'edge_index' must hold integers in the shape [2, num_edges]")
    if edge_ordinal.shape != edge_index.shape[1:]:
        raise ValueError(
            f"'edge_ordinal' must have the shape [{edge_index.size(1)}], one for each "
            f'edge, got {list(edge_ordinal.shape)}'
        )
    # With 32-bit indices, torch's `scatter_add` has wrong gradients on the CPU.
    return edge_index.long()
