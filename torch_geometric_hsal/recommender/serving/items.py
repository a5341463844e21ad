"""What requests derive from the items alone, which most appends leave as they are."""

from functools import cached_property

import numpy as np
import pandas as pd

from ...candidates.groups import Groups
from ...data import Catalogue, IdMap
from .list_rules import WorkIndex
from .where import ItemColumns


class ItemViews:
    """Each is made when first needed.

    Attributes:
        cells: Where reasons keep the columns of `named` that they have read.
    """

    def __init__(self, table: pd.DataFrame, ids: IdMap, catalogue: Catalogue) -> None:
        self._table, self._ids, self._catalogue = table, ids, catalogue
        self.cells: dict[str, np.ndarray] = {}

    @cached_property
    def named(self) -> pd.DataFrame:
        """The items, with the `name` that reasons call them by: title, or else id."""
        items, name = self._table, self._ids.raw.to_numpy(object)
        if 'title' in items:
            title = items['title'].astype(object)
            name = title.mask(title.isna() | title.isin(['']), name)
        return items.assign(name=name)

    @cached_property
    def columns(self) -> ItemColumns:
        """What `where` reads."""
        return ItemColumns(self._table.assign(item=self._ids.raw))

    @cached_property
    def works(self) -> WorkIndex:
        return WorkIndex.of(self._catalogue, self._table)

    @cached_property
    def small_group(self) -> np.ndarray:
        """Each item's group, or -1 for one too large to name. -1 has an entry too."""
        group = np.append(self._catalogue.group, -1)
        group[np.bincount(group + 1)[group + 1] > Groups.max_size] = -1
        return group
