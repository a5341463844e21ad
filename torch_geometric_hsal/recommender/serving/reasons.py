"""Says in words why an item is recommended."""

import math
from dataclasses import replace

import numpy as np

from ...candidates.groups import Groups
from ...candidates.people import count_users, first_with_people
from ...candidates.source import FITS, Listed
from ..scorer import Scorer
from ..scores import Scores
from .influence import Influence, weigh
from .snapshot import Snapshot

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
    sampler, histories, head = scorer.candidates, scores.histories, scores.head
    at, place = (head.item[rows] == item[:, None]).nonzero()
    is_most = head.logit[rows[at], place] > score[at] - math.log(2)
    at, place = at[is_most], place[is_most]
    kind, source = head.kind[rows[at], place], head.anchor[rows[at], place]
    listed = Listed(
        snapshot.store,
        int(histories.limit[0]),
        histories.user[rows],
        item,
        np.full(len(item), '', object),
        np.full(len(item), -1),
        snapshot.named_items,
        scorer.min_support,
    )
    reasons = np.full(len(item), FITS, dtype=object)
    is_withheld = np.zeros(len(item), bool)
    if sampler is not None:
        listed.kind[at], listed.anchor[at] = np.array(sampler.kinds)[kind], source
        is_withheld[at] = histories.is_disliked(rows[at], source)
        for proposer in sampler.sources:
            if (own := np.isin(listed.kind, proposer.kinds) & ~is_withheld).any():
                reasons[own] = proposer.explain(listed[own])
    if scores.query_before is not None:
        left = np.flatnonzero(reasons == FITS)
        for start in range(0, len(left), _BLOCK):
            part = left[start : start + _BLOCK]
            influence = weigh(scorer, scores, rows[part], item[part])
            is_taken = histories.has_taken(rows[part, None], influence.last)
            reasons[part] = _word(listed[part], influence, is_taken, is_withheld[part])
    return reasons


def _word(
    listed: Listed, influence: Influence, is_taken: np.ndarray, is_withheld: np.ndarray
) -> np.ndarray:
    """The reasons of lines that no source has worded, from the weakest claim up.

    `is_taken` tells events of a predicted kind among `influence.last`, and
    `is_withheld` the lines that a disliked item led to.
    """
    last, weight, by_trend = influence.last, influence.weight, influence.by_trend
    is_anchor = last == listed.anchor[:, None]
    weight = np.where(is_anchor, np.inf, weight)
    order = (-weight).argsort(axis=1, kind='stable')
    ranked = np.take_along_axis(np.where(weight > 0, last, -1), order, axis=1)
    ranked[is_withheld] = -1
    pairs = (listed.store.public, listed.user, listed.item)
    least = max(MIN_PEOPLE, listed.min_support)
    found = first_with_people(*pairs, ranked, listed.limit, least)
    line, is_named = np.arange(len(last)), found >= 0
    place = order[line, found]
    is_cause = is_named & (is_anchor[line, place] | (place == 0))

    least = max(MIN_POPULAR, listed.min_support)
    people = count_users(
        listed.store.public, listed.item, listed.user, listed.limit, least
    )
    is_popular = (people == least) & (influence.lately >= least) & (listed.kind == '')
    is_trend = is_popular & (by_trend > influence.by_history)
    is_popular &= by_trend > np.maximum(influence.by_history / 2, influence.by_last)

    name = replace(listed, anchor=last[line, place]).of_anchors()
    verb = np.where(is_taken[line, place], 'took', 'showed interest in')
    reasons = np.full(len(last), FITS, dtype=object)
    for k in np.flatnonzero(is_named):
        if is_popular[k]:
            reasons[k] = f'{POPULAR_NOW}, also with those who took {name[k]}'
        elif is_cause[k]:
            reasons[k] = f'because you {verb[k]} {name[k]}'
        else:
            reasons[k] = f'taken by others who took {name[k]}'

    group = np.append(listed.store.catalogue.group, -1)
    group[np.bincount(group + 1)[group + 1] > Groups.max_size] = -1
    is_kin = (group[last] == group[listed.item, None]) & (group[last] >= 0)
    is_kin &= last != listed.item[:, None]
    if (own := is_kin.any(axis=1) & ~is_cause).any():
        kin = replace(listed, anchor=last[line, is_kin.argmax(axis=1)])
        reasons[own] = Groups().explain(kin[own])
    reasons[(is_trend & ~is_cause) | (is_popular & (reasons == FITS))] = POPULAR_NOW
    return reasons
