"""Lets `fit` learn from the events that it held out to validate on."""

import numpy as np
import torch

from ...data import Stage
from ...data.from_graph import store_of
from ..network import Network
from ..pace import to_learn
from ..scorer import Scorer
from .divergence import DivergedError
from .optimization import make_optimizer

#: The last events of this share of the users validate, within these bounds.
VALIDATING_SHARE, MIN_VALIDATING, MAX_VALIDATING = 0.1, 1_000, 10_000
#: The closing pass has this share of the highest learning rate.
CLOSING_RATE = 0.1


def validating_users(users: np.ndarray, seed: int) -> np.ndarray:
    """Those whose last events are held out. The others' are trained on."""
    users = np.random.default_rng(seed).permutation(users)
    size = np.clip(int(VALIDATING_SHARE * len(users)), MIN_VALIDATING, MAX_VALIDATING)
    return users[:size]


def closing_pass(network: Network, held_out: Stage) -> None:
    """Trains the best weights once on the held-out targets.

    These are a few steps, which each process takes alike, on the CPU.
    """
    targets = to_learn(held_out, network.settings)
    optimizer = make_optimizer(network, store_of(held_out.data))
    for group in optimizer.param_groups:
        group['lr'] *= CLOSING_RATE
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(network.settings.seed)
        for batch in Scorer(network.train(), held_out.data).loader(targets):
            network(batch).backward()
            optimizer.step()
            optimizer.zero_grad()
    if not network.is_finite():
        raise DivergedError(network.settings, 'its weights are not finite')
