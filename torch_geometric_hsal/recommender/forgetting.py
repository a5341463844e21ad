"""Removes users, or a span of events, from a log and from the weights."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..data import IdMap
from ..data.event_log import EventLog
from ..data.ids import index_ids
from ..data.words import Words
from .network import Network
from .serving.request import OnUnknown, as_ids, check_time, look_up
from .serving.snapshot import Snapshot
from .unlearning import without_words, words_only_of
from .weights import shrunk


def forgotten(
    snapshot: Snapshot, users: Any, before: Any, after: Any, on_unknown: OnUnknown
) -> tuple[Network, EventLog]:
    """The network and the log without the events that meet all that is given."""
    if users is None and before is None and after is None:
        raise ValueError("Say what to forget: give 'users', 'before' or 'after'")
    old = snapshot.log
    start, end = _span(old, before, after)
    time = np.zeros(len(old)) if old.time is None else old.time
    goes = (start < time) & (time < end)
    if users is not None:
        users = as_ids('users', users)
        user = old.user_ids.find(users).numpy()
        is_unknown = (user < 0) & (old.seen_only.user_ids.find(users).numpy() < 0)
        look_up(old.user_ids, users[is_unknown], 'user', on_unknown, depth=2)
        goes &= np.isin(old.columns['user'], user)
    if goes.all():
        raise ValueError(
            'That is every event, and a model needs some: delete the model instead'
        )
    log = replace(old[~goes], seen_only=old.seen_only.without(users, start, end))
    user_stays = _has_events(log, 'user')
    network, is_taken = snapshot.network, _has_events(log, 'item')
    is_deserted = _has_events(old, 'item') & ~is_taken
    item_stays = ~is_deserted | _is_described(log)
    if old.words is not None:
        # These words learnt from the forgotten events alone, and passed that on.
        dropped = words_only_of(old.words.word, is_deserted, is_taken)
        network = without_words(network, dropped)
        is_deserted |= np.isin(old.words.word, dropped).any(axis=1)
    network = shrunk(network, old, user_stays, item_stays, is_deserted)
    return network, _restricted(log, user_stays, item_stays)


def _span(log: EventLog, before: Any, after: Any) -> tuple[float, float]:
    end = np.inf if before is None else check_time(before, log, 'before')
    start = -np.inf if after is None else check_time(after, log, 'after')
    if start >= end:
        raise ValueError(
            "No time lies both after 'after' and before 'before': to forget both ends "
            'of the log, forget one and then the other'
        )
    return start, end


def _has_events(log: EventLog, column: str) -> np.ndarray:
    ids = log.user_ids if column == 'user' else log.item_ids
    return np.bincount(log.columns[column], minlength=len(ids)) > 0


def _is_described(log: EventLog) -> np.ndarray:
    """Whether more is known of each item than its id, which its events brought."""
    is_known = log.items.notna()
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
    """A word's hash would confirm a guess at a title that is gone."""
    goes = np.isin(words.vocabulary, words_only_of(words.word, ~item_stays, item_stays))
    vocabulary, idf = words.vocabulary[~goes], words.idf[np.append(~goes, True)]
    if goes.all():  # A vocabulary is never empty, and no word has this hash.
        vocabulary, idf = np.array([-1], np.int32), idf.repeat(2)
    return Words(vocabulary, idf, words.word[item_stays], words.weight[item_stays])
