"""Makes the table of some lists, without the checks that would outweigh a request."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray
from pandas.api.internals import create_dataframe_from_blocks
from pandas.api.types import infer_dtype

from ...events.ids import TEXT


def for_taking(column: pd.Index | pd.Series) -> np.ndarray | ExtensionArray:
    """A column whose `take` costs little, and gives what :func:`frame_of` needs."""
    is_text = column.dtype == TEXT or (
        column.dtype == object and infer_dtype(column, skipna=False) == 'string'
    )
    return column.to_numpy(object) if is_text else column.array


def frame_of(columns: dict[str, Any]) -> pd.DataFrame:
    """`pd.DataFrame(columns)` for arrays of one length. NumPy's objects are texts."""
    texts = [
        k for k, x in columns.items() if type(x) is np.ndarray and x.dtype == object
    ]
    if texts:  # Each conversion has a high fixed cost.
        joined = pd.array(np.concatenate([columns[k] for k in texts]), TEXT)
        size = len(joined) // len(texts)
        columns = columns | {
            name: joined[k * size : (k + 1) * size] for k, name in enumerate(texts)
        }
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
