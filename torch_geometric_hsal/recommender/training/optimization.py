import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils import get_total_norm
from torch.optim import Adam, Optimizer
from torch.optim.adam import adam

from ..network import Network
from ..settings import Settings

WARM_UP_STEPS = 20
#: The head has few weights, which every target trains, so it can go faster.
HEAD_RATE = 3


class RowAdam(Adam):
    """Adam that, given a sparse gradient, updates and decays only the rows in it.

    torch's `SparseAdam` has no decay, and takes no dense gradients.
    """

    def step(self, closure: Any = None) -> Any:
        with torch.enable_grad():
            loss = None if closure is None else closure()
        for group in self.param_groups:
            for table in group['params']:
                if table.grad is not None and table.grad.is_sparse:
                    self._step_rows(table, table.grad.coalesce(), group)
                    table.grad = None
        super().step()
        return loss

    @torch.no_grad()
    def _step_rows(self, table: Tensor, grad: Tensor, group: dict[str, Any]) -> None:
        state, rows = self.state[table], grad.indices()[0]
        if not state:
            state['step'] = table.new_zeros((), dtype=torch.float32)
            state['exp_avg'] = torch.zeros_like(table)
            state['exp_avg_sq'] = torch.zeros_like(table)
        wholes = (table, state['exp_avg'], state['exp_avg_sq'])
        weight, mean, square = parts = [x.index_select(0, rows) for x in wholes]
        names = ('lr', 'eps', 'weight_decay', 'decoupled_weight_decay', 'fused')
        options = {name: group[name] for name in (*names, 'amsgrad', 'maximize')}
        options['beta1'], options['beta2'] = group['betas']
        for name in ('grad_scale', 'found_inf'):  # From a scaler, with float16.
            options[name] = getattr(self, name, None)
        adam(
            [weight], [grad.values()], [mean], [square], [], [state['step']], **options
        )
        for whole, part in zip(wholes, parts):
            whole.index_copy_(0, rows, part)


def make_optimizer(network: Network) -> Optimizer:
    """The optimizer that the network's settings describe."""
    settings = network.settings
    groups: list[dict[str, Any]] = [{'params': list(network.encoder.parameters())}]
    if network.head is not None:
        lr = HEAD_RATE * settings.lr
        groups.append(
            {'params': list(network.head.parameters()), 'lr': lr, 'weight_decay': 0}
        )
    return RowAdam(
        groups,
        settings.lr,
        weight_decay=settings.weight_decay,
        decoupled_weight_decay=settings.optimizer == 'adamw',
        fused=True,
    )


def clip_gradients(weights: Iterable[Tensor], limit: float, by_value: bool) -> None:
    """Clips gradients by their joint norm or by value. torch's takes no sparse ones."""
    grads = []
    for weight in weights:
        if weight.grad is not None and weight.grad.is_sparse:
            weight.grad = weight.grad.coalesce()
            grads.append(weight.grad.values())
        elif weight.grad is not None:
            grads.append(weight.grad)
    factor = (limit / (get_total_norm(grads) + 1e-6)).clamp(max=1)
    for grad in grads:
        if by_value:
            grad.clamp_(-limit, limit)
        else:
            grad.mul_(factor)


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
