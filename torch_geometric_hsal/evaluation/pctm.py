"""PCTM, a baseline of counted transitions, alone and with text similarity.

The method is from Petrov and others (RecSys 2026). Like the other baselines, it counts
all public events of the graph.
"""

from dataclasses import dataclass
from itertools import product
from weakref import WeakKeyDictionary

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch_geometric.data import HeteroData

from ..data import EventStore, Stage, Targets
from ..events.content import WORD, WORD_WEIGHT
from ..events.eligibility import blocked_items
from ..events.histories import Histories
from .baselines import counted_store
from .metrics import gains
from .ranking import answer_ranks
from .transitions import Transitions, weighted_history

#: How many of a user's last items are read, and how many events a transition may span.
HISTORY, DISTANCE = 10, 10
#: The weight of an item of the history, relative to the next later one.
DECAY = 0.65
#: The grid that is searched. Without validation targets, the first of each is taken.
SMOOTHINGS = (300, 15_000)
POPULARITIES = (0.03, -0.2, 0, 0.15)
SIMILARITIES = (2, 0, 1, 4, 8)
MAX_TUNING_TARGETS = 2_500
_BLOCK_SCORES = 2**20
_NEARNESS = tuple(d**-0.5 if d > 0 else 0 for d in range(-DISTANCE, DISTANCE + 1))

#: The matrix of items by words, and its transpose.
_Words = tuple[csr_array, csr_array]
_WORDS: WeakKeyDictionary[EventStore, _Words] = WeakKeyDictionary()


@dataclass(frozen=True)
class PCTM:
    """PCTM as a score function.

    With `C[b, a]` the sum of `1 / √d` over the times that a user took `a` some `d`
    events after `b`, and weights `w` of the last items `h`, an item `a` of `n` scores

        Σ w (log(1 + C[h, a] n / smoothing) + similarity cos(h, a))
        + popularity log(1 + count of a)
    """

    smoothing: float
    popularity: float
    similarity: float = 0

    def __call__(self, data: HeteroData, targets: Targets) -> Tensor:
        store = counted_store(data)
        words = _word_matrix(store) if self.similarity else None
        terms = _terms(store, Histories.of(store, targets), (self.smoothing,), words)
        return torch.from_numpy(self.add_up(terms[0][0], *terms[1:]))

    def add_up(
        self, transitions: np.ndarray, count: np.ndarray, cosine: np.ndarray | None
    ) -> np.ndarray:
        score = transitions + np.float32(self.popularity) * count
        if self.similarity and cosine is not None:
            score += np.float32(self.similarity) * cosine
        return score


def tune_pctm(val: Stage, exclude_seen: bool) -> dict[str, PCTM]:
    """`pctm` and, where the items have words, `pctm_words`, by NDCG@10 on `val`."""
    store = counted_store(val.data)
    words = _word_matrix(store)
    similarities = (0,) if words is None else SIMILARITIES
    grid = [PCTM(*x) for x in product(SMOOTHINGS, POPULARITIES, similarities)]
    gain = dict.fromkeys(grid, 0.0)
    order = torch.randperm(len(val.targets), generator=torch.Generator().manual_seed(0))
    rows = order[:MAX_TUNING_TARGETS].split(max(_BLOCK_SCORES // store.num_items, 1))
    for targets in (val.targets[x] for x in rows if len(x)):
        histories = Histories.of(store, targets)
        transitions, count, cosine = _terms(store, histories, SMOOTHINGS, words)
        eligible = ~blocked_items(histories, exclude_seen)
        answer = torch.as_tensor(targets.item).numpy()
        for model in grid:
            smoothed = transitions[SMOOTHINGS.index(model.smoothing)]
            rank = answer_ranks(model.add_up(smoothed, count, cosine), eligible, answer)
            gain[model] += float(gains(torch.from_numpy(rank), 10)['ndcg'].sum())
    best = {'pctm': max((x for x in grid if not x.similarity), key=gain.__getitem__)}
    if words is not None:
        best['pctm_words'] = max(grid, key=gain.__getitem__)
    return best


def _word_matrix(store: EventStore) -> _Words | None:
    if WORD in store.content and store not in _WORDS:
        item, place = np.nonzero(store.content[WORD] >= 0)
        word = np.unique(store.content[WORD][item, place], return_inverse=True)[1]
        entries = store.content[WORD_WEIGHT][item, place], (item, word)
        matrix = csr_array(entries, (store.num_items, word.max(initial=0) + 1))
        _WORDS[store] = matrix, matrix.T.tocsr()
    return _WORDS.get(store)


def _terms(
    store: EventStore,
    histories: Histories,
    smoothings: tuple[float, ...],
    words: _Words | None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The transitions' term for each smoothing, the log counts, and the cosines."""
    last, weight = weighted_history(histories, HISTORY, DECAY)
    weight /= weight.sum(axis=1, keepdims=True).clip(1)
    shape = (len(histories), store.num_items)
    transitions = np.zeros((len(smoothings), *shape), np.float32)
    for out, smoothing in zip(transitions, smoothings):
        counts = Transitions(_NEARNESS, log_factor=store.num_items / smoothing)
        counts.add_to(out, store, last, weight)
    count = np.log1p(np.diff(store.public.item_ptr), dtype=np.float32)
    if words is None:
        return transitions, count, None
    at = (last >= 0).nonzero()
    profile = csr_array((weight[at], (at[0], last[at])), shape, np.float32)
    return transitions, count, (profile @ words[0] @ words[1]).toarray()
