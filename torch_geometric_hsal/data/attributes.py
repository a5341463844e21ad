"""Turns columns of the tables into the graph's `edge_attr` and `x`."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..events.ids import IdMap
from ..events.tables import Table, as_frame

Columns: TypeAlias = str | Sequence[str]

#: Each label takes a dense column, so titles must not be taken for labels.
MAX_LABELS = 1000


def event_features(events: Table, columns: Columns) -> Tensor:
    """A row for each event, with the columns side by side."""
    return _features(events, 'events', columns)


def item_features(items: Table | None, columns: Columns, ids: IdMap) -> Tensor:
    """A row for each item: its first in the table, or else zeros."""
    if items is None:
        raise ValueError("'x' names columns of the series table, but there is none")
    listed = as_frame(items, 'series').drop_duplicates('item')
    rows = _features(items, 'series', columns)
    x = rows.new_zeros(len(ids), rows.size(1))
    x[ids.find(listed['item'])] = rows[listed.index.to_list()]
    return x


def _features(table: Table, name: str, columns: Columns) -> Tensor:
    names = (columns,) if isinstance(columns, str) else tuple(columns)
    frame, blocks = as_frame(table, name, required=names), []
    for column in names:
        try:
            blocks.append(_encode(frame[column]))
        except (TypeError, ValueError) as error:
            raise ValueError(
                f'Column {column!r} of the {name} table gives no features: {error}'
            ) from None
    return torch.from_numpy(np.hstack(blocks))


def _encode(column: pd.Series | pd.DataFrame) -> np.ndarray:
    """`[rows, width]` in float32, with zeros for a missing value."""
    if isinstance(column, pd.DataFrame):
        raise ValueError('it is there twice')
    if column.dtype.kind in 'mM':
        raise ValueError('it holds dates or durations; make small numbers of them')
    given = column.dropna()
    if given.dtype.kind in 'biuf':
        values = given.to_numpy(float)[:, None]
    else:
        given = given[[not isinstance(x, str) or x.strip() != '' for x in given]]
        values = _from_cells(given.tolist())
    if not (np.abs(values) <= np.finfo(np.float32).max).all():
        raise ValueError('it has a value that is not a finite number')
    out = np.zeros((len(column), values.shape[1]), np.float32)
    out[given.index] = values
    return out


def _from_cells(cells: list) -> np.ndarray:
    """Numbers and vectors as they are, and labels as a column of 0 or 1 each."""
    cells = [x.tolist() if isinstance(x, Tensor | np.ndarray) else x for x in cells]
    rows = [x.split(';') if isinstance(x, str) else x for x in cells]
    rows = [list(x) if pd.api.types.is_list_like(x) else [x] for x in rows]
    row = np.arange(len(rows)).repeat([len(x) for x in rows])
    parts = pd.Series([part for x in rows for part in x], dtype=object)
    numbers = pd.to_numeric(parts, errors='coerce')
    if numbers.notna().all():
        if len({len(x) for x in rows}) > 1:
            raise ValueError('its vectors differ in length')
        return numbers.to_numpy(float).reshape(len(rows), -1 if rows else 1)
    if numbers.notna().mean() > 0.5:
        raise ValueError(f'it has {parts[numbers.isna()].iloc[0]!r} among numbers')
    parts = parts.astype(str).str.strip()
    label, labels = pd.factorize(parts.mask(parts == ''), sort=True)
    if len(labels) > MAX_LABELS:
        raise ValueError(
            f'it has {len(labels):,} labels, and {MAX_LABELS:,} is the most'
        )
    out = np.zeros((len(rows), len(labels)), np.float32)
    out[row[label >= 0], label[label >= 0]] = 1
    return out
