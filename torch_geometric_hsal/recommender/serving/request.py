"""Checks what :meth:`Recommender.recommend` is asked, and translates its ids."""

import warnings
from numbers import Integral
from typing import Any, Literal, NamedTuple, get_args

import pandas as pd
from torch import Tensor

from ...data import IdMap
from ...data.event_log import EventLog
from ...data.ids import index_ids
from ...data.tables import to_seconds
from .lists import ListRules

OnUnknown = Literal['raise', 'warn', 'ignore']


class Request(NamedTuple):
    """What all users of one call share. `time` is `None` for the end of the log."""

    k: int
    among: Tensor | None
    time: float | None
    exclude_seen: bool
    rules: ListRules


def check_length(name: str, value: Any) -> int:
    """Returns `value`, which must be the length of a list."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f'{name!r} must be a whole number from 1 up, got {value!r}')
    return min(int(value), 2**31)


def check_time(at: Any, log: EventLog) -> float:
    """A date or a number, as a time of the log."""
    if log.time is None:
        raise ValueError("'at' needs a log with times, and this one has none")
    if pd.api.types.is_list_like(at) or pd.isna(at):
        raise ValueError(f"'at' must be one time or date, got {at!r}")
    try:
        return to_seconds(pd.Series([at]), 'arguments').tolist()[0]
    except ValueError:
        raise ValueError(
            f"'at' must be a number or a date such as '2024-03-14', got {at!r}"
        ) from None


def as_ids(name: str, values: Any) -> pd.Index:
    """The ids that the argument `name` lists."""
    if not pd.api.types.is_list_like(values) or isinstance(values, pd.DataFrame):
        raise TypeError(f'{name!r} must be a list of ids, got {values!r}')
    return index_ids(values.tolist() if hasattr(values, 'tolist') else list(values))


def look_up(ids: IdMap, raw: pd.Index, noun: str, on_unknown: OnUnknown) -> Tensor:
    """The index of each raw id, or -1 for an unknown one that may pass."""
    if on_unknown not in get_args(OnUnknown):
        raise ValueError(
            f"'on_unknown' must be one of {get_args(OnUnknown)}, got {on_unknown!r}"
        )
    index = ids.find(raw)
    unknown = raw[index.numpy() < 0].unique().tolist()
    if unknown and on_unknown != 'ignore':
        message = f'Unknown {noun} {unknown[0]!r}'
        if len(unknown) > 1:
            message += f' and {len(unknown) - 1:,} more'
        known = ids.raw[:1].tolist()[0]
        if isinstance(known, str) != isinstance(unknown[0], str):
            message += f" (the log's ids are of another type, such as {known!r})"
        if on_unknown == 'raise':
            raise KeyError(message)
        warnings.warn(message, stacklevel=3)
    return index
