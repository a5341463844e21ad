from collections.abc import Sequence

import torch
from torch import Tensor

Metrics = dict[str, float | None]


def gains(rank: Tensor, k: int) -> dict[str, Tensor]:
    """Each target's hit, NDCG and reciprocal rank at `k`, from its rank (1: best)."""
    rank = rank.double()
    hit = (rank <= k).double()
    return {'hr': hit, 'ndcg': hit / torch.log2(rank + 1), 'mrr': hit / rank}


def summarize(rank: Tensor, ks: Sequence[int]) -> Metrics:
    """The number of targets and their mean gains, which are `None` without any."""
    out: Metrics = {'count': len(rank)}
    for k in ks:
        for name, gain in gains(rank, k).items():
            out[f'{name}@{k}'] = float(gain.mean()) if len(rank) else None
    return out
