"""Content-based candidates: the items that are most similar to the user's last ones."""

import weakref
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from .._bounds import Share
from .._jit import bare_kernel, inner_kernel
from ..data import EventStore
from .candidate_rows import (
    Rows,
    close_row,
    finish,
    keep_top,
    may_propose,
    open_row,
    put,
)
from .source import FITS, CandidateBatch, CandidateSource, Listed

#: A candidate is compared with this many of the last items, in one SIMD instruction.
RECENT = 16
#: A candidate's cosines with the three last items; their mean over all `RECENT` items
#: with fast, slow and no decay; the highest, the recency of its item, and the second
#: highest; and the slow mean as a share of the best candidate's.
SIMILARITY_FEATURES = (
    *('last', 'second', 'third', 'fast', 'slow', 'mean'),
    *('best', 'best_recency', 'second_best', 'share'),
)
FAST, SLOW, MEAN, BEST, BEST_RECENCY, SECOND_BEST, SHARE = range(3, 10)
#: Cosines are scaled by this, so that the logarithm spreads them well.
_SCALE = 20
#: The search index of each source and array of content, as long as that array lives.
#: Stores of the same items, as before and after an `append`, thus build it only once.
_INDEXES: dict[tuple['ContentSource', int], Any] = {}


class NearestItems(NamedTuple):
    """Caches each item's most similar items and their cosines."""

    is_known: np.ndarray
    item: np.ndarray
    cosine: np.ndarray  # 0 where there is no item.
    total: np.ndarray  # A buffer with a zero for each item.

    @classmethod
    def empty(cls, num_items: int, size: int) -> 'NearestItems':
        return cls(
            np.zeros(num_items, bool),
            np.zeros((num_items, size), np.uint32),
            np.zeros((num_items, size), np.float32),
            np.zeros(num_items, np.float32),
        )


class _Choice(NamedTuple):
    decay: np.float32
    most: int
    most_new: int
    kind: int
    first_row: np.ndarray
    limit: np.ndarray
    listed: np.ndarray  # A buffer for the items of all lists, and their weights.
    weight: np.ndarray


@dataclass(frozen=True)
class ContentSource(CandidateSource):
    """The base of the sources that compare items by a cosine of their content.

    Args:
        share: The largest share of `num_candidates` that it fills.
            (default: :obj:`0.25`)
        new_share: A further share for the most similar cold-start items, to which no
            other user's history can lead. (default: :obj:`0.125`)
        list_size: How many nearest items each of the user's last items brings.
            (default: :obj:`48`)
        decay: The weight of an event relative to the next one, in choosing candidates
            and in the feature `slow`. (default: :obj:`0.85`)
        fast_decay: That weight in the feature `fast`. (default: :obj:`0.55`)
    """

    share: Share = 1 / 4
    new_share: Share = 1 / 8
    list_size: Annotated[int, Field(ge=1, le=1024)] = 48
    decay: Share = 0.85
    fast_decay: Share = 0.55

    turn = 40
    #: The key of `EventStore.content` that it compares.
    content_key: ClassVar[str]

    def build_index(self, store: EventStore) -> Any:
        """What :meth:`prepare` returns for a store that has the content."""
        raise NotImplementedError

    def find_nearest(
        self,
        prepared: Any,
        items: np.ndarray,
        nearest: NearestItems,
    ) -> None:
        """Fills in at least the rows `items` of `nearest`."""
        raise NotImplementedError

    def cosines(
        self, batch: CandidateBatch, prepared: Any, last: np.ndarray
    ) -> np.ndarray:
        """`[T, K, RECENT]` cosines of the candidates with `last`; 0 for its -1."""
        raise NotImplementedError

    def prepare(self, store: EventStore) -> Any:
        if (content := store.content.get(self.content_key)) is None:
            return None
        if (key := (self, id(content))) not in _INDEXES:
            _INDEXES[key] = self.build_index(store)
            weakref.finalize(content, _INDEXES.pop, key, None)
        return _INDEXES[key]

    def propose(self, batch: CandidateBatch, prepared: Any) -> None:
        if prepared is None:
            return
        store, last = batch.store, batch.last_items(RECENT)
        nearest = batch.workspace(
            self, lambda: NearestItems.empty(store.num_items, self.list_size)
        )
        items = last[last >= 0]
        if len(items := np.unique(items[~nearest.is_known[items]])):
            self.find_nearest(prepared, items, nearest)
        choice = _Choice(
            np.float32(self.decay),
            batch.capacity(self.share),
            batch.capacity(self.new_share),
            batch.layout.kinds[self.kinds[0]],
            store.first_row,
            batch.limit,
            np.empty(RECENT * self.list_size, np.uint32),
            np.empty(RECENT * self.list_size, np.float32),
        )
        _propose(batch.rows, last, nearest, choice)

    def describe(self, batch: CandidateBatch, prepared: Any) -> None:
        if prepared is None:
            return
        last = batch.last_items(RECENT)
        decays = np.array([self.fast_decay, self.decay, 1])
        weights = (decays[:, None] ** np.arange(RECENT)).astype(np.float32)
        kind, column = batch.layout.kinds[self.kinds[0]], batch.columns(self.features)
        cosines = self.cosines(batch, prepared, last)
        _describe(batch.rows, last, cosines, weights, kind, column)

    def explain(self, listed: Listed) -> list[str]:
        return np.where(listed.anchor >= 0, 'like', FITS).tolist()


