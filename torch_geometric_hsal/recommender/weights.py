"""Carries a network's weights over to other users, items and words."""

import copy

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import Embedding
from torch.nn.functional import pad

from ..events.event_log import EventLog
from .network import Network
from .word_embedding import WordEmbedding

ITEM_TABLE = 'encoder.item_embedding.weight'
USER_TABLE = 'encoder.user_embedding.weight'
WORD_TABLE, VOCABULARY = 'words.weight', 'words.vocabulary'


def grown(network: Network, num_users: int, log: EventLog) -> Network:
    """A network with the log's items, and at least that many users.

    A new user's embedding is zero.
    """
    num_items = len(log.item_ids)
    users, items = network.encoder.user_embedding, network.encoder.item_embedding.weight
    lacks_users = users is not None and len(users.weight) < num_users
    if not lacks_users and len(items) >= num_items:
        return network
    network = copy.deepcopy(network)
    network.encoder.item_embedding = _padded(items, num_items)
    network.start_anew(np.arange(num_items) >= len(items), _words_of(log))
    if users is not None:
        network.encoder.user_embedding = _padded(users.weight, num_users)
    return network


@torch.no_grad()
def shrunk(
    network: Network,
    log: EventLog,
    user_stays: np.ndarray,
    item_stays: np.ndarray,
    is_deserted: np.ndarray,
) -> Network:
    """A network with only those of the log's users and items that stay.

    `is_deserted` marks items that have lost all of their events. They are reset to
    cold-start items.
    """
    network = copy.deepcopy(network)
    network.start_anew(is_deserted, _words_of(log))
    encoder = network.encoder
    encoder.item_embedding = _selected(encoder.item_embedding.weight, item_stays)
    if encoder.user_embedding is not None:
        encoder.user_embedding = _selected(encoder.user_embedding.weight, user_stays)
    return network


def inherit(network: Network, log: EventLog, old: Network, old_log: EventLog) -> None:
    """Gives `network` the weights of `old`, each id's embedding going to that id."""
    weights, fresh = old.state_dict(), network.state_dict()
    by_row = (USER_TABLE, ITEM_TABLE, WORD_TABLE, VOCABULARY)
    shapes = [
        {k: x.shape[k in by_row :] for k, x in state.items()}
        for state in (weights, fresh)
    ]
    if shapes[0] != shapes[1]:
        raise ValueError(
            'The settings describe another network than the present weights are of: '
            'fit without warm_start'
        )
    rows = {
        USER_TABLE: old_log.user_ids.find(log.user_ids.raw).numpy(),
        ITEM_TABLE: old_log.item_ids.find(log.item_ids.raw).numpy(),
    }
    if VOCABULARY in fresh:
        old_words, weights[VOCABULARY] = weights[VOCABULARY], fresh[VOCABULARY]
        rows[WORD_TABLE] = pd.Index(old_words.numpy()).get_indexer(
            fresh[VOCABULARY].numpy()
        )
    for name in rows.keys() & fresh.keys():
        row = torch.from_numpy(rows[name])
        fresh[name][row >= 0] = weights[name][row[row >= 0]]
        weights[name] = fresh[name]
    network.load_state_dict(weights)
    if network.words is not None:
        network.start_anew(rows[ITEM_TABLE] < 0, _words_of(log))


def _words_of(log: EventLog) -> tuple[np.ndarray, np.ndarray] | None:
    return None if log.words is None else (log.words.word, log.words.weight)


def _padded(table: Tensor, size: int) -> Embedding:
    rows = pad(table, (0, 0, 0, max(size - len(table), 0)))
    return Embedding.from_pretrained(rows.detach(), freeze=False)


def _selected(table: Tensor, stays: np.ndarray) -> Embedding:
    return Embedding.from_pretrained(table[np.flatnonzero(stays)], freeze=False)


def words_only_of(
    word: np.ndarray, these: np.ndarray, others: np.ndarray
) -> np.ndarray:
    """The words that some of `these` items have, and none of the `others`."""
    return np.setdiff1d(word[these], np.append(word[others], -1))


@torch.no_grad()
def without_words(network: Network, dropped: np.ndarray) -> Network:
    """A copy that knows none of these words. The items' rows still hold their share."""
    network = copy.deepcopy(network)
    if (old := network.words) is not None:
        vocabulary = old.vocabulary.cpu().numpy()
        kept = np.flatnonzero(~np.isin(vocabulary, dropped))
        new = WordEmbedding(vocabulary[kept], len(old.centre)).to(old.weight)
        new.weight[:], new.centre[:] = old.weight[kept], old.centre
        network.words = new
    return network
