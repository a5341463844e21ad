"""Answers :meth:`Recommender.similar` from one snapshot."""

import numpy as np
import pandas as pd

from ..._options import SimilarOptions
from .answer import Lines, as_table
from .list_rules import ItemRows, apply_rules
from .similarity import Pairs
from .snapshot import Snapshot
from .support import needed_support

#: A reason says "often" only of so many users, whatever `min_support` is.
OFTEN = 3
_NO_RULES = {'skip_unbegun': False, 'max_per_series': None, 'max_per_group': None}


def similar_items(
    snapshot: Snapshot,
    sources: np.ndarray,
    allowed: np.ndarray,
    options: SimilarOptions,
) -> pd.DataFrame:
    """The lists of some distinct source items. `allowed` is a mask of all items."""
    store, similarity = snapshot.store, snapshot.similarity
    min_support = needed_support(store, options.min_support)
    is_released = store.catalogue.release <= store.columns['time'][-1]
    parts, shortened, first = [], [], 0
    for block in similarity.blocks(sources):
        pairs = similarity.pairs(block, min_support)
        row = np.arange(len(block)).repeat(np.diff(pairs.ptr))
        ranked = np.flatnonzero((pairs.score > 0) & is_released[pairs.item])
        ranked = ranked[np.lexsort((-pairs.score[ranked], row[ranked]))]

        at = ranked[allowed[pairs.item[ranked]]]
        at = at[_keeps(snapshot, block, row[at], pairs.item[at], options)]
        lines = Lines(first + row[at], pairs.item[at], pairs.score[at])
        parts.append((lines, _explain(snapshot, pairs, at)))

        # A short list counts as shortened if it would be longer without the rules.
        length = np.bincount(row[at], minlength=len(block))
        at, free = (
            ranked[length[row[ranked]] < options.k],
            options.model_copy(update=_NO_RULES),
        )
        at = at[_keeps(snapshot, block, row[at], pairs.item[at], free)]
        is_shortened = length < np.bincount(row[at], minlength=len(block))
        shortened += (first + np.flatnonzero(is_shortened)).tolist()
        first += len(block)
    owners = snapshot.log.item_ids.raw.take(sources)
    return as_table(snapshot, 'source', owners, parts, shortened)


def _keeps(
    snapshot: Snapshot,
    sources: np.ndarray,
    row: np.ndarray,
    item: np.ndarray,
    options: SimilarOptions,
) -> np.ndarray:
    """Applies the rules as for users who have each taken only their source item."""
    ranked = ItemRows.of_pairs(row, item, len(sources))
    source = ItemRows.of_matrix(sources[:, None])
    catalogue, works = snapshot.store.catalogue, snapshot.items.works
    return apply_rules(options, catalogue, works, ranked, taken=source, seen=source)


def _explain(snapshot: Snapshot, pairs: Pairs, at: np.ndarray) -> np.ndarray:
    """Names a shared series if there is one, and else the largest term of the score.

    Co-occurrence among one or two users is worded like similar embeddings, so that a
    reason does not reveal what those users took.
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
            (terms['together'] > 0) & (pairs.num_users[at] >= OFTEN),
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
