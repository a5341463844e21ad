"""Makes the table of some lists, without the checks that would outweigh a request."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from ...data.ids import TEXT


def frame_of(columns: dict[str, Any]) -> pd.DataFrame:
    """`pd.DataFrame(columns, copy=False)`, for arrays of one length."""
    blocks = []
    for place, column in enumerate(columns.values()):
        if not isinstance(column.dtype, pd.StringDtype):
            if not _is_plain(column):
                return pd.DataFrame(columns, copy=False)
            column = np.asarray(column)[None]
        blocks.append((column, np.array([place])))
    index = pd.RangeIndex(column.shape[-1])
    return create_dataframe_from_blocks(blocks, index, _labels(*columns).view())


def _is_plain(column: Any) -> bool:
    """Whether pandas would keep the column as the NumPy array that it is."""
    if not isinstance(column, np.ndarray | pd.arrays.NumpyExtensionArray):
        return False
    return column.dtype.kind in 'iuf' or all(x is None for x in np.asarray(column))


@cache
def _labels(*names: str) -> pd.Index:
    return pd.Index(names, dtype=TEXT)
