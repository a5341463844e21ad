"""Makes users' lists: score, filter, top-k, rules and reasons.

`recommend` and `served_score` both get their lists from :func:`_make_lists`. The first
shows them as a table, and the second as scores, so evaluation measures what is served.
`up_next` orders only the next volumes, by the same scores.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..._options import RecommendOptions, UpNextOptions
from ...data import EventStore
from ...evaluation.protocol import blocks
from ...evaluation.ranking import best_items
from ...events.eligibility import blocked_items
from ...events.histories import Histories
from ...events.ids import TEXT
from ..scorer import Scorer
from ..scores import Scores
from .audience import Audience
from .list_rules import ItemRows, apply_rules
from .next_volumes import eligible_next, explain_next, lift, next_reasons
from .places import Habits, Places, find_places, habits_of
from .popularity import discount_bestsellers, popularity
from .reasons import Reasons, explain, worded
from .request import ItemFilter
from .series_index import SeriesIndex
from .snapshot import Snapshot
from .support import Scorers, SupportedScorer, needed_support, step_of
from .supported_scores import SupportedScores

#: The rules first get the best `_FIRST_DEPTH * k` items, which mostly fill a list. For
#: the lists that stay short, that number grows by `_DEPTH_GROWTH` until they are full.
_FIRST_DEPTH, _DEPTH_GROWTH = 4, 8

#: `[T, num_items]` scores, or what gives them on demand.
_Ranking = Scores | SupportedScores | np.ndarray


class Lines(NamedTuple):
    """The lines of some lists, best first within a list. `row` numbers the lists."""

    row: np.ndarray
    item: np.ndarray
    score: np.ndarray


class _Request(NamedTuple):
    """What holds for all lists of a call. `repeats` allows a second run of a series."""

    options: RecommendOptions
    allowed: ItemFilter
    store: EventStore
    series: SeriesIndex
    min_support: int
    repeats: bool


class _Block(NamedTuple):
    """Users who are scored at once. Their histories are all empty, or none is.

    Attributes:
        rows: Their numbers in the request.
        histories: What they have taken.
        seen: The further items that they have seen.
        habits: How people had taken the series by then.
        places: Where they stand in their series.
    """

    rows: np.ndarray
    histories: Histories
    seen: ItemRows
    habits: Habits
    places: Places

    @classmethod
    def of(
        cls, request: _Request, rows: np.ndarray, histories: Histories, seen: ItemRows
    ) -> Self:
        index, limit = request.series, histories.limit[0]
        habits = habits_of(index, request.store, limit, request.min_support)
        places = find_places(index, habits, histories, request.repeats)
        return cls(rows, histories, seen, habits, places)

    def part(self, at: np.ndarray) -> '_Block':
        """The block of some ascending rows."""
        if len(at) == len(self.rows):
            return self
        users = (self.rows[at], self.histories[at], self.seen.of_rows(at))
        return _Block(*users, self.habits, self.places.of_rows(at))

    def keeps(self, request: _Request, ranked: ItemRows) -> np.ndarray:
        """A mask of the ranked items that the rules put on the lists."""
        histories, index = self.histories, request.series
        taken = ItemRows(histories.segment.taken, histories.start, histories.end)
        lists = (ranked, taken, self.seen, self.places)
        return apply_rules(request.options, index, self.habits, *lists)


def recommend(
    snapshot: Snapshot,
    audience: Audience,
    allowed: ItemFilter,
    options: RecommendOptions,
) -> pd.DataFrame:
    """The result of :meth:`Recommender.recommend`."""
    store, index = snapshot.store, snapshot.items.series
    min_support = needed_support(store, options.min_support)
    if (exclude_seen := options.exclude_seen) is None:
        exclude_seen = snapshot.network.settings.exclude_seen
    request = _Request(options, allowed, store, index, min_support, not exclude_seen)
    # These need a mask of all items for each user, a quarter of the size of scores.
    has_masks = min_support > 1 or allowed.is_personal
    width = max(_FIRST_DEPTH * options.k, has_masks * store.num_items // 4)
    width = min(width, store.num_items)

    parts, shortened = [], []
    for rows, histories in audience.blocks(width):
        scorer = snapshot.scorer(exclude_seen, min_support, int(histories.limit[0]))
        seen = audience.seen(snapshot.log, rows) if exclude_seen else None
        block = _Block.of(request, rows, histories, _seen_rows(seen, len(rows)))
        lines, scores, ranking = _make_lists(scorer, block, request, for_reasons=True)
        if scores is None:
            reasons = worded(snapshot.items, 'popular', lines.item)
        else:
            reasons = explain(snapshot, scorer, scores, *lines, ranking)
            explain_next(snapshot.items, block.places, lines.row, lines.item, reasons)
        parts.append((lines._replace(row=rows[lines.row]), reasons))
        length = np.bincount(lines.row, minlength=len(rows))
        if (is_short := length < options.k).any():
            most = _num_eligible(snapshot, histories[is_short], exclude_seen)
            shortened += rows[is_short][length[is_short] < most].tolist()
    return as_table(snapshot, 'user', audience.owners, parts, shortened)


def up_next(
    snapshot: Snapshot, audience: Audience, allowed: ItemFilter, options: UpNextOptions
) -> pd.DataFrame:
    """The result of :meth:`Recommender.up_next`."""
    store, index = snapshot.store, snapshot.items.series
    min_support = needed_support(store, options.min_support)
    rules = RecommendOptions(
        k=options.k, max_per_series=None, max_per_group=options.max_per_group
    )
    request = _Request(
        rules, allowed, store, index, min_support, not options.exclude_seen
    )
    exclude_seen = snapshot.network.settings.exclude_seen
    parts, about = [], [np.empty((3, 0), np.int64)]
    for rows, histories in audience.blocks(store.num_items):
        seen = _seen_rows(audience.seen(snapshot.log, rows), len(rows))
        block = _Block.of(request, rows, histories, seen)
        block = block.part(np.unique(block.places.row[block.places.volume >= 0]))
        if len(block.rows) == 0:
            continue
        scorer = snapshot.scorer(exclude_seen, min_support, int(histories.limit[0]))
        entry, lines = _make_shelves(scorer, block, request)
        places = block.places
        reasons = next_reasons(snapshot.items, places, entry, lines.item)
        parts.append((lines._replace(row=block.rows[lines.row]), reasons))
        status = (places.is_new + 2 * places.is_again)[entry]
        about.append(np.array([block.rows[lines.row], places.volume[entry], status]))

    table = as_table(snapshot, 'user', audience.owners, parts, [])
    row, volume, status = np.hstack(about)
    volume, status = (x[row.argsort(kind='stable')] for x in (volume, status))
    columns = {
        'series': index.names[index.volumes.series[volume]],
        'position': index.volumes.number[volume],
        'status': pd.array(np.array(['continue', 'new', 'again'])[status], TEXT),
    }
    for name, column in columns.items():
        table.insert(list(table).index('score'), name, column)
    table.attrs.clear()
    return table.drop(columns='score')


def served_score(
    scorers: Scorers,
    histories: Histories,
    seen: np.ndarray | None,
    index: SeriesIndex,
    options: RecommendOptions,
) -> Tensor:
    """The lists of :func:`recommend` as scores: `-inf` for all that is not on them."""
    num_items = scorers.store.num_items
    exclude_seen = scorers.network.settings.exclude_seen
    min_support = needed_support(scorers.store, options.min_support)
    allowed = ItemFilter(np.ones(num_items, bool))
    request = _Request(
        options, allowed, scorers.store, index, min_support, not exclude_seen
    )
    all_seen = _seen_rows(seen, len(histories))
    score = np.full((len(histories), num_items), -np.inf, np.float32)
    for rows in _alike(histories, num_items):
        scorer = scorers(exclude_seen, min_support, int(histories.limit[rows[0]]))
        block = _Block.of(request, rows, histories[rows], all_seen.of_rows(rows))
        lines = _make_lists(scorer, block, request)[0]
        score[rows[lines.row], lines.item] = lines.score
    return torch.from_numpy(score)


def as_table(
    snapshot: Snapshot,
    heading: str,
    owners: pd.Index,
    parts: list[tuple[Lines, Reasons]],
    shortened: list[int],
) -> pd.DataFrame:
    """The table that `recommend` and `similar` return.

    Args:
        snapshot: Gives the items' ids and titles.
        heading: The name of the first column.
        owners: The users or source items that the lists are for.
        parts: Lines, whose `row` indexes `owners`, with their reasons.
        shortened: The numbers of the lists that rules left short.
    """
    empty = (np.empty(0, x) for x in (int, int, np.float32, object, object, int))
    joined = [np.concatenate(x) for x in zip(empty, *((*a, *b) for a, b in parts))]
    order, ids = joined[0].argsort(kind='stable'), snapshot.log.item_ids.raw
    row, item, score, text, kind, named = (x[order] for x in joined)
    columns = {
        heading: owners.array.take(row),
        'rank': np.arange(1, len(row) + 1) - row.searchsorted(row),
        'item': ids.array.take(item),
    }
    if 'title' in snapshot.log.items:
        columns['title'] = snapshot.items.titles.take(item)
    reason_item = snapshot.items.ids_and_none.take(named)
    columns |= {'score': score, 'reason': pd.array(text, TEXT)}
    columns |= {'reason_kind': pd.array(kind, TEXT), 'reason_item': reason_item}
    table = pd.DataFrame(columns, copy=False)
    table.attrs['shortened'] = owners[sorted(shortened)].tolist() if shortened else []
    return table


def _make_lists(
    scorer: Scorer, block: _Block, request: _Request, for_reasons: bool = False
) -> tuple[Lines, Scores | None, SupportedScores | None]:
    """The lists of one block, numbered from 0, and what their reasons are made from.

    Returns:
        The lines; the model's scores, unless the users have no history (cold start);
        and under a `min_support`, the ranking that was made of them.
    """
    histories, depth = block.histories, _FIRST_DEPTH * request.options.k
    if histories.start[0] == histories.end[0]:
        counts = popularity(scorer.store, histories).numpy()
        return _choose(counts, block, request, depth), None, None
    scores = scorer(histories, for_reasons)
    scores = discount_bestsellers(scorer, scores, request.options.novelty)
    score = _supported(scorer, scores, request)
    ranking = score if isinstance(score, SupportedScores) else None
    places, rows = block.places, np.arange(len(histories))
    if not (request.options.skip_unbegun and places.is_hidden.any()):
        return _choose(score, block, request, depth), scores, ranking

    # Only the users with a hidden next volume need the scores of all items.
    is_lifted, parts = np.bincount(places.row, places.is_hidden, len(rows)) > 0, []
    if not is_lifted.all():
        lines = _choose(score, block, request, depth)
        parts.append(Lines._make(x[~is_lifted[lines.row]] for x in lines))
    for at in blocks(rows[is_lifted], request.store.num_items):
        part, dense = block.part(at), _dense(score[at])
        entry, item = eligible_next(request.series, part.places, part.histories)
        entry, item = (x[part.places.is_hidden[entry]] for x in (entry, item))
        lift(dense, part.places, entry, item)
        lines = _choose(dense, part, request, depth)
        parts.append(lines._replace(row=at[lines.row]))
    return Lines(*map(np.concatenate, zip(*parts))), scores, ranking


def _make_shelves(
    scorer: Scorer, block: _Block, request: _Request
) -> tuple[np.ndarray, Lines]:
    """The lists of `up_next` for one block, with each line's entry of its places."""
    places, size = block.places, len(block.rows)
    entry, item = eligible_next(request.series, places, block.histories)
    row = places.row[entry]
    score = _dense(_supported(scorer, scorer(block.histories), request))
    at = (places.is_hidden | places.is_new)[entry] | (score[row, item] == -np.inf)
    lift(score, places, entry[at], item[at])
    at = np.lexsort((-score[row, item], row))
    allowed = np.broadcast_to(request.allowed.mask(block.rows), score.shape)
    at = at[allowed[row[at], item[at]]]
    at = at[block.keeps(request, ItemRows.of_pairs(row[at], item[at], size))]
    # Different works can share a number, where that is in a second series of one.
    at = at[np.sort(np.unique(entry[at], return_index=True)[1])]
    return entry[at], Lines(row[at], item[at], score[row[at], item[at]])


