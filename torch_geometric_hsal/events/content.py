"""Checks the items' optional columns.

Models read the *content*: `text`, `tags` and `features`. Any column without a role is a
*property*, such as a language, which only filters lists.
"""

import warnings
from contextlib import suppress
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_scalar
from torch import Tensor

from .words import Words

#: The columns that have a meaning of their own. All others are properties.
ROLES = (
    *('item', 'series', 'position', 'group', 'release', 'withdrawn', 'title'),
    *('text', 'tags', 'features'),
)
#: The items' attributes in a graph, and the keys of `EventStore.content`.
WORD, WORD_WEIGHT, VECTOR = CONTENT_ATTRS = (
    'content_word',
    'content_weight',
    'content_vector',
)


def check_content(items: pd.DataFrame) -> dict[str, pd.Series]:
    """The columns `text`, `tags` and `features`. It warns of unusable ones."""
    columns = {}
    checks = {'text': _as_text, 'tags': _as_text, 'features': _as_vector}
    for name in filter(items.__contains__, checks):
        try:
            if list(items).count(name) > 1:
                raise ValueError('the table has it twice')
            cells = [*map(checks[name], items[name].tolist())]
            if name == 'features' and len({len(x) for x in cells if x is not None}) > 1:
                raise ValueError('its vectors differ in length')
        except (TypeError, ValueError) as error:
            warnings.warn(
                f"The items' column {name!r} is ignored: {error}", stacklevel=5
            )
        else:
            column = pd.Series(cells, items.index, dtype=object)
            columns[name] = column.where(column.notna())
    return columns


def stack_vectors(items: pd.DataFrame) -> np.ndarray | None:
    """`features` as a matrix, with NaN for the items that have none."""
    if 'features' not in items or len(given := items['features'].dropna()) == 0:
        return None
    matrix = np.full((len(items), len(given.iloc[0])), np.nan, np.float32)
    matrix[items['features'].notna().to_numpy()] = np.stack(given.tolist())
    return matrix


def content_arrays(items: pd.DataFrame, words: Words | None) -> dict[str, np.ndarray]:
    """The content of a log's items, by the names that it has in a graph."""
    arrays = {} if words is None else {WORD: words.word, WORD_WEIGHT: words.weight}
    if (vectors := stack_vectors(items)) is not None:
        arrays[VECTOR] = np.nan_to_num(vectors, copy=False)
    return arrays


def _as_text(cell: Any) -> str | None:
    if is_scalar(cell):
        return None if pd.isna(cell) else str(cell)
    if not isinstance(cell, list | tuple | set | np.ndarray):
        raise ValueError(f'it has a {type(cell).__name__}, and no text or list')
    return ', '.join(map(str, sorted(cell, key=str) if isinstance(cell, set) else cell))


def _as_vector(cell: Any) -> np.ndarray | None:
    if is_scalar(cell) and pd.isna(cell):
        return None
    if isinstance(cell, Tensor):
        cell = cell.detach().float().cpu().numpy()
    vector = np.asarray(cell)
    if vector.ndim != 1 or len(vector) == 0 or vector.dtype.kind not in 'biuf':
        raise ValueError(f'{cell!r:.40} is no vector of numbers')
    vector = vector.astype(np.float32)
    if not np.isfinite(vector).all():
        raise ValueError('a vector has an entry that is not finite')
    vector.flags.writeable = False  # Copies of the table share it.
    return vector


def property_names(items: pd.DataFrame) -> list[str]:
    """The columns that have no role, and whose name is text and unique."""
    once = items.columns.drop_duplicates(keep=False)
    return [name for name in once if isinstance(name, str) and name not in ROLES]


def check_properties(items: pd.DataFrame) -> dict[str, pd.Series]:
    """The properties that hold numbers, text, booleans or dates."""
    names = property_names(items)
    if 'user' in items:  # It is a log, whose other columns may be personal data.
        names = [name for name in names if name == 'work']
    columns = {}
    for name in names:
        with suppress(TypeError):  # A table may hold anything, such as pictures.
            columns[name] = typed(items[name])
    return columns


def typed(column: pd.Series) -> pd.Series:
    """A column as `boolean`, `Int64`, `float64`, `datetime64[us]` in UTC, or text.

    The values decide the type, so it is the same after saving and loading a model.
    """
    cells = column.astype(object)
    if column.dtype.kind == 'O':
        cells = cells.mask(cells.isna() | cells.map(_is_empty).astype(bool))
    kind = infer_dtype(cells.dropna())
    with suppress(OverflowError, TypeError, ValueError):
        if kind == 'boolean':
            return cells.astype('boolean')
        if kind == 'integer':
            given = cells.dropna().map(int).astype(object).astype(np.int64)
            return given.astype('Int64').reindex(cells.index)
        if kind in ('floating', 'mixed-integer-float', 'decimal'):
            return cells.astype(float)
        if kind in ('datetime', 'datetime64', 'date'):
            dates = pd.to_datetime(cells, utc=True).dt.tz_localize(None)
            return dates.astype('datetime64[us]')
    texts = [None if gap else _as_label(x) for x, gap in zip(cells, cells.isna())]
    return pd.Series(texts, cells.index, object, column.name).where(cells.notna())


def joined(earlier: pd.Series, new: pd.Series) -> pd.Series:
    """The values of one property for two sets of items, with one type."""
    column = typed(pd.concat([earlier.astype(object), new.astype(object)]))
    if column.dtype == object and earlier.dtype.kind != 'O' and column.notna().any():
        warnings.warn(
            f"The items' column {new.name!r} counts as text from now on: its new "
            f'values are of another type than the earlier ones',
            stacklevel=5,
        )
    return column


def _is_empty(cell: Any) -> bool:
    return isinstance(cell, str | list | tuple | set) and len(cell) == 0


def _as_label(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if is_scalar(cell) or isinstance(cell, UUID):
        return str(cell)
    is_list = isinstance(cell, list | tuple | set | np.ndarray)
    if not (is_list and all(isinstance(label, str) for label in cell)):
        raise TypeError(f'{cell!r:.40} is no value and no list of labels')
    return '; '.join(sorted(cell) if isinstance(cell, set) else cell)
