"""Times whole training steps on goodbooks with and without each low-level piece.

    python benchmarks/low_level.py --data FOLDER --preset timeline --threads 1

One `fit` replaces a different piece by its plain counterpart in each step, in random
order. A piece that makes a step under 3% faster is not worth its code. With several
threads, the piece is the borrowing of torch's threads.
"""

import argparse
import contextlib
import time
from collections.abc import Callable
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from lightning.pytorch import Callback
from real_data import add_data_option, hardware, load
from torch import Tensor

from torch_geometric_hsal import Recommender, _jit, leave_one_out
from torch_geometric_hsal.nn import continuation_head, hsal_conv, hsal_gnn
from torch_geometric_hsal.recommender import PRESETS

WARM_UP_ROUNDS = 3


def plain_mlp(
    features: Tensor, extra: Tensor, bias: Tensor, weight: Tensor, out_weight: Tensor
) -> Tensor:
    """The quickest plain form, which neither concatenates nor copies."""
    hidden = torch.addcmul(features @ weight[:-1], extra.unsqueeze(2), weight[-1])
    return hidden.add_(bias.unsqueeze(1)).relu_() @ out_weight[0]


def replacements(preset: str) -> dict[str, list[Any]]:
    """For each piece that the preset uses, the patches that take it out."""
    if torch.get_num_threads() > 1:
        return {'threads': [patch.object(_jit.threads, '_openmp_entry', lambda: None)]}
    found = {
        'dropout': [
            patch.object(module, 'dropout', torch.nn.functional.dropout)
            for module in (hsal_conv, hsal_gnn)
        ],
    }
    if PRESETS[preset].head:
        found['mlp'] = [patch.object(continuation_head, 'candidate_mlp', plain_mlp)]
    return found


class Finished(Exception):
    """Ends a `fit` with no validation."""


class Stopwatch(Callback):
    """Times steps, sampling included, and calls `prepare` untimed before each."""

    def __init__(self, num_steps: int, prepare: Callable[[int], None]) -> None:
        self.num_steps, self.prepare = num_steps, prepare
        self.seconds: list[float] = []
        self.started: float | None = None

    def on_train_batch_end(self, *_: Any) -> None:
        if self.started is not None:
            self.seconds.append(time.perf_counter() - self.started)
        if len(self.seconds) == self.num_steps:
            raise Finished
        self.prepare(len(self.seconds))
        self.started = time.perf_counter()


def time_steps(
    args: argparse.Namespace, num_steps: int, prepare: Callable[[int], None]
) -> list[float]:
    split = leave_one_out(load(args.data, 'goodbooks'))
    watch = Stopwatch(num_steps, prepare)
    model = Recommender(args.preset, max_epochs=100, progress=False)
    with contextlib.suppress(Finished):
        model.fit_split(
            split, callbacks=[watch], accelerator='cpu', check_val_every_n_epoch=100
        )
    return watch.seconds


def time_pieces(args: argparse.Namespace) -> dict[str, np.ndarray]:
    """For each piece, `[rounds, 2]` seconds of a step with it and without it."""
    names, variants = zip(('', []), *replacements(args.preset).items())
    rounds = np.tile(np.arange(len(names)), (WARM_UP_ROUNDS + args.rounds, 1))
    order = np.random.default_rng(0).permuted(rounds, axis=1)
    with contextlib.ExitStack() as patches:

        def prepare(step: int) -> None:
            patches.close()
            for replacement in variants[order.flat[step]]:
                patches.enter_context(replacement)

        seconds = np.reshape(time_steps(args, order.size, prepare), order.shape)
    seconds = np.take_along_axis(seconds, order.argsort(axis=1), axis=1)
    return {name: seconds[:, [0, k]] for k, name in enumerate(names) if name}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_data_option(parser)
    parser.add_argument('--preset', choices=PRESETS, default='timeline')
    parser.add_argument('--threads', type=int, default=1)
    parser.add_argument('--rounds', type=int, default=60, help='steps of each kind')
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    print(f'{hardware()}, {args.threads} threads, torch {torch.__version__}')
    print('| Piece | Step with it, ms | Without, ms | Ratio | Standard error |')
    print('| --- ' * 5 + '|')
    for name, seconds in time_pieces(args).items():
        fast, plain = 1e3 * seconds[WARM_UP_ROUNDS:].T
        logs = np.log(plain / fast)
        print(
            f'| {name} | {np.median(fast):.1f} | {np.median(plain):.1f} '
            f'| {np.exp(logs.mean()):.3f} | {logs.std() / len(logs) ** 0.5:.3f} |'
        )


if __name__ == '__main__':
    main()
