"""Refuses settings that cannot fit in memory, before anything is allocated.

Every figure is a lower bound, so that nothing is refused which could have worked.
"""

from contextlib import suppress
from functools import cache

import psutil
import torch

from ..evaluation.protocol import blocks
from .settings import Settings

#: The Python objects of one layer.
_LAYER_BYTES = 30_000
#: The indices and the built-in features of one candidate.
_CANDIDATE_BYTES = 3 * 8 + 50 * 4


def count_weights(settings: Settings, num_rows: int) -> int:
    """The fewest weights that a network with `num_rows` embeddings has."""
    width, cap = settings.hidden_channels, settings.max_items_per_user
    matrices = 16 if settings.residual else 8
    layer = matrices * width**2 + 4 * (cap if cap > 0 else 50) * width
    head = settings.head * settings.head_channels * width
    return num_rows * width + settings.num_layers * layer + head


def check_training(
    settings: Settings,
    num_rows: int,
    num_items: int,
    num_targets: int,
    num_latest: int,
    num_val: int,
) -> None:
    """Raises `ValueError` if the network, or a step of its training, is too large."""
    # Adam has two moments a weight, which a GPU would keep in its own memory.
    copies = 3 if num_targets and not torch.cuda.is_available() else 1
    names = ('hidden_channels', 'num_layers', 'max_items_per_user', 'head_channels')
    weights = 4 * copies * count_weights(settings, num_rows)
    _check(settings, names, weights + _LAYER_BYTES * settings.num_layers)
    if num_targets:
        validated = next(blocks(torch.arange(num_val), num_items), ())
        batch = min(settings.batch_size or 1, num_targets)
        # The head keeps the candidates of all its targets, in half precision.
        check_candidates(settings, max(batch, len(validated), num_latest // 2))


def check_candidates(settings: Settings, num_targets: int) -> None:
    """Raises `ValueError` if the candidates of this many targets are too large."""
    if settings.head:
        size = num_targets * settings.num_candidates * _CANDIDATE_BYTES
        _check(settings, ('num_candidates',), size)


def _check(settings: Settings, names: tuple[str, ...], needed: int) -> None:
    if needed > _memory():
        values = ', '.join(f'{name}={getattr(settings, name)}' for name in names)
        raise ValueError(
            f'With {values}, the model needs at least {needed / 1e9:,.0f} GB of '
            f'memory, and this machine has {_memory() / 1e9:,.0f} GB: train it with '
            f'smaller settings'
        )


@cache
def _memory() -> int:
    """The bytes of the main memory and the swap space together."""
    total = psutil.virtual_memory().total
    # It raises on Windows where the performance counters are switched off.
    with suppress(RuntimeError, OSError):
        total += psutil.swap_memory().total
    return total
