import torch
from torch import Tensor

from .._compat import in_vmap


def dropout(x: Tensor, p: float, training: bool = True) -> Tensor:
    """Dropout that draws one random byte for each value, where torch draws a double.

    Args:
        x: The input.
        p: The probability of zeroing a value. On the CPU, it is rounded to a multiple
            of 1/256.
        training: If false, `x` is returned as it is. (default: :obj:`True`)
    """
    if not training or p == 0:
        return x
    level = round(256 * p)
    if not (x.is_cpu and 0 < level < 256) or _needs_torch_dropout():
        return torch.nn.functional.dropout(x, p)
    words = torch.empty((x.numel() + 7) // 8, dtype=torch.long).random_(-(2**63), None)
    draws = words.view(torch.uint8)[: x.numel()].view(x.shape)
    return x * draws.ge_(level).to(x.dtype).mul_(256 / (256 - level))


def _needs_torch_dropout() -> bool:
    return torch.compiler.is_compiling() or torch.jit.is_tracing() or in_vmap()
