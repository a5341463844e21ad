"""The scores of all items, which are computed for a range of items at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..data import Candidates, ItemPool
from ..events.eligibility import blocked_items
from ..events.histories import Histories
from ..nn.losses import merge_logits
from ..ops import can_fuse, gather_dot
from .network import Network

#: A tile has about this many scores, so that it stays in the processor's cache.
TILE_SCORES = 2**19


class ScoreOverflowError(ValueError):
    """Scores are NaN or infinite, which very large finite weights can cause."""


@dataclass(frozen=True, eq=False)
class Scores:
    """What the head needs to score all items for `T` histories, on its device.

    Attributes:
        query: `[T, channels]`.
        trend: `[S, 3, num_items]`. It and `step` are as in :class:`.ItemPool`.
        candidates: `K` for each history. Without a head, `K` is 0.
        candidate_logits: `[T, K]`.
        query_before: For reasons, a timeline's queries without its last event.
        discount: Rows of `[num_items]` that lower the base logits, and the row of each
            history.
    """

    network: Network
    histories: Histories
    exclude_seen: bool
    query: Tensor
    trend: Tensor
    step: Tensor
    candidates: Candidates
    candidate_logits: Tensor
    query_before: Tensor | None = None
    discount: tuple[Tensor, np.ndarray] | None = None

    def __getitem__(self, rows: np.ndarray) -> 'Scores':
        return replace(
            self,
            histories=self.histories[rows],
            query=self.query[rows],
            step=self.step[rows],
            candidates=Candidates._make(x[rows] for x in self.candidates),
            candidate_logits=self.candidate_logits[rows],
            query_before=None if self.query_before is None else self.query_before[rows],
            discount=self.discount and (self.discount[0], self.discount[1][rows]),
        )

    def tiles(self) -> Iterator[np.ndarray]:
        """The columns of :meth:`dense`, for one range of items after another."""
        width = max(TILE_SCORES // max(len(self.histories), 1), 1)
        for first in range(0, len(self.network.table), width):
            yield self._tile(first, first + width)

    def dense(self) -> Tensor:
        """`[T, num_items]` scores on the CPU, with `-inf` for ineligible items."""
        return torch.from_numpy(self._tile(0, len(self.network.table)))

    @torch.no_grad()
    def of_items(self, item: np.ndarray) -> np.ndarray:
        """Some entries of :meth:`dense`, at a cost that grows only with their number.

        A row of `item` has -1 as padding, which scores `-inf`, and then eligible items
        in ascending order.
        """
        index, table = torch.from_numpy(item), self.network.table
        with torch.autocast('cpu', enabled=False):
            if not can_fuse(table):
                score = self.dense().gather(1, index.clamp(min=0))
                return to_array(score.masked_fill_(index < 0, -torch.inf))
            if (head := self.network.head) is None:
                score = gather_dot(self.query, table, index)
            else:
                score = head.base_logits_of(
                    self.query, table, index, self.trend, self.step
                )
                wanted = self.candidates.item
                place = torch.searchsorted(index, wanted).clamp_(max=item.shape[1] - 1)
                at = ((index.gather(1, place) == wanted) & (wanted >= 0)).nonzero(
                    as_tuple=True
                )
                merge_logits(score, at[0], place[at], self._logits()[at])
        if self.discount is not None:
            score -= self._discount_of(index)
        return _checked(score.masked_fill_(index < 0, -torch.inf))

    @torch.no_grad()
    def _tile(self, first: int, stop: int) -> np.ndarray:
        table = self.network.table[first:stop]
        item = torch.arange(first, first + len(table))
        blocked = blocked_items(self.histories, self.exclude_seen, item.numpy())
        pool = ItemPool(
            item,
            torch.zeros(len(item)),
            torch.from_numpy(blocked).to(table.device),
            self.trend[:, :, first:stop],
            self.step,
        )
        # In mixed precision, many scores would be tied.
        with torch.autocast(table.device.type, enabled=False):
            return _checked(self._score(pool, table, first))

    def _score(self, pool: ItemPool, table: Tensor, first: int) -> Tensor:
        """Runs the head as if the items from `first` on in `pool` were all there is."""
        item = self.candidates.item
        if (head := self.network.head) is None:
            score = (self.query @ table.t()).masked_fill_(pool.blocked, -torch.inf)
        else:
            item = (item - first).masked_fill_(item >= first + len(table), -1)
            candidates = self.candidates._replace(item=item)
            score = head(self.query, table, candidates, pool, self._logits())
        if self.discount is not None:
            discount, row = self.discount
            score -= discount[row, first : first + len(table)]
        return score

    def _logits(self) -> Tensor:
        """The candidates' own logits, raised by the discount of all scores.

        That discount then lowers the base logits alone.
        """
        if self.discount is None:
            return self.candidate_logits
        return self.candidate_logits + self._discount_of(self.candidates.item)

    def _discount_of(self, item: Tensor) -> Tensor:
        assert self.discount is not None
        return self.discount[0][torch.from_numpy(self.discount[1])[:, None], item]


def _checked(scores: Tensor) -> np.ndarray:
    if not (values := to_array(scores)).max(initial=0) < np.inf:
        raise ScoreOverflowError(
            "The model's scores are not finite, as after a training that diverged: "
            "train it again, with a lower 'lr'"
        )
    return values


def to_array(values: Tensor) -> np.ndarray:
    """A tensor of any device as kernels take it: they have no half precision."""
    if values.dtype != torch.float64:
        values = values.float()
    return values.contiguous().numpy(force=True)
