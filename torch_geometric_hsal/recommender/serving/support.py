"""Keeps out of the lists what fewer than `min_support` other people account for."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ...candidates.cooccurrence import SUM_FEATURES, TOTAL_FEATURES, CoOccurrence
from ...candidates.people import Search, count_near, count_users
from ...data import Candidates, EventStore, Targets
from ...data.content import WORD, WORD_WEIGHT
from ...data.histories import Histories
from ...sampler import CandidateSampler
from ..network import Network
from ..scorer import Scorer
from ..scores import Scores
from ..unlearning import without_words, words_only_of

#: Where to look for the people behind what an embedding suggests. It bounds the cost,
#: and whoever it misses only makes the rule stricter.
WIDE_SEARCH = Search(num_anchors=50, max_events=64, reach=25)


def needed_support(store: EventStore, min_support: int) -> int:
    """`min_support`, but for a log of one person, which has nobody else to protect."""
    return min_support if store.num_users > 1 else 1


class SupportedScorer(Scorer):
    """Scores as if nobody had taken the items that too few people had by `limit`.

    Their embeddings have memorised those people, so they start anew, as new items do.
    Between the other items, co-occurrence counts only with enough people behind it.
    """

    def __init__(
        self,
        network: Network,
        store: EventStore,
        exclude_seen: bool,
        min_support: int,
        limit: int,
    ) -> None:
        item = np.arange(store.num_items)
        people = count_users(store, item, np.full_like(item, -1), limit, min_support)
        if not (is_common := people >= min_support).all():
            network = _with_only_common(network, store, is_common)
        if (is_rare := (people > 0) & ~is_common).any():
            store = store.hiding(is_rare[store.columns['item']])
        super().__init__(network, store, exclude_seen)
        self.min_support = min_support

    def __call__(
        self, targets: Targets | Histories, for_reasons: bool = False
    ) -> Scores:
        histories = Histories.of(self.store, targets)
        if histories.segment.index is self.store.index:
            histories = replace(histories, segment=self.store)
        return super().__call__(histories, for_reasons)

    def propose(self, sampler: CandidateSampler, histories: Histories) -> Candidates:
        candidates = sampler.propose(histories)
        for source in sampler.sources:
            if isinstance(source, CoOccurrence):
                search = Search(source.num_lists, source.max_users, source.reach)
                people = count_near(self.store, histories, search)
                item, features, kind, _ = (x.numpy() for x in candidates)
                is_weak = np.take_along_axis(people, item, axis=1) < self.min_support
                # The last feature is about the history, and not about the candidate.
                for name in (*SUM_FEATURES, *TOTAL_FEATURES[:-1]):
                    features[is_weak, sampler.feature_names.index(name)] = 0
                item[is_weak & (kind == sampler.kinds.index(source.kinds[0]))] = -1
        return candidates

    def is_supported(self, scores: Scores) -> Tensor:
        """`[T, num_items]`: the candidates, and what enough people tie to a history.

        Embeddings also memorise a pair of common items that one person took.
        """
        people = count_near(self.store, scores.histories, WIDE_SEARCH)
        is_supported, item = people >= self.min_support, scores.head.item
        is_supported[(item >= 0).nonzero()[0], item[item >= 0]] = True
        return torch.from_numpy(is_supported)


def put_supported_first(score: Tensor, is_supported: Tensor, count: Tensor) -> None:
    """Ranks the other items last, by their `count` alone. A count of 0 withholds."""
    is_withheld = score == -torch.inf
    lowest = score.masked_fill(is_withheld | ~is_supported, torch.inf).amin(1, True)
    filler = lowest.nan_to_num(posinf=0) + (count.log() - count.max().log1p() - 1)
    torch.where(is_supported | is_withheld, score, filler, out=score)


@torch.no_grad()
def _with_only_common(
    network: Network, store: EventStore, is_common: np.ndarray
) -> Network:
    """A copy in which all other items are new, and only common items' words count.

    Any other word's vector may have learnt from one person, and untaken items hold it.
    """
    words, dropped = None, np.empty(0, np.int32)
    if WORD in store.content:
        words = (store.content[WORD], store.content[WORD_WEIGHT])
        dropped = words_only_of(words[0], ~is_common, is_common)
    network = without_words(network, dropped)
    if not is_common.any():
        network.encoder.item_embedding.weight.zero_()
    elif network.words is not None and words is not None:
        network.words.centre_on(*(x[is_common] for x in words))
    network.start_anew(~is_common, words)
    return network
