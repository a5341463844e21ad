"""Ids and labels as JSON. Those of a type that JSON lacks become `{tag: content}`."""

import math
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd

#: For each tag: its type, how to write it and how to read it.
_TAGS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    'tuple': (tuple, lambda x: [*map(encode, x)], lambda x: tuple(map(decode, x))),
    'bytes': (bytes, bytes.hex, bytes.fromhex),
    'uuid': (UUID, str, UUID),
    'decimal': (Decimal, str, Decimal),
    'float': (float, str, float),
    'datetime': (datetime, lambda x: x.isoformat(), pd.Timestamp),
    'date': (date, date.isoformat, date.fromisoformat),  # After its subclass.
}


def encode(value: Any) -> Any:
    """What `json` can write of `value`. All missing values become `None`."""
    if isinstance(value, str | int):
        return value
    if pd.isna(value) is True:
        return None
    if isinstance(value, np.generic):
        is_time = isinstance(value, np.datetime64)
        return encode(pd.Timestamp(value) if is_time else value.item())
    if isinstance(value, float) and math.isfinite(value):
        return value
    for tag, (kind, write, _) in _TAGS.items():
        if isinstance(value, kind):
            return {tag: write(value)}
    raise TypeError(
        f'A model file cannot hold {value!r}, of the type {type(value).__name__}: '
        f'use text, numbers, dates, UUIDs, bytes or tuples of those'
    )


def decode(value: Any) -> Any:
    """The inverse of `encode`."""
    if isinstance(value, list):
        raise TypeError('A list is no id and no label')
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    return _TAGS[tag][2](content)
