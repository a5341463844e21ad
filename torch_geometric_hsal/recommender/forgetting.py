"""Removes users, or a span of events, from a log and from the weights."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..data import IdMap
from ..data.event_log import EventLog
from ..data.ids import index_ids
from .network import Network
from .serving.request import OnUnknown, as_ids, check_time, look_up
from .serving.snapshot import Snapshot
from .weights import shrunk


def forgotten(
    snapshot: Snapshot, users: Any, before: Any, after: Any, on_unknown: OnUnknown
) -> tuple[Network, EventLog]:
    """The network and the log without the events that meet all that is given."""
    if users is None and before is None and after is None:
        raise ValueError("Say what to forget: give 'users', 'before' or 'after'")
    old = snapshot.log
    goes = _is_within(old, before, after)
    if users is not None:
        user = look_up(old.user_ids, as_ids('users', users), 'user', on_unknown)
        goes &= np.isin(old.columns['user'], user.numpy())
    if goes.all():
        raise ValueError(
            'That is every event, and a model needs some: delete the model instead'
        )
    log = old[~goes]
    stays = _has_events(log, 'user', len(old.user_ids))
    is_deserted = _has_events(old, 'item', len(old.item_ids))
    is_deserted &= ~_has_events(log, 'item', len(old.item_ids))
    renumbered = (stays.cumsum() - 1).astype(np.int32)[log.columns['user']]
    return shrunk(snapshot.network, stays, is_deserted), replace(
        log,
        columns=log.columns | {'user': renumbered},
        user_ids=IdMap(index_ids(old.user_ids.raw[stays].tolist())),
    )


def _is_within(log: EventLog, before: Any, after: Any) -> np.ndarray:
    """Which events lie between the two times, of which either may be missing."""
    if before is None and after is None:
        return np.ones(len(log), bool)
    end = np.inf if before is None else check_time(before, log)
    start = -np.inf if after is None else check_time(after, log)
    if start >= end:
        raise ValueError(
            "No time lies both after 'after' and before 'before': to forget both ends "
            'of the log, forget one and then the other'
        )
    return (start < log.columns['time']) & (log.columns['time'] < end)


def _has_events(log: EventLog, column: str, size: int) -> np.ndarray:
    return np.bincount(log.columns[column], minlength=size) > 0
