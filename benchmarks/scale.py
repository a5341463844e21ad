"""Builds and trains on synthetic logs of rising size, and on one with extreme nodes.

    python benchmarks/scale.py [--logs NAME...] [--steps N]

Each log is made in one process, and measured in another, from tables to training steps.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from lightning.pytorch.callbacks import LambdaCallback
from real_data import hardware, in_own_process, peak_gigabytes

from torch_geometric_hsal import Recommender, SyntheticSeries, build_graph
from torch_geometric_hsal.data.from_graph import store_of

#: Users, items and events.
LOGS = {
    '0.1M': (2_000, 5_000, 100_000),
    '1M': (20_000, 50_000, 1_000_000),
    '10M': (200_000, 500_000, 10_000_000),
    'long': (20_000, 50_000, 1_000_000),
    'extreme': (20_000, 50_000, 1_000_000),
}
BATCH_SIZE, WARM_UP_STEPS = 1024, 5


def write_log(name: str, folder: Path) -> None:
    made = SyntheticSeries(*LOGS[name])
    events = made.events
    if name in ('long', 'extreme'):
        # Two million events more. `extreme` gives half to ten users and half to one
        # item. `long`, its control, spreads them over 1,000 users and 1,000 items.
        users, items = (10, 1) if name == 'extreme' else (1000, 1000)
        rng, size = np.random.default_rng(0), len(events)
        heavy = events.assign(user=rng.integers(users, size=size))
        times = rng.permutation(events['time'])
        hit = events.assign(item=rng.integers(items, size=size), time=times)
        events = pd.concat([events, heavy, hit], ignore_index=True)
    pd.to_pickle((events, made.items.drop(columns='title')), folder / 'log')


def build(folder: Path) -> tuple[int, float, float]:
    """The events, and the seconds and gigabytes that their graph and index take."""
    events, items = pd.read_pickle(folder / 'log')
    store_of(build_graph(events[:100], items[:100])[0])  # Loads the kernels.
    memory, start = peak_gigabytes(), time.perf_counter()
    store_of(build_graph(events, items)[0])
    return len(events), time.perf_counter() - start, peak_gigabytes() - memory


def train(folder: Path, steps: int) -> tuple[float, float]:
    """Targets a second, and the peak memory of a `fit` with one validation."""
    clock: list[float] = []
    stopwatch = LambdaCallback(
        on_train_batch_end=lambda *_: clock.append(time.perf_counter())
    )
    Recommender(progress=False, batch_size=BATCH_SIZE).fit(
        *pd.read_pickle(folder / 'log'),
        accelerator='cpu',
        max_steps=WARM_UP_STEPS + steps,
        callbacks=[stopwatch],
    )
    seconds = clock[-1] - clock[WARM_UP_STEPS - 1]
    return steps * BATCH_SIZE / seconds, peak_gigabytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument('--logs', nargs='+', choices=LOGS, default=list(LOGS))
    parser.add_argument('--steps', type=int, default=50)
    args = parser.parse_args()
    print(f'{hardware()}, {torch.get_num_threads()} threads')
    print('| Log | Events | Build s | Build GB | Targets/s | Ratio | Peak GB of fit |')
    print('| --- ' * 7 + '|')
    speeds = []
    for name in args.logs:
        with tempfile.TemporaryDirectory() as folder:
            in_own_process(write_log, name, Path(folder))
            count, seconds, memory = in_own_process(build, Path(folder))
            speed, peak = in_own_process(train, Path(folder), args.steps)
        speeds.append(speed)
        print(
            f'| {name} | {count:,} | {seconds:.2f} | {memory:.2f} | {speed:,.0f} '
            f'| {speed / speeds[0]:.2f} | {peak:.1f} |',
            flush=True,
        )


if __name__ == '__main__':
    main()
