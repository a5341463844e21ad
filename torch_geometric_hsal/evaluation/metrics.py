"""Ranking metrics, and the slices of the targets that they are reported for."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..data import Stage
from ..data.from_graph import store_of
from ..events.eligibility import is_repeat
from ..events.histories import Histories
from ..events.index import ends_below

Metrics = dict[str, float | None]

#: An item with fewer training events than this is rare.
RARE = 10


def gains(rank: Tensor, k: int) -> dict[str, Tensor]:
    """Each target's hit, NDCG and reciprocal rank at `k`, from its rank (1: best)."""
    rank = rank.double()
    hit = (rank <= k).double()
    return {'hr': hit, 'ndcg': hit / torch.log2(rank + 1), 'mrr': hit / rank}


def summarize(rank: Tensor, ks: Sequence[int]) -> Metrics:
    """The number of targets and their mean gains, which are `None` without any."""
    out: Metrics = {'count': len(rank)}
    out['mrr'] = float(rank.double().reciprocal().mean()) if len(rank) else None
    for k in ks:
        for name, gain in gains(rank, k).items():
            out[f'{name}@{k}'] = float(gain.mean()) if len(rank) else None
    return out


def variety(lists: Tensor, k: int, num_items: int) -> Metrics:
    """The catalogue coverage at `k`, and the share of lists with the commonest item."""
    if len(lists) == 0:
        return {f'coverage@{k}': None, f'commonest@{k}': None}
    listed = lists[:, :k]
    count = listed[listed >= 0].bincount(minlength=num_items)
    return {
        f'coverage@{k}': int(count.count_nonzero()) / num_items,
        f'commonest@{k}': int(count.max()) / len(lists),
    }


def slice_targets(stage: Stage, train: Stage) -> dict[str, Tensor]:
    """Masks over a stage's targets, by how each relates to the user's history."""
    store, targets = store_of(stage.data), stage.targets
    series = torch.from_numpy(store.catalogue.series)
    position = torch.from_numpy(store.catalogue.position)
    count = torch.from_numpy(np.diff(store_of(train.data).public.item_ptr))

    histories, public = Histories.of(store, targets), store.public
    answer = torch.as_tensor(targets.item).long().numpy()
    end = ends_below(public.item_ptr, public.item_row, answer, histories.limit)
    repeat = is_repeat(store, targets)
    continuation = torch.zeros_like(repeat)
    # In parts, as a streaming split has a history for every event of a user.
    for rows in (series[answer] >= 0).nonzero().view(-1).split(1024):
        row, taken = histories[rows.numpy()].pairs()
        wanted = torch.as_tensor(targets.item)[rows[row]]
        is_earlier_volume = series[taken] == series[wanted]
        is_earlier_volume &= position[taken] < position[wanted]
        continuation[rows[row[is_earlier_volume]]] = True
    continuation &= ~repeat
    return {
        'all': torch.ones_like(repeat),
        'continuation': continuation,
        'rare_continuation': continuation & (count[targets.item] < RARE),
        'repeat': repeat,
        'other': ~(continuation | repeat),
        'new': torch.from_numpy(end == public.item_ptr[answer]) & ~repeat,
    }
