"""Times training steps on goodbooks.

    python benchmarks/training.py JOB --data FOLDER [--threads N]

steps    splits each preset's step into sampling, forward, backward and update.
paths    trains the paper's network in four ways, each adding one optimization. Each has
         a process of its own, and the same weights and batches.
kernels  replaces a different fast operator by its plain counterpart in each step of one
         `fit`, in random order. One that saves under 3% of a step is not worth its
         code. With several threads, it tests running kernels on torch's own threads.
"""

import argparse
import contextlib
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from lightning.pytorch import Callback
from real_data import add_data_option, hardware, in_own_process, load, peak_gigabytes
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch_geometric.data import HeteroData

from torch_geometric_hsal import (
    HSALGNN,
    NextItemLoader,
    Recommender,
    SequelSampler,
    _threads,
    leave_one_out,
)
from torch_geometric_hsal.data.from_graph import store_of
from torch_geometric_hsal.nn import continuation_head, hsal_conv, hsal_gnn
from torch_geometric_hsal.recommender import PRESETS
from torch_geometric_hsal.recommender.fitting import prepare_split
from torch_geometric_hsal.recommender.scorer import Scorer
from torch_geometric_hsal.recommender.training.optimization import make_optimizer
from torch_geometric_hsal.recommender.training.stages import with_small_head

PLAIN, TRIMMED, FUSED, SHARED = PATHS = (
    'plain PyG operations, all nodes',
    '+ trimmed layers',
    '+ fused kernels',
    '+ one projection of each embedding',
)
WARM_UP_ROUNDS = 3


def timed_step(
    batches: Iterator[HeteroData],
    loss_of: Callable[[HeteroData], Tensor],
    optimizer: torch.optim.Optimizer,
) -> tuple[np.ndarray, int]:
    """The seconds of sampling, forward, backward and update, and the step's targets."""
    clock = [time.perf_counter()]
    batch = next(batches)
    clock.append(time.perf_counter())
    loss = loss_of(batch)
    clock.append(time.perf_counter())
    loss.backward()
    clock.append(time.perf_counter())
    optimizer.step()
    optimizer.zero_grad()
    clock.append(time.perf_counter())
    return np.diff(clock), len(batch['user'].y)


def steps(args: argparse.Namespace) -> None:
    print('| Preset | Sampling, µs a target | Forward | Backward | Update |')
    print('| --- ' * 5 + '|')
    split = leave_one_out(load(args.data, 'goodbooks', content=True))
    data = split.train.data
    for preset in PRESETS:
        model = Recommender(preset, progress=False)
        model.fit_split(split, max_steps=2, limit_val_batches=0)
        network = model.network
        network = (with_small_head(network) if network.head else network).train()
        optimizer = make_optimizer(network, store_of(data))
        targets = prepare_split(split, network.settings).train.targets
        batches = iter(Scorer(network, data).loader(targets))
        next(batches)  # Shuffles the epoch.
        timings = [timed_step(batches, network, optimizer) for _ in range(100)]
        seconds, count = map(sum, zip(*timings))
        cells = ' | '.join(f'{part:.0f}' for part in 1e6 * seconds / count)
        print(f'| {preset} | {cells} |')


def encode(model: HSALGNN, batch: HeteroData, path: str) -> Tensor:
    if path == SHARED:
        return model.encode(batch)
    graph = (model.embed(batch), batch.edge_index_dict, batch.ordinal_dict)
    if path == PLAIN:
        return model(*graph)[batch['user'].target_mask]
    return model(*graph, batch.num_sampled_nodes_dict, batch.num_sampled_edges_dict)


def measure_path(folder: Path, path: str, threads: int) -> tuple[float, float]:
    """Targets a second over at least 20 steps and 10 seconds, and the peak memory."""
    torch.set_num_threads(threads)
    paper = PRESETS['paper']
    data, targets = leave_one_out(load(folder, 'goodbooks')).train
    torch.manual_seed(0)
    sizes = (data['user'].num_nodes, data['item'].num_nodes)
    model = HSALGNN(*sizes, fused=path in (FUSED, SHARED))
    optimizer = torch.optim.Adam(
        model.parameters(), paper.lr, weight_decay=paper.weight_decay, fused=True
    )
    sampler = SequelSampler(data, num_hops=None if path == PLAIN else paper.num_layers)
    batches = iter(
        NextItemLoader(data, sampler, targets, paper.batch_size, shuffle=True)
    )

    def loss_of(batch: HeteroData) -> Tensor:
        return cross_entropy(model.score(encode(model, batch, path)), batch['user'].y)

    def step() -> float:
        return float(timed_step(batches, loss_of, optimizer)[0].sum())

    step(), step()  # Compiles the kernels, and touches the memory.
    seconds = [step() for _ in range(20)]
    while sum(seconds) < 10:
        seconds.append(step())
    return len(seconds) * paper.batch_size / sum(seconds), peak_gigabytes()


def paths(args: argparse.Namespace) -> None:
    print('| Path | Targets a second | Ratio | Peak GB |')
    print('| --- ' * 4 + '|')
    speeds = []
    for path in PATHS:
        speed, peak = in_own_process(measure_path, args.data, path, args.threads)
        speeds.append(speed)
        print(f'| {path} | {speed:,.0f} | {speed / speeds[0]:.1f} | {peak:.1f} |')


def plain_mlp(
    features: Tensor, extra: Tensor, bias: Tensor, weight: Tensor, out_weight: Tensor
) -> Tensor:
    """The quickest plain form, which neither concatenates nor copies."""
    hidden = torch.addcmul(features @ weight[:-1], extra.unsqueeze(2), weight[-1])
    return hidden.add_(bias.unsqueeze(1)).relu_() @ out_weight[0]


def replacements(preset: str) -> dict[str, list[Any]]:
    """For each operator that the preset uses, the patches that take it out."""
    if torch.get_num_threads() > 1:
        return {'threads': [patch.object(_threads, '_openmp_entry', lambda: None)]}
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


def time_operators(args: argparse.Namespace) -> dict[str, np.ndarray]:
    """For each operator, `[rounds, 2]` seconds of a step with it and without it."""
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


def kernels(args: argparse.Namespace) -> None:
    print('| Operator | Step with it, ms | Without, ms | Ratio | Standard error |')
    print('| --- ' * 5 + '|')
    for name, seconds in time_operators(args).items():
        fast, plain = 1e3 * seconds[WARM_UP_ROUNDS:].T
        logs = np.log(plain / fast)
        print(
            f'| {name} | {np.median(fast):.1f} | {np.median(plain):.1f} '
            f'| {np.exp(logs.mean()):.3f} | {logs.std() / len(logs) ** 0.5:.3f} |'
        )


JOBS = {job.__name__: job for job in (steps, paths, kernels)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add_data_option(parser)
    add = parser.add_argument
    add('job', choices=JOBS)
    add('--threads', type=int, default=1)
    add('--preset', choices=PRESETS, default='timeline', help='for kernels')
    add('--rounds', type=int, default=30, help='for kernels: steps of each kind')
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    print(f'{hardware()}, {args.threads} threads, torch {torch.__version__}')
    JOBS[args.job](args)


if __name__ == '__main__':
    main()
