"""Top-k lists, and how much they differ from one user to the next."""

import numpy as np
import torch
from torch import Tensor

from .metrics import Metrics


def top_items(score: Tensor, k: int) -> tuple[Tensor, Tensor, Tensor]:
    """The row, the rank from 0 and the column of each row's `k` best finite scores.

    Of equal scores the first wins, which `topk` alone does not promise.
    """
    bar = score.topk(min(k, score.size(1)), sorted=False).values.amin(1, keepdim=True)
    bar = bar.clamp(min=torch.finfo(score.dtype).min)
    row, item = (score >= bar).nonzero().t().contiguous()
    item = item[np.lexsort((-score[row, item].double().numpy(), row.numpy()))]
    rank = torch.arange(len(row)) - torch.searchsorted(row, row)
    return row[rank < k], rank[rank < k], item[rank < k]


def best_eligible(score: Tensor, eligible: Tensor, k: int) -> Tensor:
    """Each row's best items, as `[T, min(k, num_items)]`. -1 pads a short list."""
    row, rank, item = top_items(score.where(eligible & ~score.isnan(), -torch.inf), k)
    lists = torch.full((len(score), min(k, score.size(1))), -1)
    return lists.index_put_((row, rank), item)


def variety(lists: Tensor, k: int, num_items: int) -> Metrics:
    """The share of items in any top `k`, and that of lists with the commonest one."""
    listed = lists[:, :k]
    count = listed[listed >= 0].bincount(minlength=num_items)
    if len(lists) == 0:
        return {f'coverage@{k}': None, f'commonest@{k}': None}
    return {
        f'coverage@{k}': int(count.count_nonzero()) / num_items,
        f'commonest@{k}': int(count.max()) / len(lists),
    }
