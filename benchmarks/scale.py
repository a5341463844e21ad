"""Measures time and memory on synthetic logs of rising size.

    python benchmarks/scale.py sizes [--logs NAME...] [--steps N]
    python benchmarks/scale.py commands [--events N] [--folder FOLDER]

sizes     builds the graph and trains for a few steps, also on a log with extreme nodes.
          Each log is made in one process, and measured in another.
commands  runs `hsal fit` and `hsal serve` on a large Parquet log, in one process and in
          two, with one thread each. Memory is the sum over a job's processes, with
          mapped pages counted once (Linux's PSS). The folder needs about 150 bytes an
          event on a local disk.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from lightning.pytorch.callbacks import LambdaCallback
from real_data import hardware, in_own_process, peak_gigabytes, running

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
HSAL = ['-m', 'torch_geometric_hsal.cli']
TORCHRUN = ['-m', 'torch.distributed.run', '--standalone', '--nproc-per-node', '2']
SETTINGS = [f'batch_size={BATCH_SIZE}', 'max_epochs=99', 'patience=99']
#: Left to the log, the large one would get a deeper network than the small one.
ALIKE = ('--items', 'untitled.parquet', '--set=deepen=false')
DEFAULT = ('--items', 'items.parquet')
MAPPED = ('--memory-map', '.')
SMALL, PIECE = 100_000, 5_000_000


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


def sizes(args: argparse.Namespace) -> None:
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


def write_parquet_log(folder: Path, size: int) -> None:
    """Users have 50 events each. A larger catalogue would only add embeddings.

    Making up a log takes more memory than training on it, so a large one repeats a
    piece for other users. Its rows are then not in the order of time.
    """
    num_users = min(size, PIECE) // 50
    made = SyntheticSeries(num_users, min(size // 20, 250_000), 50 * num_users)
    made.items.to_parquet(folder / 'items.parquet')
    made.items.drop(columns='title').to_parquet(folder / 'untitled.parquet')
    events = made.events[['user', 'item', 'time']]
    schema = pa.Schema.from_pandas(events, preserve_index=False)
    with pq.ParquetWriter(folder / 'events.parquet', schema) as file:
        for first in range(0, size // 50, num_users):
            piece = events.assign(user=events['user'] + first)
            piece = piece[piece['user'] < size // 50]
            file.write_table(pa.Table.from_pandas(piece, schema))


@contextmanager
def python_job(arguments: list[Any], folder: Path) -> Iterator[psutil.Popen]:
    variables = os.environ | {'OMP_NUM_THREADS': '1', 'CUDA_VISIBLE_DEVICES': ''}
    with (folder / 'output').open('w') as output:
        streams = {'stdout': output, 'stderr': subprocess.STDOUT}
        command = [sys.executable, *arguments]
        with running(command, cwd=folder, env=variables, **streams) as job:
            yield job


def gigabytes(job: psutil.Process) -> float:
    size = 0
    for process in [job, *job.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            size += process.memory_full_info().pss
    return size / 1e9


def fit(folder: Path, seconds: float, launcher: list[str], *options: str) -> str:
    """Trains, and returns the cells of the table's row."""
    command = [*launcher, *HSAL, 'fit', 'events.parquet', '--out', 'model']
    command += ['--max-time', str(seconds), '--no-progress']
    command += [*options, *(f'--set={x}' for x in SETTINGS)]
    start, peak = time.perf_counter(), 0.0
    with python_job(command, folder) as job:
        while job.poll() is None:
            peak = max(peak, gigabytes(job))
            time.sleep(0.25)
    if job.returncode:
        raise SystemExit((folder / 'output').read_text())
    with ZipFile(folder / 'model') as model:
        training = json.loads(model.read('hsal.json'))['training']
    speed, rest = training['targets_per_second'], time.perf_counter() - start
    steps = speed * training['curve'][-1][0] / BATCH_SIZE
    rest -= training['seconds']
    return f'{peak:.2f} | {steps:.0f} | {speed:,.0f} | {rest:.0f}'


def serve(folder: Path, workers: int, *options: str) -> float:
    """The server's gigabytes, once its workers have answered their first requests."""
    command = [*HSAL, 'serve', 'model', '--port', 0, '--workers', workers, *options]
    with python_job(command, folder) as job:
        while (log := (folder / 'output').read_text()).count(
            'startup complete'
        ) < workers:
            if job.poll() is not None:
                raise SystemExit(log)
            time.sleep(0.25)
        return gigabytes(job)


def commands(args: argparse.Namespace) -> None:
    print(hardware())
    print('| Events | Run | Peak GB | Steps | Targets/s | Other s |')
    print('| --- ' * 6 + '|')
    with tempfile.TemporaryDirectory(dir=args.folder) as name:
        folder = Path(name)
        in_own_process(write_parquet_log, folder, SMALL)
        fit(folder, 1, [], *DEFAULT)  # Compiles the kernels.
        cells = fit(folder, args.seconds, [], *ALIKE)
        print(f'| {SMALL:,} | one process | {cells} |', flush=True)
        in_own_process(write_parquet_log, folder, args.events)
        for how, launcher, options in [
            ('mapped, deeper and with titles', [], DEFAULT + MAPPED),
            ('one process', [], ALIKE),
            ('mapped', [], ALIKE + MAPPED),
            ('mapped, two processes', TORCHRUN, ALIKE + MAPPED),
        ]:
            cells = fit(folder, args.seconds, launcher, *options)
            print(f'| {args.events:,} | {how} | {cells} |', flush=True)
        for workers, options in [(1, ()), (1, MAPPED), (2, MAPPED)]:
            size, how = serve(folder, workers, *options), ', mapped' * bool(options)
            print(f'Serving with {workers} worker(s){how}: {size:.2f} GB', flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    jobs = parser.add_subparsers(required=True)
    job = jobs.add_parser('sizes')
    job.set_defaults(run=sizes)
    job.add_argument('--logs', nargs='+', choices=LOGS, default=list(LOGS))
    job.add_argument('--steps', type=int, default=50)
    job = jobs.add_parser('commands')
    job.set_defaults(run=commands)
    job.add_argument('--events', type=int, default=50_000_000)
    job.add_argument('--seconds', type=float, default=80, help='of training')
    job.add_argument('--folder', type=Path, help='for the files')
    args = parser.parse_args()
    args.run(args)


if __name__ == '__main__':
    main()
