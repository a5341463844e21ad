import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

#: What pandas makes of a list of texts.
TEXT = pd.StringDtype(na_value=np.nan)
#: So many ids are looked up faster one by one.
_FEW = 128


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
        # Hashing all ids anew would be the cost of each new one, so those stay apart.
        self._first, self._later = self.raw, self.raw[:0]

    def extended(self, new: pd.Index) -> 'IdMap':
        """With further ids, which are distinct, unknown and of the same dtype.

        :meta private:
        """
        raw = _as_index(self.raw.append(new))
        if len(raw) > len(self._first) * 65 // 64:
            return IdMap(raw)
        ids = copy.copy(self)
        ids.raw, ids._later = raw, raw[len(self._first) :]
        return ids

    def find(self, raw: Any) -> Tensor:
        """The index of each raw id, or -1 where it is unknown."""
        return torch.from_numpy(self.places(_as_index(raw)))

    def places(self, raw: pd.Index | list[Any]) -> np.ndarray:
        """:meth:`find`, as an array.

        :meta private:
        """
        place = _places(self._first, raw)
        if len(self._later) and (place < 0).any():
            later = _places(self._later, raw)
            place = np.where(later < 0, place, len(self._first) + later)
        return place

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
    coded = [pd.factorize(x) if x.dtype == 'category' else (None, x) for x in parts]
    parts = [x if own is None else pd.Series(x, dtype=object) for own, x in coded]
    if len({part.dtype for part in parts}) > 1:
        # pandas would join int64 and uint64 as floats, which merges long ids.
        parts = [part.astype(object) for part in parts]
    ids = pd.concat(parts)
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
    """The ids as an index that changes none of them."""
    if (kind := _plain_type(values)) is not None:
        column = pd.array(values, TEXT) if kind is str else np.array(values, np.int64)
        return pd.Index(column, copy=False)
    ids = pd.Index(values, dtype=object, tupleize_cols=False)
    # Objects are slow to look up, but a mix of numbers must not become floats.
    return ids.infer_objects() if ids.inferred_type in ('string', 'integer') else ids


def _plain_type(values: list[Any]) -> type | None:
    """`str` if all are texts, `int` if all are 64-bit integers, and else `None`."""
    types = set(map(type, values))
    if types == {str}:
        return str
    if (
        values
        and types <= {int, np.int64}
        and -(2**63) <= min(values) <= max(values) < 2**63
    ):
        return int
    return None


def _places(known: pd.Index, raw: pd.Index | list[Any]) -> np.ndarray:
    if len(raw) <= _FEW:
        values = raw if isinstance(raw, list) else raw.tolist()
        kind = _plain_type(values)
        if (kind is str and isinstance(known.dtype, pd.StringDtype)) or (
            kind is int and known.dtype == np.int64
        ):
            return np.array([_place(known, x) for x in values], np.int64)
    raw = index_ids(raw) if isinstance(raw, list) else raw
    return known.get_indexer(raw).astype(np.int64)


def _place(known: pd.Index, raw: Any) -> Any:
    try:
        return known.get_loc(raw)
    except KeyError:
        return -1


def _as_index(raw: Any) -> pd.Index:
    if isinstance(raw, Tensor):
        raw = raw.cpu().numpy()
    if not pd.api.types.is_list_like(raw):
        raise TypeError(f'Expected a list of ids, got {raw!r}')
    return pd.Index(raw, tupleize_cols=False)