@bare_kernel
def _propose(
    rows: Rows, last: np.ndarray, nearest: NearestItems, choice: _Choice
) -> None:
    total, size = nearest.total, nearest.item.shape[1]
    for t in range(len(rows.item)):
        open_row(rows, t)
        num_lists, factor = min(RECENT, rows.end[t] - rows.start[t]), np.float32(1)
        for rank in range(num_lists):
            anchor = last[t, rank]
            for k in range(size):
                total[nearest.item[anchor, k]] += factor * nearest.cosine[anchor, k]
            factor *= choice.decay
        # An item that several lists have gets its total where it comes first.
        listed, weight = choice.listed, choice.weight
        for rank in range(num_lists):
            anchor = last[t, rank]
            for k in range(size):
                item, at = nearest.item[anchor, k], np.uint64(rank * size + k)
                listed[at], weight[at], total[item] = item, total[item], 0
        _add_most_similar(rows, t, num_lists * size, choice, False)
        _add_most_similar(rows, t, num_lists * size, choice, True)
        close_row(rows, t)
    finish(rows)


@inner_kernel
def _add_most_similar(
    rows: Rows, t: int, count: int, choice: _Choice, only_new: bool
) -> None:
    since, size = choice.limit[t] * only_new, 0
    for k in range(count):
        item = choice.listed[k]
        if choice.first_row[item] >= since:
            is_wanted = may_propose(rows, t, item) & (rows.place[item] == 0)
            rows.listed[np.uint64(size)] = item
            rows.weight[np.uint64(size)] = choice.weight[k] * np.float32(is_wanted)
            size += choice.weight[k] > 0
    most = choice.most_new if only_new else choice.most
    most = min(most, rows.item.shape[1] - rows.size[t])
    for k in range(keep_top(rows.listed, rows.weight, size, most)):
        put(rows, t, rows.listed[k], choice.kind, -1)


@bare_kernel
def _describe(
    rows: Rows,
    last: np.ndarray,
    cosines: np.ndarray,
    weights: np.ndarray,
    kind: int,
    column: np.ndarray,
) -> None:
    """Sums up the cosines. A candidate's anchor is the most similar last item."""
    for t in range(len(rows.item)):
        length = min(RECENT, rows.end[t] - rows.start[t])
        fast_sum = slow_sum = np.float32(1e-9)
        for rank in range(length):
            fast_sum += weights[0, rank]
            slow_sum += weights[1, rank]
        top = np.float32(1e-9)
        for at in range(rows.size[t]):
            cosine, out = cosines[t, at], rows.features[t, at]
            fast = slow = total = best = second = np.float32(0)
            best_rank = 0
            for rank in range(length):
                value = _SCALE * max(cosine[rank], np.float32(0))
                fast += weights[0, rank] * value
                slow += weights[1, rank] * value
                total, second = total + value, max(second, min(best, value))
                best_rank = rank if value > best else best_rank
                best = max(best, value)
            for rank in range(3):
                out[column[rank]] = _SCALE * max(cosine[rank], np.float32(0))
            out[column[FAST]], out[column[SLOW]] = fast / fast_sum, slow / slow_sum
            out[column[MEAN]] = total / max(length, 1)
            out[column[BEST]], out[column[SECOND_BEST]] = best, second
            out[column[BEST_RECENCY]] = (best > 0) * 8 / (1 + best_rank)
            top = max(top, out[column[SLOW]])
            if rows.kind[t, at] == kind and best > 0:
                rows.anchor[t, at] = last[t, best_rank]
        for at in range(rows.size[t]):
            out = rows.features[t, at]
            out[column[SHARE]] = 10 * out[column[SLOW]] / top
