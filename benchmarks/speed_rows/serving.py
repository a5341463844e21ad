"""The recommender's requests, lists, server and commands, and how their cost grows."""

import asyncio
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import psutil
from real_data import read_tables, running
from scipy.sparse import csr_matrix

from torch_geometric_hsal import (
    Recommender,
    SyntheticSeries,
    build_graph,
    evaluate,
    leave_one_out,
)

from . import Row, in_turns

HERE = Path(__file__).parents[2]
HSAL = [sys.executable, '-m', 'torch_geometric_hsal.cli']


def _fitted(events: Any, items: Any, steps: int = 150, **settings: Any) -> Recommender:
    """Speed depends little on the weights, so it trains for a few steps only."""
    model = Recommender(progress=False, **settings)
    return model.fit(events, items, max_steps=steps, limit_val_batches=0)


def _using(tree: Path | str, folder: str) -> dict[str, Any]:
    """The options of a process that runs a checkout on one thread."""
    variables = {'PYTHONPATH': str(Path(tree).resolve()), 'OMP_NUM_THREADS': '1'}
    return {'cwd': folder, 'env': os.environ | variables | {'HSAL_TOKEN': ''}}


_FIT = """
import pandas as pd
from torch_geometric_hsal import Recommender
model = Recommender(progress=False)
model.fit(*pd.read_pickle('tables'), max_steps=150, limit_val_batches=0).save('model')
"""
_ASK = """
import sys, time
from torch_geometric_hsal import Recommender
model = Recommender.load('model')
histories = model.events.groupby('user')['item'].agg(list).sample(2000, random_state=0)
for turn, kind in enumerate(sys.stdin):
    asked = histories.iloc[50 * turn :][:50].items()
    asked = [{'users': [a]} if 'user' in kind else {'history': b} for a, b in asked]
    start = time.process_time()
    for whom in asked:
        model.recommend(**whom, min_support=3)
    print(1e3 * (time.process_time() - start) / len(asked), flush=True)
"""


def requests(args: Namespace) -> Iterator[Row]:
    """On goodbooks, from a model file that the checkout `--against` has written."""
    if args.against is None:
        return
    with TemporaryDirectory() as folder, ExitStack() as stack:
        pd.to_pickle(read_tables(args.data, 'goodbooks'), f'{folder}/tables')
        sides = [_using(tree, folder) for tree in (HERE, args.against)]
        subprocess.check_call([sys.executable, '-c', _FIT], **sides[1])
        pipes = {'stdin': subprocess.PIPE, 'stdout': subprocess.PIPE, 'text': True}
        workers = [
            stack.enter_context(running([sys.executable, '-c', _ASK], **pipes, **x))
            for x in sides
        ]

        def ask(worker: psutil.Popen, kind: str) -> float:
            print(kind, file=worker.stdin, flush=True)
            return float(worker.stdout.readline())

        for kind in ('user', 'history'):
            turns = [[ask(worker, kind) for worker in workers] for _ in range(10)]
            ours, theirs = map(statistics.median, zip(*turns[1:]))
            yield Row(f'one request for a {kind}', ours, '`--against`', theirs)


def lists(args: Namespace) -> Iterator[Row]:
    """All users' lists of 10 on amazon-books, for each 1,000 users."""
    from implicit.cpu.als import AlternatingLeastSquares

    model = _fitted(*read_tables(args.data, 'amazon-books'))
    ids, events = model.ids, model.events
    pairs = (ids.user.to_index(events['user']), ids.item.to_index(events['item']))
    shape = (len(ids.user), len(ids.item))
    taken = csr_matrix((np.ones(len(events), np.float32), pairs), shape)
    width = model.network.settings.hidden_channels
    als = AlternatingLeastSquares(width, iterations=1, num_threads=1, random_state=0)
    als.fit(taken, show_progress=False)
    # Each turn has other users, and all turns have all of them.
    parts = np.array_split(np.random.default_rng(0).permutation(len(ids.user)), 8)
    mine, others = iter(parts), iter(parts)
    times = in_turns(
        lambda: model.recommend(ids.user.raw[next(mine)]),
        lambda: als.recommend(user := next(others), taken[user], N=10),
        turns=len(parts) - 1,
    )
    ours, theirs = 1e3 * np.array(times) / len(parts[0])
    job = f'lists for 1,000 users, {len(ids.item):,} items'
    yield Row(job, ours, "`implicit`'s ALS", theirs)


