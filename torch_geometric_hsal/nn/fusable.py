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
