"""The candidates of some targets, while the sources fill them in."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..data import EventStore
from ..events.histories import Histories
from .rows import Rows, offer_all

T = TypeVar('T')


class Layout(NamedTuple):
    """The number of each feature's column, and that of each kind."""

    features: dict[str, int]
    kinds: dict[str, int]


class CandidateBatch:
    """The candidates of `T` targets, up to `K` apiece, as sources get to see them.

    Attributes:
        store: The graph's events and items.
        item: `[T, K]`. The candidates so far; -1 is free.
        limit: `[T]`. How many rows of `store` a target may read.
        asked_at: `[T]`. When each target is asked.
    """

    def __init__(
        self,
        store: EventStore,
        histories: Histories,
        rows: Rows,
        layout: Layout,
        workspace: dict[Hashable, Any],
    ) -> None:
        self.store, self.histories, self.rows = store, histories, rows
        self.item, self.limit, self.asked_at = rows.item, histories.limit, rows.asked_at
        self.layout, self._workspace = layout, workspace

    def last_items(self, count: int) -> np.ndarray:
        """`[T, count]`. Each user's last items, latest first, and then -1."""
        return self.histories.last_items(count)

    def offer(
        self, item: np.ndarray, kind: str, most: int, anchor: np.ndarray | int = -1
    ) -> None:
        """Adds, for each target, the first of `item` that are new and on offer.

        Args:
            item: `[T, N]`, or `[N]` for all targets. -1 is skipped.
            kind: One of the source's `kinds`.
            most: How many to add at most.
            anchor: The item of the history that led to each, if any.
        """
        shape = (len(self.item), np.shape(item)[-1])
        item, anchor = (
            np.broadcast_to(x, shape).astype(np.int64, 'C', casting='same_kind')
            for x in (item, anchor)
        )
        for ids in (item, anchor):
            if ((ids < -1) | (ids >= self.store.num_items)).any():
                raise ValueError(
                    f'Items must be from -1 to {self.store.num_items - 1}, got '
                    f'{ids.min()} to {ids.max()}'
                )
        offer_all(self.rows, item, anchor, self.layout.kinds[kind], most)

    def set_feature(self, name: str, value: np.ndarray | float) -> None:
        """Sets a feature to `[T, K]` values from 0 up. The head gets `log(1 + x)`."""
        value = np.where(self.item >= 0, value, 0)
        if not (np.isfinite(value) & (value >= 0)).all():
            raise ValueError(f'The feature {name!r} must be finite and not negative')
        self.rows.features[:, :, self.layout.features[name]] = value

    def columns(self, names: Sequence[str]) -> np.ndarray:
        """Where features stand in `rows.features`.

        :meta private:
        """
        return np.array([self.layout.features[name] for name in names])

    def workspace(self, key: Hashable, make: Callable[[], T]) -> T:
        """Memory that outlives the batch, and that no other thread is using.

        :meta private:
        """
        if key not in self._workspace:
            self._workspace[key] = make()
        return self._workspace[key]
