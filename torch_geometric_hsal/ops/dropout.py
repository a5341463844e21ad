import torch
from torch import Tensor

from .._compat import in_vmap


def dropout(x: Tensor, p: float, training: bool = True) -> Tensor:
    """Dropout that spends one random byte a value where torch spends a double.

    On the CPU, `p` is therefore rounded to a multiple of 1/256.
    """
    if not training or p == 0:
        return x
    level = round(256 * p)
    if not (x.is_cpu and 0 < level < 256) or _is_recorded_or_mapped():
        return torch.nn.functional.dropout(x, p)
    words = torch.empty((x.numel() + 7) // 8, dtype=torch.long).random_(-(2**63), None)
    lots = words.view(torch.uint8)[: x.numel()].view(x.shape)
    return x * lots.ge_(level).to(x.dtype).mul_(256 / (256 - level))


def _is_recorded_or_mapped() -> bool:
    """Whether a compiler, a trace or `vmap` is at work, which need torch's dropout."""
    return torch.compiler.is_compiling() or torch.jit.is_tracing() or in_vmap()
