import torch
from torch import Tensor


def dropout(x: Tensor, p: float, training: bool = True) -> Tensor:
    """Dropout that spends one random byte a value where torch spends a double.

    On the CPU, `p` is therefore rounded to a multiple of 1/256.
    """
    if not training or p == 0:
        return x
    level = round(256 * p)
    if not (x.is_cpu and 0 < level < 256) or torch.compiler.is_compiling():
        return torch.nn.functional.dropout(x, p)
    words = torch.empty((x.numel() + 7) // 8, dtype=torch.long).random_(-(2**63), None)
    lots = words.view(torch.uint8)[: x.numel()].view(x.shape)
    return x * lots.ge_(level).to(x.dtype).mul_(256 / (256 - level))
