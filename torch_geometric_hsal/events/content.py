"""What the items are about: checks those columns, and lays them out for samplers."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from .words import Words

#: The items' attributes in a graph, and the keys of `EventStore.content`.
WORD, WORD_WEIGHT, VECTOR = CONTENT_ATTRS = (
    'content_word',
    'content_weight',
    'content_vector',
)


def check_content(items: pd.DataFrame) -> dict[str, pd.Series]:
    """The usable ones of `text`, `tags` and `features`. It warns of the others."""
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
    given = items.get('features', pd.Series()).dropna()
    if len(given) == 0:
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
    if pd.api.types.is_scalar(cell):
        return None if pd.isna(cell) else str(cell)
    if not isinstance(cell, list | tuple | set | np.ndarray):
        raise ValueError(f'it has a {type(cell).__name__}, and no text or list')
    return ', '.join(map(str, sorted(cell, key=str) if isinstance(cell, set) else cell))


def _as_vector(cell: Any) -> np.ndarray | None:
    if pd.api.types.is_scalar(cell) and pd.isna(cell):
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
