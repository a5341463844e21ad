"""Raw ids of any hashable type, and the indices that stand for them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

#: pandas' default dtype for strings.
TEXT = pd.StringDtype(na_value=np.nan)


class IdMap:
    """Translates between raw ids and the indices `0 .. len - 1`.

    Args:
        raw: The distinct raw ids, in the order of their indices.

    Example:
        >>> ids = IdMap(['ann', 'bob'])
        >>> ids.to_index(['bob'])
        tensor([1])
        >>> ids.to_raw([0]).tolist()
        ['ann']
    """

    def __init__(self, raw: Any) -> None:
        self.raw = _as_index(raw)
        if not self.raw.is_unique:
            twice = self.raw[self.raw.duplicated()].tolist()[0]
            raise ValueError(f'The id {twice!r} is listed twice')

    def find(self, raw: Any) -> Tensor:
        """The index of each raw id, or -1 where it is unknown."""
        return torch.from_numpy(self.places(_as_index(raw)))

    def places(self, raw: pd.Index | list[Any]) -> np.ndarray:
        """:meth:`find`, as an array.

        :meta private:
        """
        raw = index_ids(raw) if isinstance(raw, list) else raw
        return self.raw.get_indexer(raw).astype(np.int64)

    def to_index(self, raw: Any) -> Tensor:
        """The index of each raw id. An unknown one raises `KeyError`."""
        raw = _as_index(raw)
        index = self.find(raw)
        if (index < 0).any():
            raise KeyError(f'Unknown id {raw[index.numpy() < 0].tolist()[0]!r}')
        return index

    def to_raw(self, index: Any) -> pd.Index:
        """The raw id of each index."""
        index = torch.as_tensor(index, dtype=torch.long).cpu().numpy().reshape(-1)
        unknown = index[(index < 0) | (index >= len(self))]
        if len(unknown):
            raise IndexError(f'The index {unknown[0]} belongs to no id')
        return self.raw.take(index)

    def __len__(self) -> int:
        return len(self.raw)

    def __contains__(self, raw: Any) -> bool:
        return raw in self.raw

    def __repr__(self) -> str:
        return f'{self.__class__.__name__}({len(self)})'


@dataclass(frozen=True)
class IdMaps:
    """The raw ids behind a graph's users, items, series and groups."""

    user: IdMap
    item: IdMap
    series: IdMap
    group: IdMap


def number_ids(*columns: pd.Series) -> tuple[np.ndarray, IdMap]:
    """The index of each id in the joined columns, -1 if missing, and their map."""
    parts = [column for column in columns if len(column)] or [columns[0]]
    # A category's codes are quick to number, and leave few values to compare.
    coded = [
        pd.factorize(x) if x.dtype.name == 'category' else (None, x) for x in parts
    ]
    parts = [x if own is None else pd.Series(x, dtype=object) for own, x in coded]
    if len({part.dtype for part in parts}) > 1:
        # pandas would join int64 and uint64 as floats, which merges long ids.
        parts = [part.astype(object) for part in parts]
    ids = pd.concat(parts, ignore_index=True) if len(parts) > 1 else parts[0]
    try:  # Sorted ids make the indices independent of the order of the rows.
        codes, raw = pd.factorize(ids, sort=True)
    except TypeError:
        codes, raw = pd.factorize(ids)
    pieces = np.split(codes, np.cumsum([len(part) for part in parts[:-1]], dtype=int))
    for k, (own, _) in enumerate(coded):
        if own is not None:
            pieces[k] = np.append(pieces[k], -1)[own]
    return np.concatenate(pieces, dtype=np.int64), IdMap(raw.infer_objects())


def index_ids(values: list[Any]) -> pd.Index:
    """The ids as a pandas index, with no conversion that could merge two of them."""
    ids = pd.Index(values, dtype=object, tupleize_cols=False)
    # Objects are slow to look up, but a mix of numbers must not become floats.
    return ids.infer_objects() if ids.inferred_type in ('string', 'integer') else ids


def _as_index(raw: Any) -> pd.Index:
    if type(raw) is pd.Index:
        return raw
    if isinstance(raw, Tensor):
        raw = raw.cpu().numpy()
    if not pd.api.types.is_list_like(raw):
        raise TypeError(f'Expected a list of ids, got {raw!r}')
    return pd.Index(raw, tupleize_cols=False)
