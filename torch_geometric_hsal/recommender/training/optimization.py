import math
from collections.abc import Iterable
from typing import Any

import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.utils import get_total_norm
from torch.optim import Adam, Optimizer
from torch.optim.adam import adam

from ...data import EventStore
from ...data.content import WORD, WORD_WEIGHT
from ..network import Network
from ..settings import Settings
from ..word_embedding import Bags

WARM_UP_STEPS = 20
#: The head has few weights, which every target trains, so it can go faster.
HEAD_RATE = 3
#: A step of the words moves all items, so larger catalogues take one less often.
ITEMS_PER_STEP = 50_000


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


class WordAdam(RowAdam):
    """Also trains the words' vectors, which the item table holds in its sums.

    Their gradient follows from the table's, and their step is added to it. So no pass
    through the network reads a word.

    Args:
        groups: The groups of parameters, with `table` and `words` among them.
        table: The items' embeddings.
        words: The words' vectors.
        matrix: How much of each word each item has.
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
        self.by_item = Bags.of(matrix, table)
        self.by_word = Bags.of(matrix.T.tocsr(), table)
        self.period = math.ceil(len(table) / ITEMS_PER_STEP)

    def step(self, closure: Any = None) -> Any:
        with torch.enable_grad():
            loss = None if closure is None else closure()
        table, words = self.table, self.words
        is_due = self.period == 1 or self.state[table].get('step', 0) % self.period == 0
        if table.grad is None or not is_due:
            super().step()
            return loss
        with torch.no_grad():
            words.grad, before = (
                self.by_word.times(table.grad.to_dense()),
                words.clone(),
            )
            super().step()
            table += self.by_item.times(words - before)
        words.grad = None
        return loss


def make_optimizer(network: Network, store: EventStore) -> Optimizer:
    """The optimizer that the network's settings describe, for the store's items."""
    settings = network.settings
    parts = filter(None, (network.encoder, network.idle_embedding, network.words))
    weights = [weight for part in parts for weight in part.parameters()]
    groups: list[dict[str, Any]] = [{'params': weights}]
    if network.head is not None:
        lr = HEAD_RATE * settings.lr
        groups.append(
            {'params': list(network.head.parameters()), 'lr': lr, 'weight_decay': 0}
        )
    options: dict[str, Any] = {
        'lr': settings.lr,
        'weight_decay': settings.weight_decay,
        'decoupled_weight_decay': settings.optimizer == 'adamw',
        'fused': True,
    }
    if (words := network.words) is None or len(words.weight) == 0:
        return RowAdam(groups, **options)
    matrix = words.matrix(store.content[WORD], store.content[WORD_WEIGHT])
    table = network.encoder.item_embedding.weight
    return WordAdam(groups, table, words.weight, matrix, **options)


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
