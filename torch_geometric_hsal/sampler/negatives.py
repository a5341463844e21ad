import numpy as np
import torch
from torch import Tensor

from .._jit import kernel
from ..data.index import Log


class NegativeDraw:
    """Draws items in proportion to the square root of one plus their count."""

    def __init__(self, count: np.ndarray) -> None:
        weight = torch.from_numpy(count + 1.0).sqrt()
        self.probability = weight / weight.sum()
        self.cumulative = self.probability.cumsum(0)

    def __call__(self, size: int) -> tuple[Tensor, Tensor]:
        """Distinct items, and the log of each one's chance to be among them."""
        num_items = len(self.probability)
        if num_items <= size:
            return torch.arange(num_items), torch.zeros(num_items)
        lots = torch.rand(size, dtype=torch.float64)
        item = (
            torch.searchsorted(self.cumulative, lots).clamp(max=num_items - 1).unique()
        )
        chance = -torch.expm1(size * torch.log1p(-self.probability[item]))
        return item, chance.log().float()


@kernel
def block_seen(
    log: Log, start: np.ndarray, end: np.ndarray, pool: np.ndarray, blocked: np.ndarray
) -> None:
    """Sets `blocked[t, k]` where history `t` holds `pool[k]`. The pool is sorted."""
    seen = np.zeros(len(pool), np.bool_)
    is_whole = len(pool) == len(log.item_ptr) - 1
    known_start = known_end = -1
    for t in range(len(start)):
        if start[t] != known_start or end[t] < known_end:
            seen[:] = False
            known_start = known_end = start[t]
        for item in log.item[known_end : end[t]]:
            k = item if is_whole else np.searchsorted(pool, item)
            if k < len(pool) and pool[k] == item:
                seen[k] = True
        known_end = end[t]
        row = blocked[t]
        for k in range(len(pool)):
            row[k] |= seen[k]
