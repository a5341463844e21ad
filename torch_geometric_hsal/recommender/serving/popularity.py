"""How often items were taken: all there is to go by without a history."""

import numpy as np
import torch
from torch import Tensor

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
