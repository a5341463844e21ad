"""Applies `min_support`, so that no list reveals what only a few other users took."""

import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from ..._jit import bare_kernel
from ...candidates.cooccurrence import SUM_FEATURES, TOTAL_FEATURES, CoOccurrence
from ...candidates.trend import round_down
from ...candidates.user_counts import Search, first_users, taken_near
from ...data import Candidates, EventStore, Targets
from ...events.content import WORD, WORD_WEIGHT
from ...events.histories import Histories
from ...events.index import end_below
from ...sampler import CandidateSampler
from ..network import Network
from ..scorer import Scorer
from ..scores import Scores
from ..weights import without_words, words_only_of
from .popularity import Popular
from .supported_scores import SupportedScores, contains

#: Where to look for the users behind an item that only the embeddings suggest. It
#: bounds the cost, and a user whom it misses only makes the rule stricter.
WIDE_SEARCH = Search(num_anchors=50, max_events=64, reach=25)
#: This many scorers are cached, each of which may hold a copy of the weights.
MAX_SCORERS = 4


def needed_support(store: EventStore, min_support: int) -> int:
    """`min_support`, or 1 for a log of one user, where there is nobody to protect."""
    return min_support if store.num_users > 1 else 1


class CommonItems(NamedTuple):
    """A mask of the common items, and a network that has learnt only from those."""

    mask: np.ndarray
    network: Network


class SupportedScorer(Scorer):
    """Scores as if nobody had taken the *rare* items: those with too few users so far.

    In its store, an item's `first_row` is the event at which it reaches `min_support`
    users and becomes *common*. The candidate sources treat an item as untaken up to
    that row, so they need no other index, and are exact at each target's own limit.
    Between common items, co-occurrence counts only with `min_support` users behind it.

    The embeddings of rare items have memorised their users, so they are reset to those
    of cold-start items. That holds for one `limit`: :meth:`as_of` gives the scorer for
    another. They are taken from `earlier` if the same items are common in that.
    """

    _last_popular: tuple[int, Popular] | None

    def __init__(
        self,
        network: Network,
        store: EventStore,
        exclude_seen: bool,
        min_support: int,
        limit: int,
        earlier: CommonItems | None = None,
    ) -> None:
        store = copy.copy(store)
        store.first_row = first_users(store.public, min_support)[1]
        super().__init__(network, store, exclude_seen)
        self.min_support, self._trained, self._full_store = min_support, network, store
        self._keep_only(self._common_at(limit), earlier)

    def as_of(self, limit: int) -> 'SupportedScorer':
        if np.array_equal(is_common := self._common_at(limit), self.common.mask):
            return self
        scorer = copy.copy(self)
        scorer._keep_only(is_common)
        return scorer

    def __call__(
        self, targets: Targets | Histories, for_reasons: bool = False
    ) -> Scores:
        histories = Histories.of(self.store, targets)
        if self.network.settings.graph != 'timeline' and not histories.segment.follows:
            histories = replace(histories, segment=self.store)
        return super().__call__(histories, for_reasons)

    def propose(self, sampler: CandidateSampler, histories: Histories) -> Candidates:
        candidates = sampler.propose(histories)
        for source in sampler.sources:
            if isinstance(source, CoOccurrence):
                search = Search(source.num_lists, source.max_users, source.reach)
                near = np.sort(
                    taken_near(self.store, histories, search, self.min_support)
                )
                item, features, kind, _ = (x.numpy() for x in candidates)
                own_kind = sampler.kinds.index(source.kinds[0])
                # The last feature is about the history, and not about the candidate.
                names = (*SUM_FEATURES, *TOTAL_FEATURES[:-1])
                columns = np.array([*map(sampler.feature_names.index, names)])
                _drop_weak(near, item, features, kind, own_kind, columns)
        return candidates

    def supported_first(self, scores: Scores, with_rare: bool) -> SupportedScores:
        """Ranks the candidates first, and what enough users took near the history.

        Embeddings also memorise a pair of common items that only one user took.
        """
        item = scores.candidates.item.numpy(force=True)
        near = taken_near(self.store, scores.histories, WIDE_SEARCH, self.min_support)
        pairs = np.append(near, (item >= 0).nonzero()[0] << 32 | item[item >= 0])
        return SupportedScores.of(scores, self._popular, with_rare, pairs)

    def _popular(self, limit: int) -> Popular:
        if (last := self._last_popular) is None or last[0] != limit:
            last = self._last_popular = limit, Popular.at(self.store, limit)
        return last[1]

    def _common_at(self, limit: int) -> np.ndarray:
        """It lags a little, which is stricter, so that nearby limits share weights."""
        return self.store.first_row < step_of(np.array(limit))

    def _keep_only(
        self, is_common: np.ndarray, earlier: CommonItems | None = None
    ) -> None:
        """Hides all other items from the weights and from sub-graphs."""
        network, store = self._trained, self._full_store
        if earlier is not None and np.array_equal(earlier.mask, is_common):
            network = earlier.network
        elif not is_common.all():
            network = _with_only_common(network, store, is_common)
        self.network, self.common = network, CommonItems(is_common, network)
        self.last_excess = self._last_popular = None
        vars(self).pop('mean_embedding', None)
        if self.network.settings.graph != 'timeline':
            # A sub-graph reaches other users through the items that they took.
            is_hidden = ~is_common[store.columns['item']]
            self.store = store.hiding(is_hidden | store.columns.get('private', False))
            self.store.first_row = store.first_row
            vars(self).pop('sampler', None)


