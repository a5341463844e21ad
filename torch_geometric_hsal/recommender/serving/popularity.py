"""How often items were taken: all there is without a history, and a bias with one."""

import numpy as np
import torch
from torch import Tensor

from ...candidates.trend import Trend, pool_trend
from ...candidates.windows import LONG
from ...data import EventStore
from ...data.eligibility import blocked_items
from ...data.histories import Histories
from ...data.index import ends_below


def count_events(store: EventStore, limit: int) -> Tensor:
    """Each item's number of events below `limit`, as floats."""
    ptr, item = store.public.item_ptr, np.arange(store.num_items)
    end = ends_below(ptr, store.public.item_row, item, np.full(len(item), limit))
    return torch.from_numpy(end - ptr[:-1]).float()


def popularity(store: EventStore, histories: Histories) -> Tensor:
    """`[T, num_items]` scores for empty histories of one limit: the items' counts."""
    count = count_events(store, histories.limit[0])
    withheld = torch.from_numpy(blocked_items(histories, exclude_seen=False))
    return count.masked_fill(withheld | (count == 0), -torch.inf)


def discount_popular(
    score: Tensor, store: EventStore, histories: Histories, novelty: float
) -> None:
    """Takes `novelty` times the log of its recent events off each item's score."""
    if novelty:
        limits = Trend().limits(store, histories)
        limits, step = np.unique(limits, axis=0, return_inverse=True)
        trend = pool_trend(store, np.arange(store.num_items), limits)[:, LONG]
        score.sub_(trend[step.ravel()] if len(trend) > 1 else trend, alpha=novelty)
