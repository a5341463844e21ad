import torch
from torch import Tensor


def dropout(x: Tensor, p: float, training: bool = True) -> Tensor:
    """Dropout that spends one random byte a value where torch spends a double.

    On the CPU, `p` is therefore rounded to a multiple of 1/256.
    """
    if not training or p == 0:
        return x
    level = round(256 * p)
    is_recorded = torch.compiler.is_compiling() or torch.jit.is_tracing()
    if is_recorded or not (x.is_cpu and 0 < level < 256):
        return torch.nn.functional.dropout(x, p)
    words = x.new_empty((x.numel() + 7) // 8, dtype=torch.long).random_(-(2**63), None)
    lots = words.view(torch.uint8)[: x.numel()].view(x.shape)
    return x * lots.ge_(level).to(x.dtype).mul_(256 / (256 - level))
