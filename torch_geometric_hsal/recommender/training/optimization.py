"""The optimizer: Adam with row-wise updates, Muon and word vectors; its schedule."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.utils import get_total_norm
from torch.optim import Adam, Optimizer
from torch.optim.adam import adam
from torch.optim.lr_scheduler import LambdaLR

from ..._threads import count_parts, run_parts
from ...data import EventStore
from ...events.content import WORD, WORD_WEIGHT
from ..network import Network
from ..settings import Settings
from ..word_embedding import Bags

WARM_UP_STEPS = 20
#: The head's learning rate, as a multiple of `lr`. Every target trains its few weights.
HEAD_RATE = 3
#: The rate is constant, and falls linearly in this last share of the steps.
FALLING_SHARE = 0.7
#: Updating the words touches every item, so it happens once in `items / this` steps.
ITEMS_PER_STEP = 16_000

MUON_MOMENTUM = 0.95
#: A Muon step's root mean square, as a share of `lr`. Adam's is about the same.
MUON_STEP_SIZE = 0.3
#: The Newton-Schulz polynomial, which pushes singular values towards 1, and its rounds.
_POLYNOMIAL, _ROUNDS = (3.4445, -4.775, 2.0315), 4


class RowAdam(Adam):
    """Adam that, given a sparse gradient, updates and decays only the rows in it.

    torch's `SparseAdam` has no decay, and takes no dense gradients. A parameter group
    with `muon=True` is updated by `muon` instead.
    """

    def step(self, closure: Any = None) -> Any:
        with torch.enable_grad():
            loss = None if closure is None else closure()
        for group in self.param_groups:
            if group.get('muon'):
                self._step_matrices(group)
            for table in group['params']:
                if table.grad is not None and table.grad.is_sparse:
                    self._step_rows(table, table.grad.coalesce(), group)
                    table.grad = None
        super().step()
        return loss

    def _step_matrices(self, group: dict[str, Any]) -> None:
        weights = [x for x in group['params'] if x.grad is not None]
        # With float16, `GradScaler` sets these two on a fused optimizer.
        scale, overflow = (getattr(self, x, None) for x in ('grad_scale', 'found_inf'))
        grads = [x.grad if scale is None else x.grad / scale for x in weights]
        for weight in weights:
            weight.grad = None
            if not self.state[weight]:  # Adam cannot load a state that has no `step`.
                zeros = {'step': torch.zeros(()), 'exp_avg': torch.zeros_like(weight)}
                self.state[weight] = zeros
        if weights and not overflow:
            muon(weights, grads, [self.state[x]['exp_avg'] for x in weights], group)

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
        for name in ('grad_scale', 'found_inf'):  # Set by `GradScaler`.
            options[name] = getattr(self, name, None)
        adam(
            [weight], [grad.values()], [mean], [square], [], [state['step']], **options
        )
        for whole, part in zip(wholes, parts):
            whole.index_copy_(0, rows, part)


class WordAdam(RowAdam):
    """Also trains the word vectors, whose weighted sums are part of the item table.

    Their gradient follows from the table's, and their update is added to the table, so
    the network never reads a word. They are updated once in `period` steps, from the
    accumulated gradient.

    Args:
        groups: The groups of the other parameters, with `table` among them.
        table: The items' embeddings.
        words: The words' vectors.
        matrix: `[items, words]`. Each word's weight in each item.
    """

    def __init__(
        self,
        groups: list[dict[str, Any]],
        table: Tensor,
        words: Tensor,
        matrix: csr_array,
        **options: Any,
    ) -> None:
        super().__init__(groups, **options)
        self.table, self.words = table, words
        self.period = math.ceil(len(table) / ITEMS_PER_STEP)
        lr, (beta1, beta2) = self.defaults['lr'], self.defaults['betas']
        # Fewer steps, from less noisy gradients, may be larger.
        lr, betas = lr * min(self.period**0.5, 3), (beta1**self.period, beta2)
        self.add_param_group({'params': [words], 'lr': lr, 'betas': betas})
        self.by_item = Bags.of(matrix, table)
        self.by_word = Bags.of(matrix.T.tocsr(), table)

    def step(self, closure: Any = None) -> Any:
        with torch.enable_grad():
            loss = None if closure is None else closure()
        table, words = self.table, self.words
        if table.grad is None or not self._accumulate(table.grad):
            super().step()
            return loss
        with torch.no_grad():
            words.grad = self.by_word.times(self._pending.pop('grad'))
            before = words.clone()
            super().step()
            table += self.by_item.times(before.neg_().add_(words))
        words.grad = None
        return loss

    @property
    def _pending(self) -> dict[str, Any]:
        """The accumulated gradient. Checkpoints keep this state; Adam ignores it."""
        name: Any = 'words'
        return self.state[name]

    def _accumulate(self, grad: Tensor) -> bool:
        """Accumulates the table's gradient, and returns whether the words are due."""
        state = self._pending
        if getattr(self, 'found_inf', None):  # Set by `GradScaler`.
            return False
        if 'grad' not in state:
            state['grad'] = torch.zeros_like(self.table)
        state['grad'] = state['grad'].to(self.table).add_(grad)
        # Adam's own count is on the GPU, where reading it would make the host wait.
        count = state.get('count', 0)
        state['count'] = count + 1
        return count % self.period == 0


