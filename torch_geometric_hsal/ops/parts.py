"""Runs kernels in parallel that accumulate into shared rows, with a buffer each."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from .._threads import count_parts, run_parts

#: Fewer edges than this are not worth waking a thread for.
GRAIN = 4096


def count_summed_parts(num_edges: int, num_rows: int) -> int:
    """How many parts to make, if each needs a zeroed buffer of `num_rows` rows."""
    few = count_parts(num_edges, max(GRAIN, num_rows // 2), per_thread=1)
    return max(few, count_parts(num_edges, max(GRAIN, 8 * num_rows)))


def sum_parts(
    task: Callable[[int, list[Tensor]], None], like: Sequence[Tensor], num_parts: int
) -> list[Tensor]:
    """Calls `task(part, totals)` with zeros shaped as `like`, and sums the totals."""
    totals = [
        [torch.zeros(x.shape, dtype=x.dtype) for x in like] for _ in range(num_parts)
    ]
    run_parts(lambda part: task(part, totals[part]), num_parts)
    for others in totals[1:]:
        for total, other in zip(totals[0], others):
            total.add_(other)
    return totals[0]
