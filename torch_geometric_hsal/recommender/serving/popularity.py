"""Popularity: the ranking for a user with no history, and popularity debiasing."""

from dataclasses import replace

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


def popularity(store: EventStore, histories: Histories) -> Tensor:
    """`[T, num_items]` scores for empty histories of one limit: the items' counts."""
    count = count_events(store, histories.limit[0])
    withheld = torch.from_numpy(blocked_items(histories, exclude_seen=False))
    return count.masked_fill(withheld | (count == 0), -torch.inf)


#: Bestsellers reach to about this place in the average user's ranking, or through the
#: first tenth of a small catalogue.
NUM_BESTSELLERS = 100
#: The average user is made of so many who were active last, in so many events at most.
NUM_USERS, MAX_EVENTS = 256, 2**16
#: Limits that agree in so many leading bits share their average user, as for trends.
STEP_BITS = 8


def discount_bestsellers(scorer: Scorer, scores: Scores, novelty: float) -> Scores:
    """Lowers the base logits, most for the average user's best.

    Candidates keep their own entries: the next volume is no filler, however popular.
    """
    if not (novelty and len(limit := scores.histories.limit)):
        return scores
    steps, step = np.unique(round_down(limit, STEP_BITS), return_inverse=True)
    discount = novelty * torch.stack([_excess(scorer, int(x)) for x in steps])
    return replace(scores, discount=(discount, step))


def _excess(scorer: Scorer, limit: int) -> Tensor:
    """`log(1 + p / p0)`: for the average user, where the last bestseller has `p0`."""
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