def server(args: Namespace) -> Iterator[Row]:
    """One worker's time for an answer on goodbooks, on loopback.

    Each client asks for a random user's list as soon as it has the last one.
    """
    model, rng = _fitted(*read_tables(args.data, 'goodbooks')), np.random.default_rng(0)
    users = model.ids.user.raw.to_numpy()
    with TemporaryDirectory() as folder, open(log := Path(folder, 'log'), 'w') as file:
        model.save(f'{folder}/model')
        command = [*HSAL, 'serve', 'model', '--port', '0']
        with running(command, stderr=file, **_using(HERE, folder)) as worker:
            while not (address := re.search(r'127\.0\.0\.1:(\d+)', log.read_text())):
                if worker.poll() is not None:
                    raise SystemExit(log.read_text())
                time.sleep(0.2)
            for clients, each in [(32, 16), (4, 32), (1, 64)]:
                turns = []
                for _ in range(5):
                    start = sum(worker.cpu_times()[:2])
                    asked = rng.choice(users, (clients, each))
                    asyncio.run(_load(int(address[1]), asked))
                    spent = sum(worker.cpu_times()[:2]) - start
                    (direct,) = in_turns(
                        lambda: [model.recommend([x]) for x in rng.choice(users, 25)],
                        turns=1,
                    )
                    turns.append((1e3 * spent / asked.size, direct / 25))
                ours, theirs = map(statistics.median, zip(*turns))
                job = f"the server's answer, {clients} client{'s' * (clients > 1)}"
                yield Row(job, ours, '`recommend` in a loop', theirs)


async def _load(port: int, asked: np.ndarray) -> None:
    """A client for each row. An HTTP library would be slower than the server."""

    async def client(users: np.ndarray) -> None:
        reader, writer = await asyncio.open_connection('127.0.0.1', port)
        for user in users:
            line = f'GET /recommend?user={user} HTTP/1.1\r\nHost: localhost\r\n\r\n'
            writer.write(line.encode())
            head = await reader.readuntil(b'\r\n\r\n')
            body = await reader.readexactly(int(re.search(rb'length: (\d+)', head)[1]))
            assert head.startswith(b'HTTP/1.1 200') and b'"rank":10,' in body, body
        writer.close()

    await asyncio.gather(*map(client, asked))


def commands(args: Namespace) -> Iterator[Row]:
    """From start to end, on a model of 2,000 events. The better of two runs counts."""
    if args.against is None:
        return
    made = SyntheticSeries(100, 200, 2000)
    user, item = made.events.iloc[0][['user', 'item']]

    def run(tree: Path | str, line: str) -> float:
        shutil.copy(f'{folder}/model', f'{folder}/m')
        start = sum(os.times()[2:4])
        options = {'check': True, 'capture_output': True, **_using(tree, folder)}
        subprocess.run([*HSAL, *line.split()], **options)
        return 1e3 * (sum(os.times()[2:4]) - start)

    with TemporaryDirectory() as folder:
        made.events[-100:].to_csv(f'{folder}/new.csv', index=False)
        tables = (made.events[:-100], made.items)
        pd.to_pickle([x.astype({'item': str}) for x in tables], f'{folder}/tables')
        subprocess.check_call(
            [sys.executable, '-c', _FIT], **_using(args.against, folder)
        )
        for line in (
            f'recommend m --user {user} --min-support 3',
            f'similar m --item {item} --min-support 3',
            'update m new.csv',
            f'forget m --user {user}',
        ):
            turns = [[run(x, line) for x in (HERE, args.against)] for _ in range(2)]
            ours, theirs = map(min, zip(*turns))
            yield Row(f'`hsal {line.split()[0]}`', ours, '`--against`', theirs)


def growth(_: Namespace) -> Iterator[Row]:
    """Jobs that could grow faster than their size, beside ten jobs of a tenth of it."""
    rng = np.random.default_rng(0)

    def baselines(size: int) -> Any:
        item = rng.integers(1, 2000, (size, 8))
        item[:, 2] = 0
        events = {'user': np.arange(size).repeat(8), 'item': item.ravel()}
        return partial(evaluate, {}, leave_one_out(build_graph(events)[0]))

    def similar(size: int) -> Any:
        events = {
            'user': rng.integers(100, size=1000),
            'item': rng.integers(size, size=1000),
        }
        items = {
            'item': range(size),
            'series': ['Show'] * size,
            'position': range(size),
        }
        return _fitted(events, items, steps=1).similar

    for job, make, size in [
        ("`evaluate`'s baselines, {:,} users of one item", baselines, 50_000),
        ('`similar` for a series of {:,}', similar, 20_000),
    ]:
        ours, tenth = in_turns(make(size), make(size // 10), turns=1)
        yield Row(job.format(size), ours, 'ten times a tenth', 10 * tenth)


def appends(_: Namespace) -> Iterator[Row]:
    """A hundred later events, and the next request, which builds the index anew."""
    made, rng = SyntheticSeries(60_000, 38_000, 3_000_000), np.random.default_rng(0)
    clock = count(made.events['time'].max() + 1)

    def append(model: Recommender) -> None:
        user, item = (rng.choice(x.raw, 100) for x in (model.ids.user, model.ids.item))
        model.append({'user': user, 'item': item, 'time': [next(clock)] * 100})
        model.recommend(user[:1])

    logs = (made.events, made.events[made.events['user'] % 100 == 0])
    times = in_turns(
        *(partial(append, _fitted(x, made.items, 1)) for x in logs), turns=5
    )
    job = '`append` and a request, 3,000,000 events'
    yield Row(job, times[0], 'a hundredth of them', times[1])


JOBS = (requests, lists, server, commands, growth, appends)
