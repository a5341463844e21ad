"""Says in words why an item is recommended."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._jit import bare_kernel
from ...candidates.groups import Groups
from ...candidates.source import FITS, Listed
from ...candidates.trend import LONG
from ...candidates.user_counts import best_with_people, count_users
from ...events.feedback import LIKING
from ...events.schema import NUM_TRENDS
from ..scorer import Scorer
from ..scores import Scores, to_array
from .snapshot import Snapshot

#: So many of a history's last events are weighed.
LOOK_BACK = 50
#: The weight of a last event that helps: above all others.
_FIRST = 1e300


class Influence(NamedTuple):
    """Arrays with an entry for each line of some lists.

    Attributes:
        last: `[N, LOOK_BACK]`. The history's items, latest first; -1 for disliked ones.
        weight: `[N, LOOK_BACK]`. It orders those, and is positive where one helps.
        by_last: How much lower the logit is without the last event.
        by_history: How far the history lifts the item over the average one.
        by_trend: The same for the trend.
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
    histories, head, query = scores.histories, scores.network.head, scores.query
    past = histories.last_items(LOOK_BACK)
    if LIKING in histories.segment.columns:
        past[histories.is_disliked(np.arange(len(past))[:, None], past)] = -1
    last = past[row]
    out = Influence(last, np.zeros(last.shape), *np.zeros((4, len(item))))
    gate, gate_weight = (
        query.new_zeros(len(query), NUM_TRENDS),
        query.new_zeros(NUM_TRENDS, query.size(1)),
    )
    if head is not None:
        gate, gate_weight = head.gate(query), head.gate.weight
    table = to_array(scores.network.table)
    _weigh(
        *(row, item, to_array(query), to_array(scores.query_before), table),
        *(
            scorer.mean_embedding,
            to_array(scores.trend),
            to_array(scores.trend.mean(dim=2)),
        ),
        *(
            scores.step.numpy(force=True),
            to_array(gate),
            to_array(gate_weight),
            np.empty_like(table[0]),
            *out,
        ),
    )
    return out


@bare_kernel
def _weigh(
    row: np.ndarray,
    item: np.ndarray,
    query: np.ndarray,
    query_before: np.ndarray,
    table: np.ndarray,
    mean_embedding: np.ndarray,
    trend: np.ndarray,
    mean_trend: np.ndarray,
    step: np.ndarray,
    gate: np.ndarray,
    gate_weight: np.ndarray,
    direction: np.ndarray,
    last: np.ndarray,
    weight: np.ndarray,
    by_last: np.ndarray,
    by_history: np.ndarray,
    by_trend: np.ndarray,
    lately: np.ndarray,
) -> None:
    """Adds to the fields of an `Influence` that holds zeros."""
    for k in range(len(item)):
        t, own = row[k], table[item[k]]
        trends, lift, change = trend[step[t], :, item[k]], 0.0, 0.0
        for window in range(len(trends)):
            above_mean = trends[window] - mean_trend[step[t], window]
            by_trend[k] += gate[t, window] * above_mean
        lately[k] = round(math.expm1(trends[LONG]))
        for c in range(len(own)):
            along = own[c]
            for window in range(NUM_TRENDS):
                along += trends[window] * gate_weight[window, c]
            direction[c] = along  # The logit is linear in the query, along this.
            lift += query[t, c] * (own[c] - mean_embedding[c])
            change += (query[t, c] - query_before[t, c]) * along
        by_history[k], by_last[k] = max(lift, 0.0), change
        weight[k, 0] = _FIRST if change > 0 else 0.0
        for rank in range(1, LOOK_BACK):
            if last[k, rank] >= 0:
                other, agreement = table[last[k, rank]], 0.0
                for c in range(len(own)):
                    agreement += direction[c] * other[c]
                weight[k, rank] = agreement


POPULAR, POPULAR_NOW = 'popular', 'popular now'
#: Naming an item that only one other person took with the listed one would give away
#: what that person took.
MIN_PEOPLE = 2
#: It takes this many other people to call an item popular.
MIN_POPULAR = 3
#: So many lines are weighed at once, which bounds the memory.
_BLOCK = 2**14


def explain(
    snapshot: Snapshot,
    scorer: Scorer,
    scores: Scores,
    rows: np.ndarray,
    item: np.ndarray,
    score: np.ndarray,
) -> np.ndarray:
    """The reason for each `item`, which is listed with that `score` in one of `rows`.

    The source that proposed an item words its reason, if that decided its score. Else
    the trend and the items of the history are weighed. No disliked item is named.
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
        snapshot.items.cells,
    )
    reasons = np.full(len(item), FITS, dtype=object)
    is_withheld = np.zeros(len(item), bool)
    at, place = (proposed[rows] == item[:, None]).nonzero()
    is_most = to_array(scores.candidate_logits)[rows[at], place] > score[at] - math.log(
        2
    )
    at, entry = at[is_most], (rows[at[is_most]], place[is_most])
    if sampler is not None and len(at):
        kinds = [sampler.kinds[x] for x in kind[entry].tolist()]
        listed.kind[at], listed.anchor[at] = kinds, anchor[entry]
        is_withheld[at] = is_disliked = histories.is_disliked(
            entry[0], listed.anchor[at]
        )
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
            reasons[part] = _word(*lines, snapshot.items.small_group)
    return reasons


def _word(
    listed: Listed,
    influence: Influence,
    is_taken: np.ndarray,
    is_withheld: np.ndarray,
    group: np.ndarray,
) -> list[str]:
    """The reasons of lines that no source has worded.

    `is_taken` tells events of a predicted kind among `influence.last`, and
    `is_withheld` the lines that a disliked item led to.
    """
    last, by_trend, line = influence.last, influence.by_trend, np.arange(len(is_taken))
    store, least = listed.store, max(MIN_POPULAR, listed.min_support)
    people = count_users(store, listed.item, listed.user, listed.limit, least)
    is_popular = (people == least) & (influence.lately >= least) & (listed.kind == '')
    is_trend = is_popular & (by_trend > influence.by_history)

    is_anchor = (last == listed.anchor[:, None]) & (last >= 0)
    weight = np.where(is_anchor, np.inf, influence.weight)
    weight[is_trend, 1:] = (
        0  # Only the last event could be named in place of the trend.
    )
    weight[is_withheld] = 0
    least = max(MIN_PEOPLE, listed.min_support)
    found = best_with_people(
        store, listed.user, listed.item, last, weight, listed.limit, least
    )
    named = (line, found)
    is_cause = (found >= 0) & (is_anchor[named] | (found == 0))
    is_trend &= ~is_cause
    is_popular &= by_trend > np.maximum(influence.by_history / 2, influence.by_last)

    claims = (is_trend, found >= 0, is_popular, is_cause, is_taken[named])
    names = listed.column('name')[last[named]]
    reasons = [*map(_claim, names, *(x.tolist() for x in claims))]
    own = group[listed.item, None]
    is_kin = (group[last] == own) & (own >= 0) & (last != listed.item[:, None])
    if len(at := (is_kin.any(axis=1) & ~is_cause & ~is_trend).nonzero()[0]):
        kin = replace(listed[at], anchor=last[at, is_kin[at].argmax(axis=1)])
        for k, reason in zip(at.tolist(), Groups().explain(kin)):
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
