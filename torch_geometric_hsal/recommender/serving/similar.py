"""Answers :meth:`Recommender.similar` from one snapshot."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..._jit import kernel
from ...data import Catalogue
from .similarity import Pairs
from .snapshot import Snapshot
from .support import needed_support
from .works import Works

#: It takes so many people to say "often", whatever `min_support` is.
OFTEN = 3


class SimilarRules(NamedTuple):
    """The options of that method, with a mask of the items that the caller allows."""

    k: int
    allowed: np.ndarray
    skip_unbegun: bool
    max_per_series: int
    max_per_group: int


def similar_items(
    snapshot: Snapshot, sources: np.ndarray, rules: SimilarRules, min_support: int
) -> pd.DataFrame:
    """The lists of some different items, in their order."""
    log, store, ids = snapshot.log, snapshot.store, snapshot.log.item_ids.raw
    similarity, min_support = snapshot.similarity, needed_support(store, min_support)
    is_out = store.catalogue.release <= store.columns['time'][-1]
    parts, shortened = [], []
    for block in similarity.blocks(sources):
        pairs = similarity.pairs(block, min_support)
        score = pairs.score * is_out[pairs.item]
        at, rank, is_shortened = _choose(
            block,
            pairs.ptr,
            pairs.item,
            score,
            store.catalogue,
            snapshot.items.works,
            rules,
        )
        reason = _explain(snapshot, pairs, at)
        parts.append((pairs.source[at], rank, pairs.item[at], score[at], reason))
        shortened += ids.take(block[is_shortened]).tolist()

    source, rank, item, score, reason = map(np.concatenate, zip(*parts))
    columns = {'source': ids.array.take(source), 'rank': rank}
    columns['item'] = ids.array.take(item)
    if 'title' in log.items:
        columns['title'] = log.items['title'].array.take(item)
    frame = pd.DataFrame(columns | {'score': score, 'reason': reason}, copy=False)
    frame.attrs['shortened'] = shortened
    return frame


@kernel
def _choose(
    sources: np.ndarray,
    ptr: np.ndarray,
    item: np.ndarray,
    score: np.ndarray,
    items: Catalogue,
    works: Works,
    rules: SimilarRules,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pairs that are listed, in order; their ranks; and the shortened lists."""
    chosen, rank = np.empty(len(item), np.int64), np.empty(len(item), np.int64)
    is_shortened, size = np.zeros(len(sources), np.bool_), 0
    # What the present list holds. The last entries take the -1 of "none".
    of_series, of_group = np.zeros((2, len(works.work) + 1), np.int32)
    held_in = np.full(len(works.work), -1)  # The last list that has each work.
    for row, source in enumerate(sources):
        first, is_cut = size, False
        held_in[works.held[works.ptr[source] : works.ptr[source + 1]]] = row
        for at in ptr[row] + (-score[ptr[row] : ptr[row + 1]]).argsort(
            kind='mergesort'
        ):
            other = item[at]
            series, group = items.series[other], items.group[other]
            if size - first == rules.k or score[at] <= 0:
                break
            held = works.held[works.ptr[other] : works.ptr[other + 1]]
            if (held_in[held] == row).any():
                continue
            is_way_in = items.opens_series[other] or series == items.series[source]
            if (
                not rules.allowed[other]
                or (series >= 0 and rules.skip_unbegun and not is_way_in)
                or (series >= 0 and of_series[series] == rules.max_per_series)
                or (group >= 0 and of_group[group] == rules.max_per_group)
            ):
                is_cut = True
                continue
            held_in[held] = row
            of_series[series] += 1
            of_group[group] += 1
            chosen[size], rank[size] = at, size - first + 1
            size += 1
        is_shortened[row] = is_cut and size - first < rules.k
        for other in item[chosen[first:size]]:
            of_series[items.series[other]] = of_group[items.group[other]] = 0
    return chosen[:size].copy(), rank[:size].copy(), is_shortened


def _explain(snapshot: Snapshot, pairs: Pairs, at: np.ndarray) -> np.ndarray:
    """A shared series is always named. Of the other grounds, the one that weighs most.

    No wording tells the histories of one or two people from what the weights say.
    """
    items, catalogue = snapshot.items.named, snapshot.store.catalogue
    terms, source = {k: x[at] for k, x in pairs.terms.items()}, pairs.source[at]
    histories = terms['together'] + terms['embedding']
    is_content = pairs.score[at] - histories > histories
    is_later = catalogue.position[pairs.item[at]] > catalogue.position[source]
    grounds = [
        ((terms['series'] > 0) & is_later, 'later in {}', 'series'),
        (terms['series'] > 0, 'earlier in {}', 'series'),
        (is_content & (terms['group'] > 0), 'also from {}', 'group'),
        (is_content, 'described like {}', 'name'),
        (
            (terms['together'] > 0) & (pairs.people[at] >= OFTEN),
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
