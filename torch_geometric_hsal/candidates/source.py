"""The interface of a candidate source, and what a source is given to work on."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, fields
from typing import Annotated, Any, ClassVar, NamedTuple, TypeVar, get_origin

import numpy as np
import pandas as pd

from .._bounds import check_bounds
from ..data import EventStore
from ..events.histories import Histories
from .candidate_rows import Rows, Tally, offer_all

T = TypeVar('T')


class Layout(NamedTuple):
    """Maps the names of features to their columns, and those of kinds to numbers."""

    features: dict[str, int]
    kinds: dict[str, int]


class CandidateBatch:
    """The candidates of `T` targets, up to `K` each, which the sources fill in.

    Attributes:
        store: The graph's events and items.
        item: `[T, K]`. The candidates so far, and -1 in the free places.
        limit: `[T]`. How many rows of `store` a target may read.
        asked_at: `[T]`. The time of each target's prediction.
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
        """`[T, count]`. Each user's last items, latest first, padded with -1.

        Args:
            count: How many items to return for each target.
        """
        return self.histories.last_items(count)

    def offer(
        self, item: np.ndarray, kind: str, most: int, anchor: np.ndarray | int = -1
    ) -> None:
        """Adds, for each target, the first of `item` that are eligible and not yet in.

        Args:
            item: `[T, N]`, or `[N]` for all targets. -1 is skipped.
            kind: One of the source's `kinds`.
            most: How many to add at most.
            anchor: The item of the history that led to each, or -1 for none.
                (default: :obj:`-1`)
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
        """Sets one feature of all candidates. The head gets `log(1 + value)`.

        Args:
            name: One of the source's `features`.
            value: `[T, K]`, or what broadcasts to it. Finite and not negative.
        """
        value = np.where(self.item >= 0, value, 0)
        if not (np.isfinite(value) & (value >= 0)).all():
            raise ValueError(f'The feature {name!r} must be finite and not negative')
        self.rows.features[:, :, self.layout.features[name]] = value

    def columns(self, names: Sequence[str]) -> np.ndarray:
        """Where features stand in `rows.features`.

        :meta private:
        """
        return np.array([self.layout.features[name] for name in names])

    def capacity(self, share: float) -> int:
        """The number of candidates that make up a share of `K`, rounded up.

        :meta private:
        """
        return math.ceil(share * self.item.shape[1])

    def tally(self, label: str) -> Tally:
        """An empty tally by the catalogue's `series` or `group`.

        :meta private:
        """
        labels = getattr(self.store.catalogue, label)
        return self.workspace((Tally, label), lambda: Tally.of(labels))

    def workspace(self, key: Hashable, make: Callable[[], T]) -> T:
        """Working memory that is kept between batches, and that no other thread has.

        :meta private:
        """
        if key not in self._workspace:
            self._workspace[key] = make()
        return self._workspace[key]


#: The fallback reason. Where a source returns it, the recommender looks for a better
#: one in the user's history and in the trend.
FITS = 'fits_history'

#: The classes of sources by their names, which is how a model file refers to them.
SOURCES: dict[str, type['CandidateSource']] = {}


@dataclass(frozen=True)
class Listed:
    """Recommended items that one source proposed. Arrays have an entry for each.

    Attributes:
        store: The events that the lists were made from.
        limit: How many of its rows may be read.
        user: To whom each is recommended.
        item: What is recommended.
        kind: Why it was proposed: one of the source's `kinds`.
        anchor: The item of the history that led to it, or -1.
        items: The table of all items, with each one's title or else id as `name`.
        min_support: No reason may rest on the histories of fewer other users.
    """

    store: EventStore
    limit: int
    user: np.ndarray
    item: np.ndarray
    kind: np.ndarray
    anchor: np.ndarray
    items: pd.DataFrame
    min_support: int = 1

    def __getitem__(self, rows: np.ndarray) -> 'Listed':
        lines = (self.user[rows], self.item[rows], self.kind[rows], self.anchor[rows])
        return Listed(self.store, self.limit, *lines, self.items, self.min_support)

    def of_anchors(self, column: str = 'name') -> list[Any]:
        """Each anchor's value in a column of `items`.

        Args:
            column: The name of the column. (default: :obj:`"name"`)
        """
        return self.items[column].array.take(self.anchor).tolist()


@dataclass(frozen=True)
class CandidateSource:
    """Proposes items for targets, gives all candidates features, and writes reasons.

    A subclass is a frozen dataclass. Its fields are its constants: a model file stores
    them with its `name`, so they must be values that JSON can hold. Bounds such as
    `Annotated[int, pydantic.Field(ge=1)]` are checked, also on loading. A source must
    read only the events below a target's `limit`.

    Attributes:
        name: The name under which model files store it.
        features: The names of the features that it fills in.
        kinds: The names of its kinds of candidates, such as `'next volume'`.
        turn: Sources propose in rising order of this, until `num_candidates` are found.
    """

    name: ClassVar[str]
    features: ClassVar[tuple[str, ...]] = ()
    kinds: ClassVar[tuple[str, ...]] = ()
    turn: ClassVar[int] = 50

    def __init_subclass__(cls) -> None:
        if 'name' in vars(cls):
            SOURCES[cls.name] = cls

    def __post_init__(self) -> None:
        bounded = (x.name for x in fields(self) if get_origin(x.type) is Annotated)
        check_bounds(self, tuple(bounded))

    def prepare(self, store: EventStore) -> Any:
        """Runs once for a graph, and returns `prepared` for the next two methods.

        Args:
            store: The graph's events and items.
        """

    def propose(self, batch: CandidateBatch, prepared: Any) -> None:
        """Adds candidates with :meth:`CandidateBatch.offer`.

        Args:
            batch: The targets, and their candidates so far.
            prepared: The result of :meth:`prepare`.
        """

    def describe(self, batch: CandidateBatch, prepared: Any) -> None:
        """Calls :meth:`CandidateBatch.set_feature`, once all sources have proposed.

        Args:
            batch: The targets, and all of their candidates.
            prepared: The result of :meth:`prepare`.
        """

    def explain(self, listed: Listed) -> list[str]:
        """Returns a reason for each item: a text, or a built-in `reason_kind`.

        Args:
            listed: The recommended items that this source proposed.
        """
        return [FITS] * len(listed.item)
