"""Removes users, or a span of events, from a log and from the weights."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..data import IdMap
from ..events.event_log import EventLog
from ..events.ids import index_ids
from ..events.seen_only import SeenOnly
from ..events.timestamps import clock_unit
from ..events.words import Words
from .forgotten import Forgotten, Span, keyed_hash, next_time
from .serving.request import OnUnknown, as_ids, check_time, look_up
from .serving.snapshot import Snapshot
from .spelling import spelt
from .weights import shrunk, without_words, words_only_of

_EVERY_EVENT = 'That is every event, and a model needs some: delete the model instead'


def to_forget(
    log: EventLog, key: str, users: Any, before: Any, after: Any, on_unknown: OnUnknown
) -> Forgotten:
    """The record of the rows that meet all given conditions, up to the present."""
    if users is None and before is None and after is None:
        raise ValueError("Say what to forget: give 'users', 'before' or 'after'")
    first, last = _span(log, before, after)
    unit = 1 if log.time is None else clock_unit(log.time)
    hashes: list[Any] = [None]
    if users is not None:
        users = as_ids('users', users)
        known = {spelt(x) for rows in (log, log.seen_only) for x in rows.user_ids.raw}
        unknown = [x for x in users.tolist() if spelt(x) not in known]
        look_up(log.user_ids, unknown, 'user', on_unknown, depth=2)
        hashes = [*dict.fromkeys(keyed_hash(key, x) for x in users.tolist())]
    asked = Forgotten(tuple(Span(key, x, first, last, unit) for x in hashes))
    goes, seen_goes = _covered(asked, log, log), _covered(asked, log.seen_only, log)
    if goes.all():
        raise ValueError(_EVERY_EVENT)

    # A log's times may be local ones, which east of Greenwich are ahead of the clock.
    clock = time.time() + max(time.localtime().tm_gmtoff, 0)
    now = clock * unit if unit else log.columns['time'][~goes][-1].item()
    last = min(last, now)
    spans = [x._replace(last=last) for x in asked.spans if first <= last]
    if log.time is None:
        return Forgotten(tuple(spans))
    # Rows in the future, as with a mistyped year, get spans of their own, so that real
    # events between now and then are still accepted.
    tables: list[EventLog | SeenOnly] = [log, log.seen_only]
    for rows, marked in zip(tables, (goes, seen_goes)):
        if marked.any():
            is_late = marked & (rows.columns['time'] > now)
            late = pd.DataFrame({x: rows.columns[x][is_late] for x in ('user', 'time')})
            # With counters for times there may be many, so a user's rows share a span.
            groups = late.groupby(['user', 'time'] if unit else ['user'])['time']
            ends = groups.agg(['min', 'max']).reset_index('user')
            for user, start, end in ends.itertuples(index=False):
                hashed = keyed_hash(key, rows.user_ids.raw[user])
                spans.append(Span(key, hashed, start, end, unit))
    return Forgotten(tuple(spans))


def _covered(record: Forgotten, rows: EventLog | SeenOnly, log: EventLog) -> np.ndarray:
    """Marks the forgotten ones of a log's events, or of its rows that count as seen."""
    user, times = rows.columns['user'], rows.columns.get('time')
    ids = rows.user_ids.raw.tolist()
    return record.covers(ids, user, times, clock_unit(log.time))


def log_without(log: EventLog, record: Forgotten) -> EventLog:
    """The log without the rows that the record covers, and with all users and items."""
    seen_only = log.seen_only.without(_covered(record, log.seen_only, log))
    return replace(log[~_covered(record, log, log)], seen_only=seen_only)


def without(snapshot: Snapshot, record: Forgotten) -> Snapshot:
    """The network and the log without the rows that the record covers."""
    if not record:
        return snapshot
    old, log = snapshot.log, log_without(snapshot.log, record)
    if len(log) == 0:
        raise ValueError(_EVERY_EVENT)
    user_stays = _has_events(log, 'user')
    network, is_taken = snapshot.network, _has_events(log, 'item')
    is_orphaned = _has_events(old, 'item') & ~is_taken
    item_stays = ~is_orphaned | _is_described(log)
    if old.words is not None:
        # These words' embeddings were trained on the forgotten events alone, and are
        # part of the embeddings of all items that have them.
        dropped = words_only_of(old.words.word, is_orphaned, is_taken)
        network = without_words(network, dropped)
        is_orphaned |= np.isin(old.words.word, dropped).any(axis=1)
    network = shrunk(network, old, user_stays, item_stays, is_orphaned)
    return Snapshot(network, _restricted(log, user_stays, item_stays))


def _span(log: EventLog, before: Any, after: Any) -> tuple[float, float]:
    """The first and the last time that lie between the two."""
    end = np.inf if before is None else check_time(before, log, 'before')
    start = -np.inf if after is None else check_time(after, log, 'after')
    if start >= end:
        raise ValueError(
            "No time lies both after 'after' and before 'before': to forget both ends "
            'of the log, forget one and then the other'
        )
    return (start if after is None else next_time(start, 1)), next_time(end, -1)


def _has_events(log: EventLog, column: str) -> np.ndarray:
    ids = log.user_ids if column == 'user' else log.item_ids
    return np.bincount(log.columns[column], minlength=len(ids)) > 0


def _is_described(log: EventLog) -> np.ndarray:
    """Whether the catalogue says more about each item than its id."""
    is_known = log.items.drop(
        columns=['withdrawn', 'namesake'], errors='ignore'
    ).notna()
    if 'title' in log.items:
        title = log.items['title'].astype(object).fillna('')
        is_known['title'] &= title != log.item_ids.raw.to_numpy(object)
    return is_known.any(axis=1).to_numpy()


def _restricted(
    log: EventLog, user_stays: np.ndarray, item_stays: np.ndarray
) -> EventLog:
    """The log with only some users and items, who have all of its events."""
    renumbered = {
        name: (stays.cumsum() - 1).astype(np.int32)[log.columns[name]]
        for name, stays in [('user', user_stays), ('item', item_stays)]
    }
    return replace(
        log,
        columns=log.columns | renumbered,
        items=log.items[item_stays].reset_index(drop=True),
        user_ids=IdMap(index_ids(log.user_ids.raw[user_stays].tolist())),
        item_ids=IdMap(index_ids(log.item_ids.raw[item_stays].tolist())),
        words=log.words and _restricted_words(log.words, item_stays),
    )


def _restricted_words(words: Words, item_stays: np.ndarray) -> Words:
    """Without the words of removed items, whose hashes could reveal a title."""
    goes = np.isin(words.vocabulary, words_only_of(words.word, ~item_stays, item_stays))
    vocabulary, idf = words.vocabulary[~goes], words.idf[np.append(~goes, True)]
    if goes.all():  # A vocabulary is never empty, and no word has this hash.
        vocabulary, idf = np.array([-1], np.int32), idf.repeat(2)
    return Words(vocabulary, idf, words.word[item_stays], words.weight[item_stays])
