"""The items that a caller allows: `among`, `exclude` and `where`."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from .request import Items, OnUnknown, as_ids, is_table, look_up, rows_of_users
from .snapshot import Snapshot
from .where import Where


class ItemFilter(NamedTuple):
    """A mask of the items for everyone, and each user's own, as users by items."""

    allowed: np.ndarray
    #: Whether the caller has picked the items, by `among` or `where`.
    is_chosen: bool
    among: csr_array | None = None
    exclude: csr_array | None = None

    @classmethod
    def of(
        cls,
        snapshot: Snapshot,
        users: pd.Index | None = None,
        *,
        among: Items | None = None,
        exclude: Items | None = None,
        where: Where | None = None,
        on_unknown: OnUnknown = 'raise',
    ) -> 'ItemFilter':
        """Checks the arguments. Tables need the `users` that lists are made for."""
        log, own = snapshot.log, {}
        allowed = np.ones(len(log.item_ids), bool)
        if where is not None:
            allowed &= snapshot.items.columns.matching(where)
        for name, given in (('among', among), ('exclude', exclude)):
            if users is not None and is_table(given):
                row, item, _ = rows_of_users(name, given, users, log, on_unknown)
                shape = (len(users), len(allowed))
                own[name] = csr_array((np.ones(len(row), bool), (row, item)), shape)
            elif given is not None:
                raw = as_ids(name, given)
                found = look_up(log.item_ids, raw, 'item', on_unknown, depth=2)
                is_listed = np.bincount(found[found >= 0], minlength=len(allowed)) > 0
                allowed &= is_listed == (name == 'among')
        return cls(allowed, among is not None or bool(where), **own)

    @property
    def is_personal(self) -> bool:
        return self.among is not None or self.exclude is not None

    def mask(self, rows: np.ndarray) -> np.ndarray:
        """What is allowed to the users numbered `rows`: a row each, or one for all."""
        allowed = self.allowed[None]
        if self.among is not None:
            allowed = allowed & self.among[rows].toarray()
        if self.exclude is not None:
            allowed = allowed & ~self.exclude[rows].toarray()
        return allowed
