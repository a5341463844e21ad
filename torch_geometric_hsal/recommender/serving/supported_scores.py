"""The ranking under `min_support`, for which the model scores only a few items."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch.nn.functional import softsign

from ..._jit import bare_kernel, inner_kernel, kernel
from ...evaluation.protocol import blocks
from ...evaluation.ranking import best_items
from ...events.eligibility import blocked_items
from ...events.index import end_below
from ..scores import Scores
from .popularity import Popular


@dataclass(frozen=True, eq=False)
class SupportedScores:
    """`[T, num_items]` scores, in which the *supported* items keep the model's.

    The other common items rank below them by popularity. Rare items come last, by the
    score of their words, and only if `with_rare`: without a table of items, their very
    ids come from a few users' events.

    Attributes:
        scores: The model's scores.
        popular: Gives the popularity at a limit.
        is_blocked: `[T, num_items]`. The ineligible items.
        item: `[T, W]`. -1 as padding, and then the eligible supported items, ascending.
        score: `[T, W]`. Their scores.
        lowest: `[T]`. The lowest of those, or 0 if there is none.
    """

    scores: Scores
    popular: Callable[[int], Popular]
    with_rare: bool
    is_blocked: np.ndarray
    item: np.ndarray
    score: np.ndarray
    lowest: np.ndarray

    @classmethod
    def of(
        cls,
        scores: Scores,
        popular: Callable[[int], Popular],
        with_rare: bool,
        pairs: np.ndarray,
    ) -> Self:
        """`pairs` has `t << 32 | item` for the supported items of each history `t`."""
        is_blocked = blocked_items(scores.histories, scores.exclude_seen)
        item = _as_rows(np.sort(pairs), is_blocked)
        score = scores.of_items(item)
        lowest = score.min(axis=1, where=item >= 0, initial=np.inf)
        lowest[lowest == np.inf] = 0
        return cls(scores, popular, with_rare, is_blocked, item, score, lowest)

    def __getitem__(self, rows: np.ndarray) -> 'SupportedScores':
        if len(rows) == len(self.item):  # They ascend, so these are all.
            return self
        names = ('scores', 'is_blocked', 'item', 'score', 'lowest')
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def is_supported(self, row: np.ndarray, item: np.ndarray) -> np.ndarray:
        """Whether each eligible `item[k]` has the model's score in `row[k]`."""
        return _are_in_rows(self.item, row, item)

    def dense(self) -> torch.Tensor:
        """As :meth:`Scores.dense`."""
        out = np.empty(self.is_blocked.shape, self.score.dtype)
        rare = softsign(self.scores.dense()).numpy() if self.with_rare else None
        for t, limit in enumerate(self.scores.histories.limit.tolist()):
            below, floor, _ = self.popular(limit)
            if rare is not None:
                below = np.where(below > -np.inf, below, floor - 1 + rare[t])
            np.add(below, self.lowest[t], out=out[t])
            out[t, self.item[t, self.item[t] >= 0]] = self.score[t, self.item[t] >= 0]
        out[self.is_blocked] = -np.inf
        return torch.from_numpy(out)

    def best(self, allowed: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """:func:`best_items` of :meth:`dense`, for histories of one limit."""
        size, num_items = self.is_blocked.shape
        cells = self.item
        if len(allowed) > 1:
            cells = cells + num_items * np.arange(size)[:, None]
        item = np.full((size, k), -1)
        score = np.full((size, k), -np.inf, self.score.dtype)
        _fill_lists(
            (self.item, *best_items([self.score], allowed.take(cells), k), self.lowest),
            self.popular(int(self.scores.histories.limit[0])),
            self.is_blocked,
            allowed,
            item,
            score,
        )
        if self.with_rare:
            for at in blocks(np.flatnonzero(item[:, -1] < 0), num_items):
                own = allowed[at % len(allowed)]
                item[at], score[at] = best_items([self[at].dense().numpy()], own, k)
        return item, score


@inner_kernel
def contains(ascending: np.ndarray, value: int) -> bool:
    at = end_below(ascending, 0, len(ascending), value)
    return at < len(ascending) and ascending[at] == value


@kernel
def _are_in_rows(rows: np.ndarray, row: np.ndarray, item: np.ndarray) -> np.ndarray:
    found = np.empty(len(row), np.bool_)
    for k in range(len(row)):
        found[k] = contains(rows[row[k]], item[k])
    return found


@kernel
def _as_rows(pairs: np.ndarray, is_blocked: np.ndarray) -> np.ndarray:
    """The items of some ascending pairs, each once and without the blocked ones."""
    ptr, width = np.zeros(len(is_blocked) + 1, np.int64), 1
    for t in range(len(is_blocked)):
        ptr[t + 1] = end_below(pairs, ptr[t], len(pairs), t + 1 << 32)
        width = max(width, ptr[t + 1] - ptr[t])
    item = np.full((len(is_blocked), width), -1)
    for t in range(len(item)):
        place, last = width - 1, -1
        for at in range(ptr[t + 1] - 1, ptr[t] - 1, -1):
            own = pairs[at] & 0xFFFFFFFF
            if own != last and not is_blocked[t, own]:
                item[t, place], place, last = own, place - 1, own
    return item


@bare_kernel
def _fill_lists(
    supported: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    popular: Popular,
    is_blocked: np.ndarray,
    allowed: np.ndarray,
    item: np.ndarray,
    score: np.ndarray,
) -> None:
    """Lists the best supported items, and then the most popular of the others."""
    supported_item, place, supported_score, lowest = supported
    for t in range(len(item)):
        size, is_allowed = 0, allowed[min(t, len(allowed) - 1)]
        while size < place.shape[1] and place[t, size] >= 0:
            item[t, size] = supported_item[t, place[t, size]]
            score[t, size], size = supported_score[t, size], size + 1
        for other in popular.order:
            if size == item.shape[1]:
                break
            is_eligible = is_allowed[other] and not is_blocked[t, other]
            if is_eligible and not contains(supported_item[t], other):
                item[t, size], score[t, size] = other, lowest[t] + popular.score[other]
                size += 1
