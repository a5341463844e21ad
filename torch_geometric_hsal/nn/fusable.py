from typing import NoReturn

from torch.nn import Module
from torch_geometric.nn import MessagePassing

from .._compat import has_propagate_hooks
from ..ops.fallback import needs_plain_path


def wants_fusing(conv: MessagePassing) -> bool:
    """Whether a kernel may stand in for `conv.propagate`, with nobody looking in."""
    watched = conv.explain or has_propagate_hooks(conv)
    return conv.fused and not watched and not needs_plain_path()


def refuse_scripting(module: Module) -> NoReturn:
    """Stands as `__prepare_scriptable__`, which `torch.jit.script` calls first."""
    raise NotImplementedError(
        f'{type(module).__name__} does not support TorchScript. Use '
        f'torch.export.export to save it for use elsewhere, or torch.compile for speed.'
    )
