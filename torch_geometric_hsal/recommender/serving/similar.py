"""Answers :meth:`Recommender.similar` from one snapshot."""

import numpy as np
import pandas as pd

from ..._options import SimilarOptions
from ...events.eligibility import is_available
from .answer import Lines, as_table
from .list_rules import ItemRows, apply_rules
from .places import habits_of
from .reasons import Reasons, first_that_holds, titles_differ, worded
from .similarity import Pairs
from .snapshot import Snapshot
from .support import needed_support

#: A reason says "often" only of so many users, whatever `min_support` is.
OFTEN = 3
_WORDING = {
    'later_in_series': 'later in {series}',
    'earlier_in_series': 'earlier in {series}',
    'same_group': 'also from {group}',
    'like': 'described like {name}',
    'often_with': 'often taken with {name}',
    'shared_word': 'shares a word with {name}',
    'goes_with': 'goes with {name}',
}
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
    available = is_available(store, store.columns['time'][-1])
    masks = [available] if allowed.all() else [available, available & allowed]
    parts, shortened, first = [], [], 0
    for block in similarity.blocks(sources, options.k):
        pairs = similarity.pairs(block, min_support, options.k, masks)
        row = np.arange(len(block)).repeat(np.diff(pairs.ptr))
        ranked = np.flatnonzero((pairs.score > 0) & available[pairs.item])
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
    store, index = snapshot.store, snapshot.items.series
    min_support = needed_support(store, options.min_support)
    habits = habits_of(index, store, len(store), min_support)
    return apply_rules(options, index, habits, ranked, taken=source, seen=source)


def _explain(snapshot: Snapshot, pairs: Pairs, at: np.ndarray) -> Reasons:
    """Names a shared series if there is one, and else the largest term of the score.

    Co-occurrence among one or two users is worded like similar embeddings, so that a
    reason does not reveal what those users took.
    """
    items, position = snapshot.items, snapshot.store.catalogue.position
    terms = {name: x[at] for name, x in pairs.terms.items()}
    item, source = pairs.item[at], pairs.source[at]
    histories = terms['together'] + terms['embedding']
    is_content = pairs.score[at] - histories > histories
    is_alike = is_content.copy()
    is_alike[is_content] = titles_differ(items, item[is_content], source[is_content])
    by_words = is_alike & (terms.get('words', 0) > terms.get('vectors', 0))
    count = np.zeros(len(item), int)
    if by_words.any():
        count[by_words] = items.keywords.count_shared(item[by_words], source[by_words])
    claims = {
        'later_in_series': (terms['series'] > 0) & (position[item] > position[source]),
        'earlier_in_series': terms['series'] > 0,
        'same_group': is_content & (terms['group'] > 0),
        'like': is_alike & (~by_words | (count > 1)),
        'often_with': (terms['together'] > 0) & (pairs.num_users[at] >= OFTEN),
        'shared_word': count > 0,
    }
    kind = first_that_holds(claims, 'goes_with')
    return worded(items, kind, item, source, wording=_WORDING)
