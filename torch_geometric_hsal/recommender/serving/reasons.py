"""Says why an item is recommended: in words, and as a kind with the item it names."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch

from ...candidates.source import FITS, Listed
from ...candidates.trend import LONG
from ...candidates.user_counts import best_partners, count_users
from ...candidates.words_and_vectors import SimilarWords
from ...events.content import WORD
from ...events.feedback import LIKING
from ...ops import can_fuse, gather_dot
from ...ops.products import plain_gather_dot
from ...titles.claims import name_key, tidy
from ..scorer import Scorer
from ..scores import Scores, to_array
from .snapshot import ItemViews, Snapshot
from .supported_scores import SupportedScores

#: The English text of each `reason_kind`. The fields describe the item that it names.
WORDING = {
    'next_in_series': 'next in {series} after {name}',
    'continues_series': 'next in {series}',
    'later_in_series': 'later in {series} than {name}',
    'earlier_in_series': 'earlier in {series} than {name}',
    'same_group': 'from {group}, like {name}',
    'like': 'like {name}',
    'shared_word': 'shares a word with {name}',
    'suggested_by': 'suggested by {name}',
    'often_after': 'often taken after {name}',
    'often_before': 'often taken before {name}',
    'because_taken': 'because you took {name}',
    'because_interest': 'because you showed interest in {name}',
    'taken_by_others': 'taken by others who took {name}',
    'popular_with': 'popular now, also with those who took {name}',
    'taken_before': 'you took it before',
    'interest_before': 'you showed interest in it',
    'popular_now': 'popular now',
    'popular': 'popular',
    FITS: 'fits your history',
}
#: A reason names an item of the history only if this many other users took it with the
#: listed one. With one, it would give away what that user took.
MIN_SHARED = 2
#: It takes this many other users to call an item popular.
MIN_POPULAR = 3
#: This many of a history's last events can be named.
LOOK_BACK = 50
#: This many lines are weighed at once, which bounds the memory.
_BLOCK = 2**10
_BY_WORDS = SimilarWords.kinds[0]


class Reasons(NamedTuple):
    """For each line: the English text, its kind, and the item that it names, or -1."""

    text: np.ndarray
    kind: np.ndarray
    item: np.ndarray


def worded(
    items: ItemViews,
    kind: np.ndarray | str,
    item: np.ndarray,
    named: np.ndarray | int = -1,
    series: np.ndarray | None = None,
    wording: dict[str, str] = WORDING,
) -> Reasons:
    """Puts reasons into words.

    Args:
        items: Gives their names, groups and series.
        kind: Keys of `wording`.
        item: The listed items.
        named: The items that led to them.
        series: The names of the series, where they are not those of `named`.
        wording: The text of each kind.
    """
    kind, named = np.full(len(item), kind, object), np.full(len(item), named)
    name, group, own_series = (
        items.cells[x][named] for x in ('name', 'group', 'series')
    )
    fields = zip(kind, name, group, own_series if series is None else series)
    text = [wording[key].format(name=a, group=b, series=c) for key, a, b, c in fields]
    named[np.array(['{' not in wording[key] for key in kind], bool)] = -1
    return Reasons(np.array(text, object), kind, named)


def first_that_holds(claims: dict[str, np.ndarray], default: str) -> np.ndarray:
    """For each line, the first kind whose mask has it. `np.select` is far slower."""
    masks = np.array([*claims.values()])
    first = np.where(masks.any(axis=0), masks.argmax(axis=0), -1)
    return np.array([*claims, default], object)[first]


def titles_differ(items: ItemViews, item: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Whether two items may be called alike, as "Emma, like Emma" says nothing."""
    names = zip(*(items.cells['name'][x] for x in (item, other)))
    pairs = ((_forms(str(a)), _forms(str(b))) for a, b in names)
    return np.array([a[0] not in b and b[0] not in a for a, b in pairs], bool)


@lru_cache(maxsize=2**16)
def _forms(title: str) -> tuple[str, str]:
    """The keys of a title up to any bracket or credit, and up to its subtitle."""
    title = re.split(r' [(\[/]', tidy(title))[0]
    return name_key(title), name_key(title.split(':')[0])


