"""Lets `fit` learn from the events that it held out to validate on."""

import numpy as np
import torch

from ...data import EventStore, Stage
from ...data.from_graph import store_of
from ...evaluation.protocol import without_repeats
from ..network import Network
from ..scorer import Scorer
from .divergence import DivergedError
from .optimization import make_optimizer

#: The last events of this share of the users validate, within these bounds.
VALIDATING_SHARE, MIN_VALIDATING, MAX_VALIDATING = 0.1, 1_000, 10_000
#: The closing pass has this share of the highest learning rate.
CLOSING_RATE = 0.1


def validating_users(store: EventStore, seed: int) -> np.ndarray:
    """Marks the users whose last events are held out. The others' are trained on."""
    can_validate = np.bincount(store.index.user[store.taken >= 0]) >= 3
    users = np.random.default_rng(seed).permutation(np.flatnonzero(can_validate))
    size = np.clip(int(VALIDATING_SHARE * len(users)), MIN_VALIDATING, MAX_VALIDATING)
    return np.isin(np.arange(store.num_users), users[:size])


def closing_pass(network: Network, held_out: Stage) -> None:
    """Trains the best weights once on the held-out targets.

    These are a few steps, which each process takes alike, on the CPU.
    """
    if network.settings.exclude_seen:
        held_out = without_repeats(held_out)
    optimizer = make_optimizer(network, store_of(held_out.data))
    for group in optimizer.param_groups:
        group['lr'] *= CLOSING_RATE
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(network.settings.seed)
        for batch in Scorer(network.train(), held_out.data).loader(held_out.targets):
            network(batch).backward()
            optimizer.step()
            optimizer.zero_grad()
    if not network.is_finite():
        raise DivergedError(network.settings, 'its weights are not finite')
