"""Looks up the ids, times and item filters of a request in the model's log."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self, TypeGuard, get_args

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ..._options import ListOptions, OnUnknown
from ...data import IdMap
from ...events.event_log import EventLog
from ...events.ids import index_ids
from ...events.tables import Table, as_frame, to_log_times
from ...events.timestamps import ticks_per_second
from .snapshot import Snapshot

#: Ids that hold for everyone, or a table of `user` and `item`.
Items = Iterable[Any] | Table


class ItemFilter(NamedTuple):
    """The items that the options `among`, `exclude` and `where` allow.

    Attributes:
        allowed: A mask of the items, which holds for everyone.
        is_chosen: Whether the caller has picked items, by `among` or `where`.
        among: Each user's own items, as a sparse mask of users by items.
        exclude: The same for the items that are left out.
    """

    allowed: np.ndarray
    is_chosen: bool = False
    among: csr_array | None = None
    exclude: csr_array | None = None

    @classmethod
    def of(
        cls, snapshot: Snapshot, options: ListOptions, users: pd.Index | None = None
    ) -> Self:
        """Looks up the options. A table needs the `users` that the lists are for."""
        log, on_unknown, own = snapshot.log, options.on_unknown, {}
        allowed = np.ones(len(log.item_ids), bool)
        if options.where is not None:
            allowed &= snapshot.items.columns.matching(options.where)
        for name, given in (('among', options.among), ('exclude', options.exclude)):
            if users is not None and is_table(given):
                row, item, _ = rows_of_users(name, given, users, log, on_unknown)
                shape = (len(users), len(allowed))
                own[name] = csr_array((np.ones(len(row), bool), (row, item)), shape)
            elif given is not None:
                raw = as_ids(name, given)
                found = look_up(log.item_ids, raw, 'item', on_unknown, depth=2)
                is_listed = np.bincount(found[found >= 0], minlength=len(allowed)) > 0
                allowed &= is_listed == (name == 'among')
        return cls(allowed, options.among is not None or bool(options.where), **own)

    @property
    def is_personal(self) -> bool:
        """Whether the filter differs from user to user."""
        return self.among is not None or self.exclude is not None

    def mask(self, rows: np.ndarray) -> np.ndarray:
        """What is allowed to the users numbered `rows`: a row each, or one for all."""
        allowed = self.allowed[None]
        if self.among is not None:
            allowed = allowed & self.among[rows].toarray()
        if self.exclude is not None:
            allowed = allowed & ~self.exclude[rows].toarray()
        return allowed


def check_time(at: Any, log: EventLog, name: str = 'at') -> float:
    """Converts a date to the unit of the log's times. A number is taken as it is."""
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
    ids = as_ids(name, values)
    return ids.unique() if len(ids) > 1 else ids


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
    """Whether an argument is a table of users and items, and not a list of ids."""
    is_keyed = isinstance(values, pd.DataFrame | Mapping)
    return is_keyed and 'user' in values and 'item' in values


def rows_of_users(
    name: str, table: Table, users: pd.Index, log: EventLog, on_unknown: OnUnknown
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Finds the rows of a table that are about `users` and have a known item.

    Returns:
        For each such row: its user's place in `users`, its item, and its number.
    """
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
    """The index of each raw id. An unknown one is -1, unless `on_unknown` raises.

    `depth` counts the package's functions that lead to this call, so that a warning
    names the line of the user's own program.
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
