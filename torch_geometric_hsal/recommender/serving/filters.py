"""The items that a caller allows: `among`, `exclude` and `where`."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy.sparse import csr_array
from torch import Tensor

from .request import Items, OnUnknown, as_ids, is_table, look_up, rows_of_users
from .snapshot import Snapshot
from .where import Where


class ItemFilter(NamedTuple):
    """A mask of the items for everyone, and each user's own, as users by items."""

    allowed: np.ndarray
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
            allowed &= snapshot.item_columns.matching(where)
        for name, given in (('among', among), ('exclude', exclude)):
            if users is not None and is_table(given):
                row, item, _ = rows_of_users(name, given, users, log, on_unknown)
                shape = (len(users), len(allowed))
                own[name] = csr_array((np.ones(len(row), bool), (row, item)), shape)
            elif given is not None:
                raw = as_ids(name, given)
                found = look_up(log.item_ids, raw, 'item', on_unknown, depth=2)
                is_listed = found[found >= 0].bincount(minlength=len(allowed)) > 0
                allowed &= is_listed.numpy() == (name == 'among')
        return cls(allowed, **own)

    def apply(self, score: Tensor, rows: np.ndarray) -> Tensor:
        """Sets to `-inf` what is not allowed to the users numbered `rows`."""
        allowed = self.allowed
        if self.among is not None:
            allowed = allowed & self.among[rows].toarray()
        if self.exclude is not None:
            allowed = allowed & ~self.exclude[rows].toarray()
        if not allowed.all():
            score.masked_fill_(torch.from_numpy(~allowed), -torch.inf)
        return score
