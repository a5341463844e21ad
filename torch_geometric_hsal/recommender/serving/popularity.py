"""Popularity: the ranking for a user with no history, and popularity debiasing."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import softplus

from ...candidates.trend import round_down
from ...data import EventStore
from ...events.eligibility import blocked_items
from ...events.histories import Histories
from ...events.index import ends_below
from ..scorer import Scorer
from ..scores import Scores


def count_events(store: EventStore, limit: int) -> Tensor:
    """Each item's events below `limit`, as floats. 0 for one that counts as untaken."""
    ptr, item = store.public.item_ptr, np.arange(store.num_items)
    end = ends_below(ptr, store.public.item_row, item, np.full_like(item, limit))
    count = (end - ptr[:-1]) * (store.first_row < limit)
    return torch.from_numpy(count).float()


class Popular(NamedTuple):
    """The popularity of the items at one limit.

    Attributes:
        score: The logarithms of their counts, shifted to lie between `floor` and -1.
            It is `-inf` for an item that counts as untaken.
        order: All other items, the most popular first.
    """

    score: np.ndarray
    floor: float
    order: np.ndarray

    @classmethod
    def at(cls, store: EventStore, limit: int) -> Self:
        count = count_events(store, limit)
        floor, whole = -float(count.max().log1p()) - 1, count.long().numpy()
        item = np.flatnonzero(whole)
        order = np.sort(-whole[item] << 32 | item) & 0xFFFFFFFF
        return cls((count.log() + floor).numpy(), floor, order)


def popularity(store: EventStore, histories: Histories) -> Tensor:
    """`[T, num_items]` counts, as the scores of empty histories of one limit."""
    count = count_events(store, histories.limit[0])
    withheld = torch.from_numpy(blocked_items(histories, exclude_seen=False))
    return count.masked_fill(withheld | (count == 0), -torch.inf)


#: The bestsellers are about this many top items of the average user, or the top tenth
#: of a small catalogue.
NUM_BESTSELLERS = 100
#: The average user is the mean of the last `NUM_USERS` in the last `MAX_EVENTS` events.
NUM_USERS, MAX_EVENTS = 256, 2**16


def discount_bestsellers(scorer: Scorer, scores: Scores, novelty: float) -> Scores:
    """Applies `novelty`: lowers base logits, most for the average user's top items.

    Candidates keep their own logits, so that a popular next volume is not demoted.
    """
    if not (novelty and len(limit := scores.histories.limit)):
        return scores
    steps, step = np.unique(round_down(limit), return_inverse=True)
    discount = novelty * torch.stack([_excess(scorer, int(x)) for x in steps])
    return replace(scores, discount=(discount, step))


def _excess(scorer: Scorer, limit: int) -> Tensor:
    """Each item's discount: `log(1 + p / p0)` of the average user's probabilities.

    `p0` is the probability of the last of the bestsellers.
    """
    if (last := scorer.last_excess) is not None and last[0] == limit:
        return last[1]
    store = scorer.store
    latest = store.columns['user'][:limit][::-1][:MAX_EVENTS]
    user = pd.unique(latest)[:NUM_USERS].astype(np.int64)
    if len(user) == 0:
        return torch.zeros(store.num_items, device=scorer.network.table.device)
    cutoff = store.cutoff_of(np.full(len(user), limit))
    logits = scorer.mean_base_logits(Histories.find(store, user, cutoff))
    place = min(NUM_BESTSELLERS, len(logits) // 10 + 1)
    excess = softplus(logits - logits.topk(place).values[-1])
    scorer.last_excess = limit, excess
    return excess
