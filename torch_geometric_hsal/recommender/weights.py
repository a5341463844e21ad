"""Carries a network's weights over to other users and items."""

import copy

import numpy as np
import torch
from torch import Tensor
from torch.nn import Embedding

from ..data.event_log import EventLog
from .network import Network

ITEM_TABLE = 'encoder.item_embedding.weight'
USER_TABLE = 'encoder.user_embedding.weight'


def grown(network: Network, num_users: int, num_items: int) -> Network:
    """A network with at least that many users and items.

    A new user's embedding is zero. A new item's is the mean: training pushes most
    items' scores below zero, so a zero row would outrank them for everybody.
    """
    users, items = network.encoder.user_embedding, network.encoder.item_embedding.weight
    lacks_users = users is not None and len(users.weight) < num_users
    if not lacks_users and len(items) >= num_items:
        return network
    network = copy.deepcopy(network)
    network.encoder.item_embedding = _padded(items, num_items, items.mean(dim=0))
    if users is not None:
        zero = torch.zeros_like(items[0])
        network.encoder.user_embedding = _padded(users.weight, num_users, zero)
    return network


@torch.no_grad()
def shrunk(
    network: Network,
    user_stays: np.ndarray,
    item_stays: np.ndarray,
    is_deserted: np.ndarray,
) -> Network:
    """A network with only the users and items that stay.

    A deserted item has lost all events that it learnt from, and starts as a new one.
    """
    network = copy.deepcopy(network)
    encoder, deserted = network.encoder, torch.from_numpy(is_deserted)
    items = encoder.item_embedding.weight
    items[deserted] = items[~deserted].mean(dim=0)
    encoder.item_embedding = _selected(items, item_stays)
    if encoder.user_embedding is not None:
        encoder.user_embedding = _selected(encoder.user_embedding.weight, user_stays)
    return network


def inherit(network: Network, log: EventLog, old: Network, old_log: EventLog) -> None:
    """Gives `network` the weights of `old`, each id's embedding going to that id."""
    weights, fresh = old.state_dict(), network.state_dict()
    shapes = [
        {k: x.shape[k in (USER_TABLE, ITEM_TABLE) :] for k, x in state.items()}
        for state in (weights, fresh)
    ]
    if shapes[0] != shapes[1]:
        raise ValueError(
            'The settings describe another network than the present weights are of: '
            'fit without warm_start'
        )
    for name, ids, old_ids in [
        (USER_TABLE, log.user_ids, old_log.user_ids),
        (ITEM_TABLE, log.item_ids, old_log.item_ids),
    ]:
        if name in weights and name in fresh:
            row = old_ids.find(ids.raw)
            fresh[name][row >= 0] = weights[name][row[row >= 0]]
            weights[name] = fresh[name]
    network.load_state_dict(weights)


def _padded(table: Tensor, size: int, row: Tensor) -> Embedding:
    rows = torch.cat([table, row.expand(max(size - len(table), 0), -1)])
    return Embedding.from_pretrained(rows.detach(), freeze=False)


def _selected(table: Tensor, stays: np.ndarray) -> Embedding:
    return Embedding.from_pretrained(table[np.flatnonzero(stays)], freeze=False)