def _supported(scorer: Scorer, scores: Scores, request: _Request) -> _Ranking:
    """The scores under the scorer's `min_support`."""
    if not isinstance(scorer, SupportedScorer):
        return scores
    return scorer.supported_first(scores, request.allowed.is_chosen)


def _dense(scores: _Ranking) -> np.ndarray:
    return scores if isinstance(scores, np.ndarray) else scores.dense().numpy()


def _choose(scores: _Ranking, block: _Block, request: _Request, depth: int) -> Lines:
    """Applies the rules to the best `depth` items, and to more where those run out."""
    k, store = request.options.k, request.store
    item, score = top_items(scores, request.allowed.mask(block.rows), depth)
    is_kept = block.keeps(request, ItemRows.of_matrix(item)).reshape(item.shape)
    length = np.count_nonzero(is_kept, axis=1)
    if depth >= store.num_items or (length == k).all():
        return Lines(np.arange(len(item)).repeat(length), item[is_kept], score[is_kept])

    needs_more = (length < k) & (item[:, -1] >= 0)
    is_kept[needs_more], depth = False, min(_DEPTH_GROWTH * depth, store.num_items)
    parts = [Lines(is_kept.nonzero()[0], item[is_kept], score[is_kept])]
    for at in blocks(np.flatnonzero(needs_more), depth):
        lines = _choose(scores[at], block.part(at), request, depth)
        parts.append(lines._replace(row=at[lines.row]))
    return Lines(*map(np.concatenate, zip(*parts)))


