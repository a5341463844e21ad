"""Loads the public data sets from their original files, and measures a process."""

import argparse
import multiprocessing
import os
import resource
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import psutil
import torch
from torch_geometric.data import HeteroData

from torch_geometric_hsal import Recommender, build_graph, read_events, read_items
from torch_geometric_hsal.cli.evaluate import shuffle_ties

#: Patterns of the events and items files, under a folder named as the set.
FILES = {
    'goodbooks': ('ratings.csv', 'books.csv'),
    'ml-1m': ('ratings.*', 'movies.dat'),
    'ml-100k': ('u.data', 'u.item'),
    **dict.fromkeys(
        ['amazon-beauty', 'amazon-books', 'steam'], ('events.csv*', 'items.csv*')
    ),
    'video-games': ('events.csv*',),
}
#: The share of the events that a model learns, and where each later period lies.
LEARNT, PERIODS = 0.8, {'val': (0.8, 0.9), 'test': (0.9, 1.0)}


def add_data_option(parser: argparse.ArgumentParser, required: bool = True) -> None:
    folder = os.getenv('HSAL_DATA')
    text = 'holds a folder for each data set ($HSAL_DATA)'
    parser.add_argument(
        '--data', type=Path, default=folder, required=required and not folder, help=text
    )


def read_tables(folder: Path, name: str) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The events, with their ratings if they have any, and the items if there are."""
    events, *items = (
        next((folder / name).glob(pattern), folder / name / pattern)
        for pattern in FILES[name]
    )
    return read_events(events, include=['rating']), next(map(read_items, items), None)


def load(
    folder: Path, name: str, content: bool = False, shuffled: bool = False
) -> HeteroData:
    """The graph, and with `content` also its items' words and its events' ratings."""
    events, items = read_tables(folder, name)
    if shuffled:
        events = shuffle_ties(events, seed=0)
    return build_graph(events, items, content=content, feedback=content)[0]


def add_period_options(parser: argparse.ArgumentParser) -> None:
    add_data_option(parser)
    parser.add_argument('--set', choices=FILES, default='goodbooks')
    parser.add_argument('--period', choices=PERIODS, default='test')
    parser.add_argument('--model', type=Path, metavar='FILE')


def model_before_period(args: argparse.Namespace) -> tuple[Recommender, pd.DataFrame]:
    """A model that has all events before the period, and the period's own events."""
    events, items = read_tables(args.data, args.set)
    if 'time' in events:
        events = events.sort_values('time', kind='stable', ignore_index=True)
    shares = (LEARNT, *PERIODS[args.period])
    learnt, start, stop = (int(x * len(events)) for x in shares)
    if args.model and args.model.exists():
        model = Recommender.load(args.model)
        if len(model.events) != learnt:
            raise SystemExit(f'The model must be of the first {learnt:,} events')
    else:
        model = Recommender().fit(events[:learnt], items)
        if args.model:
            model.save(args.model)
    return model.append(events[learnt:start]), events[start:stop]


def hardware() -> str:
    # A card's machine may have an older torch, which does not name the CPU.
    name = getattr(torch.cpu, 'get_capabilities', dict)().get('cpu_name', 'a CPU')
    capability = torch.backends.cpu.get_cpu_capability()
    return f'{os.cpu_count()} cores of {name} with {capability}'


def in_own_process(function: Callable[..., Any], *args: Any) -> Any:
    """Calls the function where no earlier run has used any memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context('spawn')) as pool:
        return pool.submit(function, *args).result()


@contextmanager
def running(command: list[Any], **options: Any) -> Iterator[psutil.Popen]:
    """Starts a command, and ends it if it outlasts the block."""
    with psutil.Popen([*map(str, command)], **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.terminate()


def peak_gigabytes() -> float:
    """The most memory that this process has held (on Linux)."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
