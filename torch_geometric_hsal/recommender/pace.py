"""The time since a user's last event, as an input of the network.

In service, most requests come long after the user's last event, and a bare history has
no times at all. So training delays some targets, and hides the time gaps of others.
"""

import copy
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ..data import EventStore, Targets
from ..events.histories import Histories
from ..events.schema import LONGEST_WAIT, NUM_GAPS


def asked_later(
    store: EventStore, targets: Targets, share: float, seed: int
) -> Targets:
    """Moves a share of the cutoffs to a random event before the user's next one."""
    histories = Histories.of(store, targets)
    has_next = histories.end < store.index.user_ptr[histories.user + 1]
    next_row = store.index.row[histories.end * has_next]
    max_delay = (store.ordinal_of(next_row) - histories.cutoff) * has_next
    chosen, part = np.random.default_rng(seed).random((2, len(targets)))
    delay = ((chosen < share) * part * max_delay).astype(np.int64)
    return replace(targets, cutoff=targets.cutoff + torch.from_numpy(delay))


def idle_times(histories: Histories, unit: int = 1) -> Tensor:
    """The log2 of the time from each history's last event to its cutoff, or else 0."""
    segment = histories.segment
    has_event = (histories.end > histories.start) & segment.has_real_times
    idle = np.zeros(len(histories))
    last = segment.columns['time'][segment.index.row[histories.end[has_event] - 1]]
    now = histories.time[has_event]  # Not as floats, which round from 2**53 up.
    wait = now - np.maximum(last, now - LONGEST_WAIT * unit)
    idle[has_event] = np.maximum(wait, 0) / unit
    return torch.from_numpy(np.log2(1 + idle).clip(max=NUM_GAPS - 1)).long()


def without_gaps(batch: HeteroData, is_hidden: Tensor) -> HeteroData:
    """The batch, with no time gaps in the marked timelines."""
    batch = copy.copy(batch)
    for nodes in batch.node_stores:
        if 'gap' in nodes:
            nodes.gap = nodes.gap.masked_fill(is_hidden[nodes.batch], 0)
    return batch
