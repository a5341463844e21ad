"""A store with a few more events than an earlier one, at a cost for just those."""

from functools import cached_property

import numpy as np

from .index import EventIndex
from .split_index import SplitIndex
from .store import EventStore

#: Excerpts may hold so many times the store's rows, before it is indexed as a whole.
MAX_EXCERPTS = 1


class GrownStore(EventStore):
    """Keeps the earlier store's index, and makes small ones of what a request reads.

    Whatever asks for all of `index`, `public` or `taken` has the whole indexed anew.

    Args:
        earlier: A store of the same items, with no private events and no ordinals.
        columns: Its columns, with more rows.
        num_users: The number of users, who may be more.
    """

    def __init__(
        self, earlier: EventStore, columns: dict[str, np.ndarray], num_users: int
    ) -> None:
        self.columns, self.num_users = columns, num_users
        self.catalogue, self.num_items = earlier.catalogue, earlier.num_items
        self.schema, self.content = earlier.schema, earlier.content
        self._split = earlier.split_index.grown(columns['user'], columns['item'])
        self.first_row = earlier.first_row.copy()
        row = np.arange(len(earlier), len(self), dtype=np.int32)
        np.minimum.at(self.first_row, columns['item'][row], row)
        self._num_excerpted = 0

    @cached_property
    def whole(self) -> EventStore:
        """The same events as a plain store."""
        whole = self._indexed(None)
        self._split = whole.split_index
        return whole

    @property
    def split_index(self) -> SplitIndex:
        return self._split

    @property
    def has_tail(self) -> bool:
        return len(self._split.by_user) > 0

    index = property(lambda self: self.whole.index)
    public = property(lambda self: self.whole.public)
    taken = property(lambda self: self.whole.taken)

    def of_users(self, user: np.ndarray) -> EventStore:
        if self._is_excerpt_cheaper(len(user) * len(self) // self.num_users):
            return self._indexed(self._split.rows_of(user))
        return self.whole

    def public_below(self, limit: int) -> EventIndex:
        split = self._split
        return split.head if limit <= split.tail_start else self.public

    def public_near(
        self, item: np.ndarray, limit: np.ndarray, count: int, reach: int
    ) -> EventIndex:
        split, count, reach = self._split, min(count, len(self)), min(reach, len(self))
        if limit.max(initial=0) <= split.tail_start:
            return split.head
        if self._is_excerpt_cheaper(len(item) * count * (2 * reach + 1)):
            return self._indexed(split.rows_near(item, limit, count, reach)).index
        return self.public

    def _is_excerpt_cheaper(self, size: int) -> bool:
        """Counts one of about `size` rows. A row costs about the same in any index."""
        self._num_excerpted += size
        return self.has_tail and self._num_excerpted <= MAX_EXCERPTS * len(self)

    def _indexed(self, rows: np.ndarray | None) -> EventStore:
        about = (self.num_users, self.catalogue, self.schema, self.content)
        return EventStore(self.columns, *about, rows)
