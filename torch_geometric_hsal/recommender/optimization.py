import math
from typing import Any

from torch.optim import Adam, AdamW, Optimizer

from .network import Network
from .settings import Settings

WARM_UP_STEPS = 20
#: The head has few weights, which every target trains, so it can go faster.
HEAD_RATE = 3


def make_optimizer(network: Network) -> Optimizer:
    """The optimizer that the network's settings describe."""
    settings = network.settings
    groups: list[dict[str, Any]] = [{'params': list(network.encoder.parameters())}]
    if network.head is not None:
        lr = HEAD_RATE * settings.lr
        groups.append(
            {'params': list(network.head.parameters()), 'lr': lr, 'weight_decay': 0}
        )
    kind = AdamW if settings.optimizer == 'adamw' else Adam
    return kind(groups, settings.lr, weight_decay=settings.weight_decay, fused=True)


def rate_factor(settings: Settings, step: int, num_steps: int, elapsed: float) -> float:
    """The share of the highest learning rate to use after `step` steps."""
    if settings.schedule == 'constant':
        return 1.0
    done = (step + 1) / (num_steps + 1)
    if settings.max_time:
        # The clock starts late, so that a limit with room to spare changes nothing.
        done = max(done, (elapsed / settings.max_time - 0.2) / 0.8)
    warmth = min(1.0, (step + 1) / WARM_UP_STEPS)
    return warmth * (1 + math.cos(math.pi * min(done, 1.0))) / 2