def step_of(limit: np.ndarray) -> np.ndarray:
    """Limits with the same step have the same scorer."""
    return round_down(limit)


class Scorers:
    """Makes the scorers of one network and store, and caches the latest.

    `common` has weights to reuse, by `min_support`, from before the log grew.
    """

    def __init__(
        self,
        network: Network,
        store: EventStore,
        common: dict[int, CommonItems] | None = None,
    ) -> None:
        self.network, self.store, self.common = network, store, common or {}
        self._known: dict[tuple[bool, int], Scorer] = {}

    def __call__(self, exclude_seen: bool, min_support: int, limit: int) -> Scorer:
        """The scorer for requests that may read `limit` events."""
        key, shared = (exclude_seen, min_support), (self.network, self.store)
        if (known := self._known.get(key)) is not None:
            scorer = known.as_of(limit)
        elif min_support == 1:
            scorer = Scorer(*shared, exclude_seen)
        else:
            scorer = SupportedScorer(*shared, *key, limit, self.common.get(min_support))
        if scorer is not known or key != next(reversed(self._known)):
            # Other threads may be reading these dicts, so they are replaced whole.
            others = [x for x in self._known.items() if x[0] != key]
            self._known = dict([*others, (key, scorer)][-MAX_SCORERS:])
            self.common = {
                x.min_support: x.common
                for x in self._known.values()
                if isinstance(x, SupportedScorer)
            }
        return scorer


@bare_kernel
def _drop_weak(
    near: np.ndarray,
    item: np.ndarray,
    features: np.ndarray,
    kind: np.ndarray,
    own_kind: int,
    columns: np.ndarray,
) -> None:
    """Takes from the candidates what co-occurrence among too few users gave them."""
    stop = 0
    for t in range(len(item)):
        start, stop = stop, end_below(near, stop, len(near), t + 1 << 32)
        for k in range(item.shape[1]):
            if not contains(near[start:stop], t << 32 | item[t, k]):
                for column in columns:
                    features[t, k, column] = 0
                if kind[t, k] == own_kind:
                    item[t, k] = -1


@torch.no_grad()
def _with_only_common(
    network: Network, store: EventStore, is_common: np.ndarray
) -> Network:
    """A copy in which rare items are reset, and only words of common items are known.

    The vector of any other word may have been learnt from one user, and it is part of
    the embeddings of the untaken items with that word.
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