def orthogonalize(matrix: Tensor) -> Tensor:
    """Moves all but the smallest singular values near 1, by Newton-Schulz iteration."""
    if matrix.size(0) > matrix.size(1):
        return orthogonalize(matrix.t()).t()
    (a, b, c), x = _POLYNOMIAL, matrix / (matrix.norm() + 1e-12)
    for _ in range(_ROUNDS):
        gram = x @ x.t()
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


@torch.no_grad()
def muon(
    weights: list[Tensor],
    grads: list[Tensor],
    momenta: list[Tensor],
    group: dict[str, Any],
) -> None:
    """A step of Muon (Jordan and others, 2024): orthogonalized Nesterov momentum.

    `torch.optim.Muon` needs torch 2.9, and computes in bfloat16, which most CPUs lack.
    """
    beta = MUON_MOMENTUM
    ahead = [g.lerp(m.lerp_(g, 1 - beta), beta) for g, m in zip(grads, momenta)]
    parts = count_parts(len(ahead), grain=1) if ahead[0].is_cpu else 1
    steps = run_parts(lambda k: [*map(orthogonalize, ahead[k::parts])], parts)
    for k, weight in enumerate(weights):
        size = MUON_STEP_SIZE * max(weight.shape) ** 0.5
        weight.mul_(1 - group['lr'] * group['weight_decay'])
        weight.sub_(steps[k % parts][k // parts], alpha=group['lr'] * size)


def make_optimizer(network: Network, store: EventStore) -> Optimizer:
    """The optimizer that the network's settings describe, for the store's items."""
    settings, table = network.settings, network.encoder.item_embedding.weight
    groups: list[dict[str, Any]] = []
    if settings.muon:
        named = network.encoder.convs.named_parameters()
        matrices = [x for name, x in named if _is_for_muon(name, x)]
        groups.append({'params': matrices, 'muon': True})
    taken = {weight for group in groups for weight in group['params']}
    parts = filter(None, (network.encoder, network.idle_embedding))
    weights = [x for part in parts for x in part.parameters() if x not in taken]
    groups.insert(0, {'params': weights})
    if network.head is not None:
        lr = HEAD_RATE * settings.lr
        groups.append(
            {'params': list(network.head.parameters()), 'lr': lr, 'weight_decay': 0}
        )
    options: dict[str, Any] = {
        'lr': settings.lr,
        'weight_decay': settings.weight_decay,
        'decoupled_weight_decay': settings.optimizer != 'adam',
        'fused': True,
    }
    if (words := network.words) is None or len(words.weight) == 0:
        return RowAdam(groups, **options)
    matrix = words.matrix(store.content[WORD], store.content[WORD_WEIGHT])
    return WordAdam(groups, table, words.weight, matrix, **options)


def _is_for_muon(name: str, weight: Tensor) -> bool:
    """Whether it is a hidden layer's matrix, and no rank table or edge projection."""
    return weight.dim() == 2 and name.endswith('weight') and 'lin_edge' not in name


def clip_gradients(weights: Iterable[Tensor], limit: float, by_value: bool) -> None:
    """Clips gradients by joint norm or by value. torch cannot clip sparse ones."""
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
    """The share of the peak learning rate to use after `step` steps."""
    if settings.schedule == 'constant':
        return 1.0
    done = (step + 1) / (num_steps + 1)
    if settings.max_time:
        # The first fifth of the time is free, so that a generous limit changes nothing.
        done = max(done, (elapsed / settings.max_time - 0.2) / 0.8)
    warmth = min(1.0, (step + 1) / WARM_UP_STEPS)
    return warmth * min(max(1 - done, 0.0) / FALLING_SHARE, 1.0)


def falling_rate(optimizer: Optimizer, num_steps: int, peak: float = 1.0) -> LambdaLR:
    """The schedule of a short stage: up to `peak` times the rate, and down to zero."""
    return LambdaLR(
        optimizer, lambda step: peak * min((step + 1) / 5, 1) * (1 - step / num_steps)
    )
