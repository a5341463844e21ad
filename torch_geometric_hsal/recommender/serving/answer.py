"""Answers a request from one snapshot."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ...candidates.source import FITS
from ...evaluation.protocol import blocks
from ...evaluation.ranking import best_items
from ...events.eligibility import blocked_items
from ...events.histories import Histories
from ..scorer import Scorer
from ..scores import Scores
from .audience import Audience
from .filters import ItemFilter
from .frames import for_taking, frame_of
from .lists import ListRules
from .novelty import discount_bestsellers
from .popularity import popularity
from .reasons import POPULAR, explain
from .snapshot import Snapshot
from .support import SupportedScorer, needed_support, step_of, supported_by

#: The rules first see so many times the length of a list, and for each list that they
#: leave short, so many times more.
_FIRST_LOOK, _WIDER_LOOK = 4, 8
#: The users of a bare history.
_NOBODY = pd.Index([None], dtype=object)


class Request(NamedTuple):
    """The checked arguments of :meth:`Recommender.recommend`, but for whom it is."""

    k: int
    items: ItemFilter
    rules: ListRules
    exclude_seen: bool
    novelty: float
    min_support: int


class _Entries(NamedTuple):
    """The lines of some lists. `row` numbers the users asked for."""

    row: np.ndarray
    item: np.ndarray
    score: np.ndarray
    reason: np.ndarray


def lists(snapshot: Snapshot, audience: Audience, request: Request) -> pd.DataFrame:
    """The result of :meth:`Recommender.recommend`."""
    parts, shortened = [], []
    num_items = snapshot.store.num_items
    min_support = needed_support(snapshot.store, request.min_support)
    # Only these options hold something for each user and each item.
    is_dense = min_support > 1 or request.items.is_personal
    width = num_items if is_dense else min(_FIRST_LOOK * request.k, num_items)
    for rows, histories in audience.blocks(width):
        limit = int(histories.limit[0])
        scorer = snapshot.scorer(request.exclude_seen, min_support, limit)
        seen = audience.seen(snapshot.log, rows) if request.exclude_seen else None
        entries = _entries(snapshot, scorer, rows, histories, seen, request)
        if len(entries.row) < request.k * len(rows):
            is_short = _is_shortened(snapshot, histories, entries.row, request)
            shortened += rows[is_short].tolist()
        parts.append(entries._replace(row=rows[entries.row]))
    users = _NOBODY if audience.users is None else audience.users
    frame = _frame(snapshot, users, parts)
    frame.attrs['shortened'] = users[sorted(shortened)].tolist() if shortened else []
    return frame


def unruled_score(
    scorer: Scorer, histories: Histories, novelty: float, min_support: int
) -> Tensor:
    """What :meth:`Recommender.served_score` applies the rules to."""
    if needed_support(scorer.store, min_support) == 1 or not len(histories):
        return _dense(scorer, histories, novelty)
    score = torch.empty(len(histories), scorer.store.num_items, dtype=torch.float32)
    step = step_of(histories.limit)
    for limit in np.unique(step).tolist():
        own, rows = supported_by(scorer, min_support, limit), step == limit
        score[rows] = _dense(own, histories[rows], novelty).float()
    return score


def _dense(scorer: Scorer, histories: Histories, novelty: float) -> Tensor:
    scores = discount_bestsellers(scorer, scorer(histories), novelty)
    if isinstance(scorer, SupportedScorer):
        score = torch.from_numpy(scorer.supported_first(scores)[0])
    else:
        score = scores.dense()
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
    whose = (rows, histories, seen, request, _FIRST_LOOK * request.k)
    if histories.start[0] == histories.end[0]:
        lines = _choose(popularity(scorer.store, histories).numpy(), *whose)
        return _Entries(*lines, np.full(len(lines[0]), POPULAR, object))
    scores = discount_bestsellers(scorer, scorer(histories, True), request.novelty)
    if not isinstance(scorer, SupportedScorer):
        lines = _choose(scores, *whose)
        return _Entries(*lines, explain(snapshot, scorer, scores, *lines))
    score, is_supported = scorer.supported_first(scores, request.items.is_chosen)
    lines = _choose(score, *whose)
    reason = explain(snapshot, scorer, scores, *lines)
    is_filler = ~is_supported[lines[:2]]
    is_common = scorer.store.first_row[lines[1]] < histories.limit[0]
    reason[is_filler & is_common], reason[is_filler & ~is_common] = POPULAR, FITS
    return _Entries(*lines, reason)


def _choose(
    scores: Scores | np.ndarray,
    rows: np.ndarray,
    histories: Histories,
    seen: np.ndarray | None,
    request: Request,
    size: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, item and score of each line of a block's lists, best first in a row.

    A rule decides on an item by the better ones alone, so the best `size` mostly do.
    """
    allowed, num_items = request.items.mask(rows), histories.segment.num_items
    item, score = best_items(
        [scores] if isinstance(scores, np.ndarray) else scores.tiles(), allowed, size
    )
    is_kept = request.rules.keeps(item, request.k, histories, seen)
    row = is_kept.nonzero()[0]
    if len(row) == request.k * len(rows) or size >= num_items:
        return row, item[is_kept], score[is_kept]
    is_short = (is_kept.sum(axis=1) < request.k) & (item[:, -1] >= 0)
    is_kept[is_short], size = False, min(_WIDER_LOOK * size, num_items)
    lines = [(is_kept.nonzero()[0], item[is_kept], score[is_kept])]
    for own in blocks(is_short.nonzero()[0], size):
        some = (rows[own], histories[own], _seen_by(seen, own))
        row, item, score = _choose(scores[own], *some, request, size)
        lines.append((own[row], item, score))
    row, item, score = map(np.concatenate, zip(*lines))
    return row, item, score


def _seen_by(seen: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    """The pairs of some rising rows, which are numbered anew."""
    if seen is None or seen.size == 0:
        return None
    row, item = seen[:, np.isin(seen[0], rows)]
    return np.stack([rows.searchsorted(row), item])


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
    none = np.empty(0, np.int64)
    parts = parts or [
        _Entries(none, none, np.empty(0, np.float32), np.empty(0, object))
    ]
    joined = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts))
    row, item, score, reason = joined
    if len(raw) > 1:
        order = row.argsort(kind='stable')
        row, item, score, reason = (x[order] for x in (row, item, score, reason))
    columns = {
        'user': for_taking(raw).take(row),
        'rank': np.arange(1, len(row) + 1) - row.searchsorted(row),
    }
    columns |= {name: x.take(item) for name, x in snapshot.items.shown.items()}
    text = reason if len(reason) else pd.array(reason, object)
    return frame_of(columns | {'score': score, 'reason': text})
