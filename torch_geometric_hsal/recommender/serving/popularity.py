"""How often items were taken: all there is to go by without a history."""

import numpy as np
import torch
from torch import Tensor

from ...data import EventStore
from ...events.eligibility import blocked_items
from ...events.histories import Histories
from ...events.index import ends_below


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
