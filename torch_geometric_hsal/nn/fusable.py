from torch_geometric.nn import MessagePassing

#: Where `MessagePassing` keeps the hooks that only its plain path calls.
HOOKS = tuple(
    f'_{step}_forward_{when}hooks'
    for step in ('propagate', 'message', 'aggregate', 'message_and_aggregate')
    for when in ('pre_', '')
)


def wants_fusing(conv: MessagePassing) -> bool:
    """Whether a kernel may stand in for `conv.propagate`, with nobody looking in."""
    watched = conv.explain or any(getattr(conv, name) for name in HOOKS)
    return conv.fused and not watched
