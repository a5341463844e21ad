"""Baselines that need no training: popularity, a Markov chain, rules and recency.

The first three count all public events of the graph, also those after a cutoff.
Under leave-one-out, that is an advantage which the model does not have. In a streaming
split, they count those before the stage.
"""

from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from .._jit import kernel
from ..data import Catalogue, EventStore, Targets
from ..data.from_graph import store_of
from ..data.split import stream_start
from ..events.histories import Histories
from ..events.index import EventIndex, ends_below
from .transitions import Transitions, weighted_history

#: `rules` reads a user's last 10 items, each weighing 0.6 times the one after it, and
#: counts two items as co-occurring if they are up to 10 events apart in a history.
RULE_HISTORY, RULE_DECAY, RULE_DISTANCE = 10, 0.6, 10
_SUCCESSORS = Transitions((0, 0, 1))
_NEIGHBOURS = Transitions(
    tuple(1 / abs(d) if d else 0 for d in range(-RULE_DISTANCE, RULE_DISTANCE + 1)),
    normalize=True,
)

_COUNTED: WeakKeyDictionary[EventStore, dict[int, EventStore]] = WeakKeyDictionary()


def counted_store(data: HeteroData) -> EventStore:
    """The graph's store, in which no held-out target is a public event."""
    store, start = store_of(data), stream_start(data)
    if start is None:
        return store
    known = _COUNTED.setdefault(store, {})
    if start not in known:
        is_held_out = store.ordinal_of(np.arange(len(store))) >= start
        known[start] = store.hiding(is_held_out | store.columns.get('private', False))
    return known[start]


def popularity(data: HeteroData, targets: Targets) -> Tensor:
    """Scores an item by its number of events."""
    count = np.diff(counted_store(data).public.item_ptr)
    return torch.from_numpy(count).double().repeat(len(targets), 1)


def markov(data: HeteroData, targets: Targets) -> Tensor:
    """Scores an item by how often it came straight after the user's last one."""
    store, scores = counted_store(data), _tie_breaks(data, targets)
    past = Histories.of(store, targets)
    _SUCCESSORS.add_to(scores.numpy(), store, *weighted_history(past, 1, 1))
    return scores


def rules(data: HeteroData, targets: Targets) -> Tensor:
    """Puts the next volume first, then what co-occurs with the user's last items."""
    store, scores = counted_store(data), _tie_breaks(data, targets)
    past = Histories.of(store, targets)
    last = weighted_history(past, RULE_HISTORY, RULE_DECAY)
    _NEIGHBOURS.add_to(scores.numpy(), store, *last)
    _add_next_volume(scores.numpy(), store.index, store.catalogue, past.start, past.end)
    return scores


def recency(data: HeteroData, targets: Targets) -> Tensor:
    """Puts the user's items first and then everyone's, each by its latest event."""
    store = store_of(data)
    past, log = Histories.of(store, targets), store.public
    limits, step = np.unique(past.limit, return_inverse=True)
    item = np.tile(np.arange(store.num_items), len(limits))
    end = ends_below(log.item_ptr, log.item_row, item, limits.repeat(store.num_items))
    latest, is_taken = np.full(len(item), -1.0), end > log.item_ptr[item]
    latest[is_taken] = log.item_row[end[is_taken] - 1]
    scores = latest.reshape(len(limits), store.num_items)[step]
    row, own = (x.numpy() for x in past.pairs())
    place = np.arange(len(row)) - row.searchsorted(row)
    np.maximum.at(scores, (row, own), (past.limit[row] + place).astype(float))
    return torch.from_numpy(scores)


#: The score functions that :func:`evaluate` sets beside a model, by their names.
BASELINES = {'popularity': popularity, 'markov': markov, 'rules': rules}
#: The names of all baselines, including those that only some splits have.
BASELINE_NAMES = (*BASELINES, 'pctm', 'pctm_words', 'recency')


def _tie_breaks(data: HeteroData, targets: Targets) -> Tensor:
    """Popularity, scaled down so far that it only orders otherwise equal scores."""
    num_events = len(counted_store(data).public.item)
    return popularity(data, targets).mul_(1e-8 / (1 + num_events))


@kernel
def _add_next_volume(
    scores: np.ndarray,
    own: EventIndex,
    items: Catalogue,
    start: np.ndarray,
    end: np.ndarray,
) -> None:
    for row in np.flatnonzero(end > start):
        history = own.item[start[row] : end[row]]
        last = history[-1]
        if items.series[last] < 0:
            continue
        for item in items.by_series[items.series_place[last] + 1 :]:
            if items.series[item] != items.series[last]:
                break
            if items.position[item] > items.position[last] and item not in history:
                scores[row, item] += RULE_HISTORY  # More than all neighbours add up to.
                break