class Influence(NamedTuple):
    """What the base logits of `N` listed items owe to the history and to the trend.

    Attributes:
        last: `[N, LOOK_BACK]`. The history's items, latest first; -1 for disliked ones.
        weight: `[N, LOOK_BACK]`. Ranks those items, and is positive where one helps.
        by_last: How much lower the logit is without the last event.
        by_history: How far the history lifts the item over the average item.
        by_trend: How far the trend lifts it over the average item.
        lately: The item's number of events in the trend's long window.
    """

    last: np.ndarray
    weight: np.ndarray
    by_last: np.ndarray
    by_history: np.ndarray
    by_trend: np.ndarray
    lately: np.ndarray


def weigh(
    scorer: Scorer, scores: Scores, row: np.ndarray, item: np.ndarray
) -> Influence:
    """Takes apart the scores of timelines, without running the encoder again.

    The last event moves a query far more than any other, and its effect is known
    exactly. The others are ordered by how their embeddings agree with the item's.
    """
    assert scores.query_before is not None
    histories, head = scores.histories, scores.network.head
    past = histories.last_items(LOOK_BACK)
    if LIKING in histories.segment.columns:
        past[histories.is_disliked(np.arange(len(past))[:, None], past)] = -1
    table, last = to_array(scores.network.table), past[row]
    query, before = to_array(scores.query)[row], to_array(scores.query_before)[row]
    trends, step = scores.trend.numpy(force=True), scores.step.numpy(force=True)[row]
    trend, direction, by_trend = trends[step, :, item], table[item], np.zeros(len(item))
    by_history = (query * (direction - scorer.mean_embedding)).sum(axis=1).clip(0)
    if head is not None:
        above_mean = trend - trends.mean(axis=2)[step]
        by_trend = (to_array(head.gate(scores.query))[row] * above_mean).sum(axis=1)
        # The base logit is linear in the query, along this direction.
        direction = direction + trend @ to_array(head.gate.weight)
    by_last = ((query - before) * direction).sum(axis=1)
    inputs = [torch.from_numpy(x) for x in (direction, table, last)]
    dot = gather_dot if can_fuse(*inputs[:2]) else plain_gather_dot
    weight = dot(*inputs).numpy().astype(float)
    # A last event that helps ranks above all others, but below a candidate's anchor.
    weight[:, 0] = np.finfo(float).max * (by_last > 0)
    lately = np.expm1(trend[:, LONG]).round()
    return Influence(last, weight, by_last, by_history, by_trend, lately)


@torch.no_grad()
def explain(
    snapshot: Snapshot,
    scorer: Scorer,
    scores: Scores,
    rows: np.ndarray,
    item: np.ndarray,
    score: np.ndarray,
    ranking: SupportedScores | None = None,
) -> Reasons:
    """The reason for each `item`, which is listed with that `score` in one of `rows`.

    The source that proposed an item writes its reason, if the proposal gave the item
    most of its score. Otherwise the trend and the items of the history are weighed. An
    item that the user disliked is never named. `ranking` is given under a
    `min_support`.
    """
    sampler, histories = scorer.candidates, scores.histories
    proposed, _, kind, anchor = (x.numpy(force=True) for x in scores.candidates)
    listed = Listed(
        snapshot.store,
        int(histories.limit[0]),
        histories.user[rows],
        item,
        np.full(len(item), '', object),
        np.full(len(item), -1),
        snapshot.items.named,
        scorer.min_support,
    )
    reasons = np.full(len(item), FITS, dtype=object)
    is_withheld = np.zeros(len(item), bool)
    at, place = (proposed[rows] == item[:, None]).nonzero()
    # A candidate's own entry is the reason if it gives over half of the probability.
    logits = to_array(scores.candidate_logits)
    is_most = logits[rows[at], place] > score[at] - math.log(2)
    at, entry = at[is_most], (rows[at[is_most]], place[is_most])
    if sampler is not None and len(at):
        kinds = [sampler.kinds[x] for x in kind[entry].tolist()]
        listed.kind[at], listed.anchor[at] = kinds, anchor[entry]
        is_disliked = histories.is_disliked(entry[0], listed.anchor[at])
        is_withheld[at] = is_disliked
        present = set(kinds)
        for source in sampler.sources:
            if present.intersection(source.kinds):
                own = at[np.array([x in source.kinds for x in kinds]) & ~is_disliked]
                if len(own):
                    reasons[own] = source.explain(listed[own])
    items, named = snapshot.items, listed.anchor.copy()
    at = np.flatnonzero((reasons == 'like') | (reasons == 'same_group'))
    reasons[at[~titles_differ(items, item[at], named[at])]] = FITS
    if len(at := np.flatnonzero((reasons == 'like') & (listed.kind == _BY_WORDS))):
        reasons[at[items.keywords.count_shared(item[at], named[at]) < 2]] = FITS
    is_ranked = np.ones(len(item), bool)
    if ranking is not None:
        is_ranked = ranking.is_supported(rows, item)
        is_common = scorer.store.first_row[item] < listed.limit
        reasons[~is_ranked & is_common] = 'popular'
    if scores.query_before is not None:
        left = np.flatnonzero((reasons == FITS) & is_ranked)
        for start in range(0, len(left), _BLOCK):
            part = left[start : start + _BLOCK]
            influence = weigh(scorer, scores, rows[part], item[part])
            is_taken = histories.has_taken(rows[part, None], influence.last)
            lines = (listed[part], influence, is_taken, is_withheld[part])
            reasons[part], named[part] = _general_reasons(*lines, items)
    # A caller's own source words its reasons itself, and may keep the anchor secret.
    is_own = np.array([x not in WORDING for x in reasons], bool)
    result = worded(items, np.where(is_own, FITS, reasons), item, named)
    for k in np.flatnonzero(is_own):
        name = items.cells['name'][listed.anchor[k]]
        result.text[k], result.kind[k] = reasons[k], listed.kind[k]
        result.item[k] = named[k] if str(name) in reasons[k] else -1
    return result


