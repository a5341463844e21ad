"""Times requests, appends and the lists of all users, in CPU time on one thread.

    python benchmarks/serving.py --data FOLDER [--jobs machine requests appends lists]

`lists` needs the package `implicit`. Speed depends little on the weights, so each model
trains for a few steps only.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from real_data import add_data_option, hardware, read_tables
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from torch_geometric_hsal import Recommender, SyntheticSeries

HISTORY_LENGTH, APPEND_SIZE, NUM_APPENDS = 50, 100, 20


def timed(call: Callable[..., Any], *values: Any, **options: Any) -> float:
    """The milliseconds of one call."""
    start = time.process_time()
    call(*values, **options)
    return 1e3 * (time.process_time() - start)


def report(name: str, durations: Iterable[float]) -> None:
    figures = (f(list(durations)) for f in (statistics.median, statistics.mean, max))
    print(f'{name:<48}' + ''.join(f'{x:10.2f}' for x in figures), flush=True)


def fitted(events: pd.DataFrame, items: pd.DataFrame, steps: int = 20) -> Recommender:
    """A model whose kernels and index are ready."""
    model = Recommender(progress=False)
    model.fit(events, items, max_steps=steps, limit_val_batches=0)
    model.recommend(model.ids.user.raw[:100])
    model.recommend(history=model.ids.item.raw[:HISTORY_LENGTH])
    return model


def machine(_: Path) -> None:
    """The limits: a product of large matrices, and a pass over 512 MB."""
    square, long = np.ones((2048, 2048), np.float32), torch.ones(2**27)
    product = min(timed(np.matmul, square, square) for _ in range(3))
    reading = min(timed(long.sum) for _ in range(3))
    flops, size = 2 * len(square) ** 3, long.nbytes
    print(f'{flops / product / 1e6:.0f} GFLOPS, {size / reading / 1e6:.0f} GB/s read')


def requests(folder: Path) -> None:
    """Single calls on ML-1M."""
    events, items = read_tables(folder, 'ml-1m')
    model = fitted(events, items)
    users = np.random.default_rng(0).choice(model.ids.user.raw, 200)
    histories = events.groupby('user')['item'].agg(list)[users]
    report('one user', [timed(model.recommend, [user]) for user in users])
    report(
        f'one history of up to {HISTORY_LENGTH} items',
        [timed(model.recommend, history=x[-HISTORY_LENGTH:]) for x in histories],
    )
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, 'model.hsal')
        report('save', [timed(model.save, path) for _ in range(3)])
        report('load', [timed(Recommender.load, path) for _ in range(3)])


def appends(_: Path) -> None:
    """Ten million events of 38,000 items, and the events of a hundredth of the users.

    Both then get later events, of which a tenth are those of new users.
    """
    made = SyntheticSeries(200_000, 38_000, 10_000_000)
    few = made.events[made.events['user'] % 100 == 0]
    logs = [few, made.events]
    runs = [_appending(fitted(x, made.items, steps=1), x) for x in logs]
    turns = [*zip(*runs)]  # In turns, as a shared machine's speed drifts.
    for events, own in zip(logs, zip(*turns)):
        print(f'{len(events):,} events')
        for name, durations in pd.DataFrame(own).items():
            report(f'  {name}', durations.dropna())


def _appending(model: Recommender, events: pd.DataFrame) -> Iterator[dict[str, float]]:
    """Times some requests, and then each append with the request that follows it."""
    rng, users, times = np.random.default_rng(0), model.ids.user.raw, events['time']
    for user, at in zip(users, times.quantile(np.linspace(0.5, 0.99, 50))):
        yield {'a user at an earlier time': timed(model.recommend, [user], at=at)}
    for user in users[:50]:
        yield {
            'a user': timed(model.recommend, [user]),
            'an unknown user': timed(model.recommend, [-1], on_unknown='ignore'),
        }
    size, taken = APPEND_SIZE * NUM_APPENDS, events['item'].to_numpy()
    is_new = rng.random(size) < 0.1
    later = pd.DataFrame(
        {
            'user': np.where(is_new, -2 - np.arange(size), rng.choice(users, size)),
            'item': rng.choice(taken[-size:], size),
            'time': times.max() + 1 + np.arange(size),
        }
    )
    for start in range(0, size, APPEND_SIZE):
        new = later[start : start + APPEND_SIZE]
        appending = timed(model.append, new)
        asking = timed(model.recommend, new['user'][-1:].tolist())
        yield {
            f'append {APPEND_SIZE} later events': appending,
            'the next request': asking,
            'both': appending + asking,
        }


def lists(folder: Path) -> None:
    """All users' lists, in turns with `implicit`'s ALS at the same width."""
    made = SyntheticSeries(4_000, 500_000, 200_000)
    for tables in (read_tables(folder, 'amazon-books'), (made.events, made.items)):
        model = fitted(*tables)
        print(f'{len(model.ids.user):,} users, {len(model.ids.item):,} items')
        calls = {'Recommender': model.recommend, 'ALS': _als(model)}
        turns = [[timed(call) for call in calls.values()] for _ in range(3)]
        for name, durations in zip(calls, zip(*turns)):
            report(
                f'  {name}, 1,000 users',
                1e3 * np.array(durations) / len(model.ids.user),
            )


def _als(model: Recommender) -> Callable[[], Any]:
    """Makes the lists of all users of a model's log, without what they have taken."""
    from implicit.cpu.als import AlternatingLeastSquares

    ids, events = model.ids, model.events
    pairs = (ids.user.to_index(events['user']), ids.item.to_index(events['item']))
    shape = (len(ids.user), len(ids.item))
    taken = csr_matrix((np.ones(len(events), np.float32), pairs), shape)
    width = model.network.settings.hidden_channels
    als = AlternatingLeastSquares(width, iterations=1, num_threads=1, random_state=0)
    als.fit(taken, show_progress=False)
    return partial(als.recommend, np.arange(len(ids.user)), taken, N=10)


JOBS = {job.__name__: job for job in (machine, requests, appends, lists)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_data_option(parser)
    parser.add_argument('--jobs', nargs='+', choices=JOBS, default=list(JOBS))
    args = parser.parse_args()
    torch.set_num_threads(1)
    threadpool_limits(1)
    print(f'{hardware()}; lists of 10')
    print(f'{"ms":<48}{"median":>10}{"mean":>10}{"worst":>10}')
    for job in args.jobs:
        JOBS[job](args.data)


if __name__ == '__main__':
    main()
