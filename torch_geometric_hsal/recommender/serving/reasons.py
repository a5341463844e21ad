"""Says in words why an item is recommended."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...candidates.groups import Groups
from ...candidates.source import FITS, Listed
from ...candidates.trend import LONG
from ...candidates.user_counts import best_partners, count_users
from ...events.feedback import LIKING
from ..scorer import Scorer
from ..scores import Scores, to_array
from .snapshot import Snapshot

POPULAR, POPULAR_NOW = 'popular', 'popular now'
#: A reason names an item of the history only if this many other users took it with the
#: listed one. With one, it would give away what that user took.
MIN_SHARED = 2
#: It takes this many other users to call an item popular.
MIN_POPULAR = 3
#: This many of a history's last events can be named.
LOOK_BACK = 50
#: This many lines are weighed at once, which bounds the memory.
_BLOCK = 2**10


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
    weight = np.einsum('nc,nkc->nk', direction, table[last]).astype(float) * (last >= 0)
    # A last event that helps ranks above all others, but below a candidate's anchor.
    weight[:, 0] = np.finfo(float).max * (by_last > 0)
    lately = np.expm1(trend[:, LONG]).round()
    return Influence(last, weight, by_last, by_history, by_trend, lately)


def explain(
    snapshot: Snapshot,
    scorer: Scorer,
    scores: Scores,
    rows: np.ndarray,
    item: np.ndarray,
    score: np.ndarray,
) -> np.ndarray:
    """The reason for each `item`, which is listed with that `score` in one of `rows`.

    The source that proposed an item writes its reason, if the proposal gave the item
    most of its score. Otherwise the trend and the items of the history are weighed. An
    item that the user disliked is never named.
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
    if scores.query_before is not None:
        left = (reasons == FITS).nonzero()[0]
        for start in range(0, len(left), _BLOCK):
            part = left[start : start + _BLOCK]
            influence = weigh(scorer, scores, rows[part], item[part])
            is_taken = histories.has_taken(rows[part, None], influence.last)
            lines = (listed[part], influence, is_taken, is_withheld[part])
            reasons[part] = _general_reasons(*lines, snapshot.items.small_group)
    return reasons


def _general_reasons(
    listed: Listed,
    influence: Influence,
    is_taken: np.ndarray,
    is_withheld: np.ndarray,
    group: np.ndarray,
) -> list[str]:
    """The reasons of the lines that no source has explained.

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
    weight = np.where(is_anchor, np.inf, influence.weight)
    # Only the last event could be named in place of the trend.
    weight[is_trend, 1:] = 0
    weight[is_withheld] = 0
    least = max(MIN_SHARED, listed.min_support)
    found = best_partners(
        store, listed.user, listed.item, last, weight, listed.limit, least
    )
    named = (line, found)
    is_cause = (found >= 0) & (is_anchor[named] | (found == 0))
    is_trend &= ~is_cause
    is_popular &= by_trend > np.maximum(influence.by_history / 2, influence.by_last)

    claims = (is_trend, found >= 0, is_popular, is_cause, is_taken[named])
    names = replace(listed, anchor=last[named]).of_anchors()
    reasons = [*map(_claim, names, *(x.tolist() for x in claims))]
    own = group[listed.item, None]
    same_group = (group[last] == own) & (own >= 0) & (last != listed.item[:, None])
    if len(at := (same_group.any(axis=1) & ~is_cause & ~is_trend).nonzero()[0]):
        by_group = replace(listed[at], anchor=last[at, same_group[at].argmax(axis=1)])
        for k, reason in zip(at.tolist(), Groups().explain(by_group)):
            reasons[k] = reason
    return reasons


def _claim(
    name: object,
    is_trend: bool,
    is_named: bool,
    is_popular: bool,
    is_cause: bool,
    is_taken: bool,
) -> str:
    if is_trend or not is_named:
        return POPULAR_NOW if is_trend or is_popular else FITS
    if is_popular:
        return f'{POPULAR_NOW}, also with those who took {name}'
    if is_cause:
        return f'because you {"took" if is_taken else "showed interest in"} {name}'
    return f'taken by others who took {name}'