def _general_reasons(
    listed: Listed,
    influence: Influence,
    is_taken: np.ndarray,
    is_withheld: np.ndarray,
    items: ItemViews,
) -> tuple[np.ndarray, np.ndarray]:
    """The kinds of reasons, and the items named, where no source has explained a line.

    `is_taken` marks the events of a predicted kind in `influence.last`, and
    `is_withheld` the lines that a disliked item led to.
    """
    last, by_trend, line = influence.last, influence.by_trend, np.arange(len(is_taken))
    store, least = listed.store, max(MIN_POPULAR, listed.min_support)
    num_users = count_users(store, listed.item, listed.user, listed.limit, least)
    is_popular = (
        (num_users == least) & (influence.lately >= least) & (listed.kind == '')
    )
    is_trend = is_popular & (by_trend > influence.by_history)

    is_anchor = (last == listed.anchor[:, None]) & (last >= 0)
    may_name = (last >= 0) & ~is_withheld[:, None]
    weight = np.where(is_anchor, np.inf, influence.weight)
    weight[~may_name] = 0
    # The weights of earlier events are estimates, so they only decide the order.
    order = weight.copy()
    order[:, 1:] = np.maximum(weight, may_name * np.finfo(float).tiny)[:, 1:]
    least = max(MIN_SHARED, listed.min_support)
    found = best_partners(
        store, listed.user, listed.item, last, order, listed.limit, least
    )
    named = (line, found)
    is_cause = (found >= 0) & (is_anchor[named] | (found == 0))
    is_trend &= ~is_cause
    is_popular &= by_trend > np.maximum(influence.by_history / 2, influence.by_last)
    is_popular |= is_trend
    claims = {
        'popular_now': is_popular & (found < 0),
        FITS: found < 0,
        'popular_with': is_popular,
        'because_taken': is_cause & is_taken[named],
        'because_interest': is_cause,
    }
    kind = first_that_holds(claims, 'taken_by_others')
    other, group = last[named], items.small_group

    def name_best(at: np.ndarray, place: np.ndarray, new_kind: str) -> None:
        """Of several places for a line, which come worst first, the last one stays."""
        differ = titles_differ(items, listed.item[at], last[at, place])
        kind[at[differ]], other[at[differ]] = new_kind, last[at, place][differ]

    # The catalogue is public, so these reasons need no other users behind them.
    at, place = ((weight > 0) & (kind == FITS)[:, None]).nonzero()
    if len(at) and WORD in store.content:
        by_weight = weight[at, place].argsort(kind='stable')
        at, place = at[by_weight], place[by_weight]
        count = items.keywords.count_shared(listed.item[at], last[at, place])
        by_words = is_anchor[at, place] & (listed.kind[at] == _BY_WORDS)
        name_best(at[by_words], place[by_words], 'suggested_by')
        name_best(at[count > 0], place[count > 0], 'shared_word')
        name_best(at[count > 1], place[count > 1], 'like')
    own = group[listed.item, None]
    same_group = (group[last] == own) & (own >= 0) & ~(is_cause | is_trend)[:, None]
    at, place = same_group.nonzero()
    name_best(at[::-1], place[::-1], 'same_group')
    return kind, other
