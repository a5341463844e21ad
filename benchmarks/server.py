"""Loads a real `hsal serve` on loopback, and replaces its model twice meanwhile.

Each client asks for a random user's list as soon as it has the last one. They all run
in this process, which needs a core beside those of the workers.

Usage: python benchmarks/server.py [--model FILE] [--seconds 60] [--workers 1]
"""

import argparse
import asyncio
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import psutil
import torch
from real_data import add_data_option, hardware

from torch_geometric_hsal import Recommender, read_events, read_items

NUM_PARTS = 12


def direct_rate(model: Recommender, seconds: float) -> float:
    """Lists a second from `recommend` itself, on one thread and as the server asks."""
    torch.set_num_threads(1)
    users = model.ids.user.raw.tolist()
    model.recommend(users[:1], min_support=3)
    start, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds:
        model.recommend([random.choice(users)], min_support=3)
        count += 1
    return count / elapsed


@contextmanager
def serving(path: Path, log: Path, workers: int) -> Iterator[tuple[int, int]]:
    """The process id and the port of a server that is ready."""
    command = [sys.executable, '-m', 'torch_geometric_hsal.cli', 'serve', path]
    command += ['--port', '0', '--workers', str(workers)]
    environment = os.environ | {'HSAL_TOKEN': ''}
    with (
        log.open('w') as file,
        subprocess.Popen(command, stderr=file, env=environment) as server,
    ):
        try:
            while (text := log.read_text()).count('startup complete') < workers or not (
                address := re.search(r'127\.0\.0\.1:(\d+)', text)
            ):
                if server.poll() is not None:
                    raise SystemExit(text)
                time.sleep(0.2)
            yield server.pid, int(address[1])
        finally:
            server.terminate()


async def ask(port: int, users: list, end: float, answers: list) -> None:
    """One client. An HTTP library would cost about as much as the server does.

    A connection that breaks raises, and so ends the run.
    """
    reader, writer = await asyncio.open_connection('127.0.0.1', port)
    while (start := time.perf_counter()) < end:
        query = urlencode({'user': random.choice(users)})
        writer.write(
            f'GET /recommend?{query} HTTP/1.1\r\nHost: localhost\r\n\r\n'.encode()
        )
        head = await reader.readuntil(b'\r\n\r\n')
        body = await reader.readexactly(int(re.search(rb'length: (\d+)', head)[1]))
        is_good = head.startswith(b'HTTP/1.1 200') and b'"rank":1,' in body
        answers.append((time.perf_counter() - start, is_good))
    writer.close()


def replace(path: Path) -> None:
    Path(shutil.copy(path, path.with_suffix('.new'))).replace(path)


async def watch(pid: int, path: Path, seconds: float) -> list[int]:
    """Replaces the file after each third, and returns the megabytes after each part."""
    server, megabytes = psutil.Process(pid), []
    for part in range(1, NUM_PARTS + 1):
        await asyncio.sleep(seconds / NUM_PARTS)
        processes = [server, *server.children()]
        megabytes.append(sum(x.memory_info().rss for x in processes) // 10**6)
        if part in (NUM_PARTS // 3, 2 * NUM_PARTS // 3):
            await asyncio.to_thread(replace, path)
    return megabytes


async def load(pid: int, port: int, path: Path, users: list) -> tuple[list, list[int]]:
    answers, end = [], time.perf_counter() + args.seconds
    clients = [ask(port, users, end, answers) for _ in range(args.clients)]
    megabytes, *_ = await asyncio.gather(watch(pid, path, args.seconds), *clients)
    return answers, megabytes


parser = argparse.ArgumentParser(description=__doc__)
add = parser.add_argument
add('--model', type=Path, help='by default, one that trains briefly on goodbooks')
add('--seconds', type=float, default=60)
add('--clients', type=int, default=32)
add('--workers', type=int, default=1)
add_data_option(parser, required=False)
args = parser.parse_args()
if args.model:
    model = Recommender.load(args.model)
elif args.data:
    events = read_events(args.data / 'goodbooks/ratings.csv')
    model = Recommender(progress=False, max_time=20)
    model.fit(events, read_items(args.data / 'goodbooks/books.csv'))
else:
    parser.error('give --model or --data')

before = direct_rate(model, args.seconds / 6)
with tempfile.TemporaryDirectory() as folder:
    path, log = Path(folder, 'model.hsal'), Path(folder, 'log')
    model.save(path)
    with serving(path, log, args.workers) as (pid, port):
        start = time.perf_counter()
        users = model.ids.user.raw.tolist()
        answers, megabytes = asyncio.run(load(pid, port, path, users))
        rate = len(answers) / (time.perf_counter() - start)
    changes = log.read_text().count('Changed over')
direct = (before + direct_rate(model, args.seconds / 6)) / 2

seconds, is_good = np.array(answers).T
median, slow, worst = 1000 * np.quantile(seconds, [0.5, 0.99, 1])
print(f'{hardware()}; {args.clients} clients, {args.workers} worker(s)')
print(
    f'{len(answers):,} requests, {(is_good == 0).sum()} failed, {changes} changeovers'
)
print(f'{rate:.0f} a second: {rate / direct:.0%} of the {direct:.0f} of recommend')
print(f'median {median:.0f} ms, 99th percentile {slow:.0f} ms, worst {worst:.0f} ms')
print(f'megabytes every {args.seconds / NUM_PARTS:.3g} s:', *megabytes)
