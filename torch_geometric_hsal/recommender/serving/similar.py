"""Answers :meth:`Recommender.similar` from one snapshot."""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from ..._jit import kernel
from ...data import Catalogue
from ..training.divergence import NOT_FINITE
from .request import OnUnknown, as_ids, check_length, look_up
from .similarity import Pairs, Similarity
from .snapshot import Snapshot

#: It takes so many people to say "often", whatever `min_support` is.
OFTEN = 3

_SIMILARITIES: WeakKeyDictionary[Snapshot, Similarity] = WeakKeyDictionary()


class _Rules(NamedTuple):
    k: int
    is_offered: np.ndarray
    work: np.ndarray
    max_per_series: int
    skip_unbegun: bool


def similar_items(
    snapshot: Snapshot,
    items: Any,
    k: int,
    among: Any,
    min_support: int,
    on_unknown: OnUnknown,
    max_per_series: int | None = 3,
    skip_unbegun: bool = True,
) -> pd.DataFrame:
    """The table of :meth:`Recommender.similar`, which describes the arguments."""
    if not snapshot.is_finite:
        raise ValueError(f"{NOT_FINITE}: train it again, with a lower 'lr'")
    log, store, ids = snapshot.log, snapshot.store, snapshot.log.item_ids
    k, min_support = check_length('k', k), check_length('min_support', min_support)
    if max_per_series is not None:
        max_per_series = check_length('max_per_series', max_per_series)
    raw = ids.raw if items is None else as_ids('items', items).unique()
    sources = look_up(ids, raw, 'item', on_unknown).numpy()
    is_offered = store.catalogue.release <= store.columns['time'][-1]
    if among is not None:
        listed = look_up(ids, as_ids('among', among), 'item', on_unknown).numpy()
        is_offered &= np.isin(np.arange(len(ids)), listed)
    rules = _Rules(
        k, is_offered, np.arange(len(ids)), max_per_series or k, bool(skip_unbegun)
    )

    if snapshot not in _SIMILARITIES:
        _SIMILARITIES[snapshot] = Similarity(store, snapshot.network.table)
    similarity = _SIMILARITIES[snapshot]
    parts = [
        _lists(snapshot, similarity.pairs(block, min_support), rules)
        for block in similarity.blocks(sources[sources >= 0])
    ]
    source, rank, item, score, reason = map(np.concatenate, zip(*parts))
    columns = {
        'source': ids.raw.array.take(source),
        'rank': rank,
        'item': ids.raw.array.take(item),
    }
    if 'title' in log.items:
        columns['title'] = log.items['title'].array.take(item)
    return pd.DataFrame(columns | {'score': score, 'reason': reason}, copy=False)


def _lists(snapshot: Snapshot, pairs: Pairs, rules: _Rules) -> tuple[np.ndarray, ...]:
    """The source, the rank, the item, the score and the reason of each entry."""
    score = pairs.score
    rank = _rank(pairs.source, pairs.item, score, snapshot.store.catalogue, rules)
    at = np.flatnonzero(rank)
    first_of_source = np.flatnonzero(np.diff(pairs.source[at], prepend=-1))
    run = first_of_source.searchsorted(np.arange(len(at)), side='right')
    at = at[np.lexsort((rank[at], run))]
    listed = pairs.select(at)
    return listed.source, rank[at], listed.item, score[at], _explain(snapshot, listed)


@kernel
def _rank(
    source: np.ndarray,
    item: np.ndarray,
    score: np.ndarray,
    items: Catalogue,
    rules: _Rules,
) -> np.ndarray:
    """Each pair's rank from 1 in its source's list, or 0 if it is not on it."""
    rank = np.zeros(len(item), np.int64)
    listed_for = np.full(len(rules.work), -1)  # By work: the last list that has it.
    counted_for, count = listed_for.copy(), np.zeros_like(listed_for)  # By series.
    start = 0
    for stop in range(1, len(item) + 1):
        own = source[start]
        if stop < len(item) and source[stop] == own:
            continue
        listed_for[rules.work[own]], size = own, 0
        for at in start + np.argsort(-score[start:stop], kind='mergesort'):
            other, series = item[at], items.series[item[at]]
            if size == rules.k or score[at] <= 0:
                break
            if not rules.is_offered[other] or listed_for[rules.work[other]] == own:
                continue
            if series >= 0:
                if counted_for[series] != own:
                    counted_for[series], count[series] = own, 0
                is_way_in = items.opens_series[other] or series == items.series[own]
                if count[series] == rules.max_per_series or (
                    rules.skip_unbegun and not is_way_in
                ):
                    continue
                count[series] += 1
            listed_for[rules.work[other]] = own
            rank[at] = size = size + 1
        start = stop
    return rank


def _explain(snapshot: Snapshot, pairs: Pairs) -> np.ndarray:
    """A shared series is always named. Of the other grounds, the one that weighs most.

    No wording tells the histories of one or two people from what the weights say.
    """
    items, catalogue = snapshot.named_items, snapshot.store.catalogue
    terms, source = pairs.terms, pairs.source
    histories = terms['together'] + terms['embedding']
    is_content = pairs.score - histories > histories
    is_later = catalogue.position[pairs.item] > catalogue.position[source]
    grounds = [
        ((terms['series'] > 0) & is_later, 'later in {}', 'series'),
        (terms['series'] > 0, 'earlier in {}', 'series'),
        (is_content & (terms['group'] > 0), 'also from {}', 'group'),
        (is_content, 'described like {}', 'name'),
        (
            (terms['together'] > 0) & (pairs.people >= OFTEN),
            'often taken with {}',
            'name',
        ),
        (np.ones(len(source), bool), 'goes with {}', 'name'),
    ]
    reasons = np.empty(len(source), object)
    for holds, wording, column in reversed(grounds):
        if holds.any():
            names = items[column].array.take(source[holds])
            reasons[holds] = [*map(wording.format, names)]
    return reasons