def top_items(
    scores: _Ranking, allowed: np.ndarray, depth: int
) -> tuple[np.ndarray, np.ndarray]:
    """:func:`best_items`, by a sort where all items are asked for."""
    if depth < allowed.shape[1]:
        if isinstance(scores, SupportedScores):
            return scores.best(allowed, depth)
        tiles = [scores] if isinstance(scores, np.ndarray) else scores.tiles()
        return best_items(tiles, allowed, depth)
    score = np.where(allowed, _dense(scores), -np.inf)
    # NumPy sorts integers many times faster than it sorts floats stably. The bits of a
    # float rise with it, once those of a negative one are flipped.
    bits = (0 - score).astype(np.float32, copy=False).view(np.int32)
    keys = (bits ^ (bits >> 31 & 0x7FFFFFFF)).astype(np.int64) << 32
    item = np.sort(keys | np.arange(score.shape[1])) & 0xFFFFFFFF
    score = np.take_along_axis(score, item, axis=1)
    item[score == -np.inf] = -1
    return item, score


def _alike(histories: Histories, num_items: int) -> Iterator[np.ndarray]:
    """Blocks of histories of one step in time, or that are empty at the same cutoff."""
    step = step_of(histories.limit)
    key = np.where(histories.start == histories.end, -1 - histories.limit, step)
    for value in np.unique(key):
        yield from blocks(np.flatnonzero(key == value), num_items)


def _seen_rows(pairs: np.ndarray | None, num_rows: int) -> ItemRows:
    row, item = np.empty((2, 0), np.int64) if pairs is None else pairs.astype(np.int64)
    return ItemRows.of_pairs(row, item, num_rows)


def _num_eligible(
    snapshot: Snapshot, histories: Histories, exclude_seen: bool
) -> np.ndarray:
    """How long the lists of a block could be without any rules."""
    if histories.start[0] == histories.end[0]:
        return popularity(snapshot.store, histories).isfinite().sum(dim=1).numpy()
    return (~blocked_items(histories, exclude_seen)).sum(axis=1)
