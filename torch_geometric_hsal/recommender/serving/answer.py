"""Answers a request from one snapshot."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from torch import Tensor

from ...data.eligibility import blocked_items
from ...data.histories import Histories
from ...evaluation.lists import top_items
from ..scorer import Scorer
from .audience import Audience
from .filters import ItemFilter
from .lists import ListRules
from .novelty import discount_bestsellers
from .popularity import count_events, popularity
from .reasons import POPULAR, explain
from .snapshot import Snapshot
from .support import SupportedScorer, put_supported_first


class Request(NamedTuple):
    """The checked arguments of :meth:`Recommender.recommend`, but for whom it is."""

    k: int
    items: ItemFilter
    rules: ListRules
    exclude_seen: bool
    novelty: float
    min_support: int


class _Entries(NamedTuple):
    """The lines of some lists. `row` numbers the users asked for; `rank` is from 0."""

    row: np.ndarray
    rank: np.ndarray
    item: np.ndarray
    score: np.ndarray
    reason: np.ndarray


def lists(snapshot: Snapshot, audience: Audience, request: Request) -> pd.DataFrame:
    """The result of :meth:`Recommender.recommend`."""
    parts, is_shortened = [], np.zeros(len(audience.histories), bool)
    for rows, histories in audience.blocks():
        limit = int(histories.limit[0])
        scorer = snapshot.scorer(request.exclude_seen, request.min_support, limit)
        seen = audience.seen(snapshot.log, rows) if request.exclude_seen else None
        entries = _entries(snapshot, scorer, rows, histories, seen, request)
        is_shortened[rows] = _is_shortened(snapshot, histories, entries.row, request)
        parts.append(entries._replace(row=rows[entries.row]))
    users = pd.Index([None], dtype=object) if audience.users is None else audience.users
    frame = _frame(snapshot, users, parts)
    frame.attrs['shortened'] = users[is_shortened].tolist()
    return frame


def unruled_score(scorer: Scorer, histories: Histories, novelty: float) -> Tensor:
    """What :meth:`Recommender.served_score` applies the rules to."""
    scored = scorer(histories)
    discount_bestsellers(scorer, scored, histories, novelty)
    score = scored.score.cpu()
    for row in np.flatnonzero(histories.start == histories.end):
        score[row] = popularity(scorer.store, histories[[row]])
    return score


def _entries(
    snapshot: Snapshot,
    scorer: Scorer,
    rows: np.ndarray,
    histories: Histories,
    seen: np.ndarray | None,
    request: Request,
) -> _Entries:
    """The lists of one block, whose users `row` numbers from 0."""

    def choose(score: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        score = request.rules.apply(request.items.apply(score, rows), histories, seen)
        return top_items(score, request.k)

    if histories.start[0] == histories.end[0]:
        row, rank, item = choose(score := popularity(scorer.store, histories))
        reason = np.full(len(item), POPULAR, object)
    else:
        scored = scorer(histories, for_reasons=True)
        score, is_supported = scored.score, None
        discount_bestsellers(scorer, scored, histories, request.novelty)
        if isinstance(scorer, SupportedScorer):
            is_supported = scorer.is_supported(scored, histories)
            count = count_events(scorer.store, histories.limit[0])
            put_supported_first(score, is_supported, count)
        row, rank, item = choose(score)
        reason = explain(snapshot, scorer, scored, histories, row, item)
        if is_supported is not None:
            reason[~is_supported[row, item].numpy()] = POPULAR
    return _Entries._make(
        [*(x.numpy() for x in (row, rank, item, score[row, item])), reason]
    )


def _is_shortened(
    snapshot: Snapshot, histories: Histories, row: np.ndarray, request: Request
) -> np.ndarray:
    """Which lists of a block would be longer without any rules."""
    length = np.bincount(row, minlength=len(histories))
    is_short = length < request.k
    if is_short.any():
        short = histories[is_short]
        if short.start[0] == short.end[0]:
            is_on_offer = popularity(snapshot.store, short).isfinite().numpy()
        else:
            is_on_offer = ~blocked_items(short, request.exclude_seen)
        is_short[is_short] = length[is_short] < is_on_offer.sum(axis=1)
    return is_short


def _frame(snapshot: Snapshot, raw: pd.Index, parts: list[_Entries]) -> pd.DataFrame:
    none, log = np.empty(0, np.int64), snapshot.log
    empty = _Entries(none, none, none, np.empty(0, np.float32), np.empty(0, object))
    joined = _Entries(*map(np.concatenate, zip(empty, *parts)))
    order = joined.row.argsort(kind='stable')
    row, rank, item, score, reason = (column[order] for column in joined)
    columns = {
        'user': raw.array.take(row),
        'rank': rank + 1,
        'item': log.item_ids.raw.array.take(item),
    }
    if 'title' in log.items:
        columns['title'] = log.items['title'].array.take(item)
    return pd.DataFrame(columns | {'score': score, 'reason': reason}, copy=False)
