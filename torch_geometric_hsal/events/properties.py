"""The items' columns that no model reads, such as a language: lists go by them."""

import warnings
from contextlib import suppress
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_scalar

#: The columns that have a meaning of their own. All others are properties.
ROLES = (
    *('item', 'series', 'position', 'group', 'release', 'title'),
    *('text', 'tags', 'features'),
)


def property_names(items: pd.DataFrame) -> list[str]:
    once = items.columns.drop_duplicates(keep=False)
    return [name for name in once if isinstance(name, str) and name not in ROLES]


def check_properties(items: pd.DataFrame) -> dict[str, pd.Series]:
    """The properties that hold numbers, text, booleans or dates."""
    names = property_names(items)
    if 'user' in items:  # A log serves as the catalogue, and the rest is about people.
        names = [name for name in names if name == 'work']
    columns = {}
    for name in names:
        with suppress(TypeError):  # A table may hold anything, such as pictures.
            columns[name] = typed(items[name])
    return columns


def typed(column: pd.Series) -> pd.Series:
    """A column as `boolean`, `Int64`, `float64`, `datetime64[us]` in UTC, or text.

    The values decide, so that it is the same after a model file was written and read.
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
    texts = [None if gap else _as_text(x) for x, gap in zip(cells, cells.isna())]
    return pd.Series(texts, cells.index, object, column.name).where(cells.notna())


def joined(earlier: pd.Series, new: pd.Series) -> pd.Series:
    """The values of one property for two sets of items, with one type."""
    column = typed(pd.concat([earlier.astype(object), new.astype(object)]))
    if column.dtype == object != earlier.dtype and column.notna().any():
        warnings.warn(
            f"The items' column {new.name!r} counts as text from now on: its new "
            f'values are of another type than the earlier ones',
            stacklevel=5,
        )
    return column


def _is_empty(cell: Any) -> bool:
    return isinstance(cell, str | list | tuple | set) and len(cell) == 0


def _as_text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if is_scalar(cell) or isinstance(cell, UUID):
        return str(cell)
    is_list = isinstance(cell, list | tuple | set | np.ndarray)
    if not (is_list and all(isinstance(label, str) for label in cell)):
        raise TypeError(f'{cell!r:.40} is no value and no list of labels')
    return '; '.join(sorted(cell) if isinstance(cell, set) else cell)
