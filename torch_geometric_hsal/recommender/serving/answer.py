"""Answers a request from one snapshot."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ...data import EventStore
from ...data.eligibility import blocked_items
from ...data.histories import Histories
from ...data.index import ends_below
from ...evaluation.protocol import blocks
from .lists import top_items
from .reasons import POPULAR, explain
from .request import Request
from .snapshot import Snapshot


class _Entries(NamedTuple):
    """The lines of some lists. `row` numbers the users asked for; `rank` is from 0."""

    row: np.ndarray
    rank: np.ndarray
    item: np.ndarray
    score: np.ndarray
    reason: np.ndarray


def for_users(
    snapshot: Snapshot, user: Tensor, raw: pd.Index, request: Request
) -> pd.DataFrame:
    """The lists of users, who are labelled `raw`. -1 is one with no history."""
    store, (limit, asked_at) = snapshot.store, _moment(snapshot, request)
    index = user.numpy()
    cutoff = np.where(index >= 0, store.cutoff_of(np.array([limit])), -1)
    histories = replace(
        Histories.find(store, np.maximum(index, 0), cutoff),
        limit=np.full(len(index), limit),
        asked_at=np.full(len(index), asked_at),
    )
    return _frame(snapshot, raw, _entries(snapshot, histories, request))


def for_history(snapshot: Snapshot, items: Tensor, request: Request) -> pd.DataFrame:
    """The list of someone who has just taken `items`."""
    moment, gap = _moment(snapshot, request), snapshot.usual_gap
    history = Histories.bare(snapshot.store, items.numpy(), *moment, gap)
    nobody = pd.Index([None], dtype=object)
    return _frame(snapshot, nobody, _entries(snapshot, history, request))


def popularity(store: EventStore, history: Histories) -> Tensor:
    """`[1, num_items]` scores for one empty history: the counts up to its limit."""
    ptr, item = store.public.item_ptr, np.arange(store.num_items)
    end = ends_below(ptr, store.public.item_row, item, history.limit.repeat(len(item)))
    count = (end - ptr[:-1]).astype(np.float32)
    withheld = blocked_items(history, exclude_seen=False) | (count == 0)
    return torch.from_numpy(np.where(withheld, np.float32('-inf'), count))


def _moment(snapshot: Snapshot, request: Request) -> tuple[int, float]:
    """How many events a request may read, and the time that releases go by."""
    log, store = snapshot.log, snapshot.store
    if request.time is None or log.time is None:
        return len(store), float(store.columns['time'][-1])
    return int(log.time.searchsorted(request.time, side='right')), float(request.time)


def _entries(
    snapshot: Snapshot, histories: Histories, request: Request
) -> list[_Entries]:
    scorer, is_cold = (
        snapshot.scorer(request.exclude_seen),
        histories.start == histories.end,
    )
    parts = []
    for rows in blocks(
        torch.from_numpy(np.flatnonzero(~is_cold)), scorer.store.num_items
    ):
        block = histories[rows.numpy()]
        scored = scorer(block)
        row, rank, item = _choose(scored.score, block, request)
        reason = explain(scorer, scored, block, row, item, snapshot.named_items)
        found = (rows[row], rank, item, scored.score[row, item])
        parts.append(_Entries._make([*(x.numpy() for x in found), reason]))
    if is_cold.any():  # They all get one list.
        cold = np.flatnonzero(is_cold)
        score = popularity(scorer.store, histories[cold[:1]])
        _, rank, item = _choose(score, histories[cold[:1]], request)
        one = (rank, item, score[0, item], np.full(len(item), POPULAR, object))
        copies = (np.tile(x, len(cold)) for x in one)
        parts.append(_Entries(cold.repeat(len(item)), *copies))
    return parts


def _choose(
    score: Tensor, histories: Histories, request: Request
) -> tuple[Tensor, Tensor, Tensor]:
    if request.among is not None:
        score.masked_fill_(~request.among, -torch.inf)
    return top_items(request.rules.apply(score, histories), request.k)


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
