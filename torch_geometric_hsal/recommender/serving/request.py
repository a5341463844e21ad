"""Checks what :meth:`Recommender.recommend` is asked, and translates its ids."""

import warnings
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any, Literal, TypeGuard, get_args

import numpy as np
import pandas as pd

from ...data import IdMap
from ...events.event_log import EventLog
from ...events.ids import index_ids
from ...events.tables import Table, as_frame, to_log_times
from ...events.timestamps import ticks_per_second

OnUnknown = Literal['raise', 'warn', 'ignore']
#: Ids that hold for everyone, or a table of `user` and `item`.
Items = Iterable[Any] | Table


def check_length(name: str, value: Any) -> int:
    """Returns `value`, which must be the length of a list."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f'{name!r} must be a whole number from 1 up, got {value!r}')
    return min(int(value), 2**31)


def check_cap(name: str, value: Any) -> int | None:
    """Returns `value`, which must be the length of a list or `None`."""
    return None if value is None else check_length(name, value)


def check_share(name: str, value: Any) -> float:
    """Returns `value`, which must lie between 0 and 1."""
    if isinstance(value, bool) or not (
        isinstance(value, Real) and 0 <= float(value) <= 1
    ):
        raise ValueError(f'{name!r} must be a number from 0 to 1, got {value!r}')
    return float(value)


def check_time(at: Any, log: EventLog, name: str = 'at') -> float:
    """A date or a number, as a time of the log."""
    if log.time is None:
        raise ValueError(f'{name!r} needs a log with times, and this one has none')
    if pd.api.types.is_list_like(at) or pd.isna(at):
        raise ValueError(f'{name!r} must be one time or date, got {at!r}')
    try:
        ticks = ticks_per_second(log.time)
        return to_log_times(pd.Series([at]), 'arguments', ticks).tolist()[0]
    except ValueError:
        raise ValueError(
            f"{name!r} must be a number or a date such as '2024-03-14', got {at!r}"
        ) from None


def as_ids(name: str, values: Any) -> pd.Index:
    """The ids that the argument `name` lists."""
    return index_ids(listed(name, values))


def distinct_ids(name: str, values: Any) -> pd.Index:
    """:func:`as_ids`, each once."""
    ids = listed(name, values)
    if len(ids) == 1 and isinstance(ids[0], str):  # As pandas' text, it costs far more.
        return pd.Index(np.array(ids, object), dtype=object, copy=False)
    return index_ids(ids).unique() if len(ids) > 1 else index_ids(ids)


def listed(name: str, values: Any) -> list[Any]:
    """:func:`as_ids`, as a plain list."""
    if is_table(values):
        raise TypeError(
            f'{name!r} must be a list of ids here, got a table of users and items'
        )
    if isinstance(values, pd.DataFrame):
        raise TypeError(
            f'{name!r} must be a list of ids, got a table with the columns '
            f"{list(values)}; one for each user has 'user' and 'item'"
        )
    if not pd.api.types.is_list_like(values):
        raise TypeError(f'{name!r} must be a list of ids, got {values!r}')
    return values.tolist() if hasattr(values, 'tolist') else list(values)


def is_table(values: Any) -> TypeGuard[Table]:
    """Whether an argument has items for each user apart."""
    is_keyed = isinstance(values, pd.DataFrame | Mapping)
    return is_keyed and 'user' in values and 'item' in values


def rows_of_users(
    name: str, table: Table, users: pd.Index, log: EventLog, on_unknown: OnUnknown
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows about `users`: each one's place among them, its item, and its number."""
    frame = as_frame(table, 'events')
    user = as_ids(name, frame['user'])
    row = users.get_indexer(user)
    if (row < 0).all() and (log.user_ids.find(user) < 0).all():
        # Ids of another type or spelling would pass for rows about other users.
        look_up(log.user_ids, user, 'user', on_unknown, depth=3)
    place = np.flatnonzero(row >= 0)
    raw = as_ids(name, frame['item'].iloc[place])
    item = look_up(log.item_ids, raw, 'item', on_unknown, depth=3)
    return row[place[item >= 0]], item[item >= 0], place[item >= 0]


def look_up(
    ids: IdMap,
    raw: pd.Index | list[Any],
    noun: str,
    on_unknown: OnUnknown,
    depth: int = 1,
) -> np.ndarray:
    """The index of each raw id, or -1 for an unknown one that may pass.

    A warning names the user's line, from which this call is `depth` functions away.
    """
    if on_unknown not in get_args(OnUnknown):
        raise ValueError(
            f"'on_unknown' must be one of {get_args(OnUnknown)}, got {on_unknown!r}"
        )
    index = ids.places(raw)
    if on_unknown != 'ignore' and len(at := (index < 0).nonzero()[0]):
        raw = index_ids(raw) if isinstance(raw, list) else raw
        unknown = raw[at].unique().tolist()
        message = f'Unknown {noun} {unknown[0]!r}'
        if len(unknown) > 1:
            message += f' and {len(unknown) - 1:,} more'
        known = ids.raw[:1].tolist()[0]
        if isinstance(known, str) != isinstance(unknown[0], str):
            message += f" (the log's ids are of another type, such as {known!r})"
        if on_unknown == 'raise':
            raise KeyError(message)
        warnings.warn(message, stacklevel=depth + 2)
    return index
