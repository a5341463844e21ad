"""Times recommending, appending, saving and loading on ML-1M.

Speed does not depend on the weights, so the model trains for a few seconds only.

Usage: python benchmarks/serving.py [--data FOLDER] [--preset NAME] [--clock cpu]
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from torch_geometric_hsal import Recommender, read_events, read_items

CLOCKS = {'wall': time.perf_counter, 'cpu': time.process_time}
HISTORY_LENGTH, APPEND_SIZE = 50, 100

parser = argparse.ArgumentParser(description=__doc__)
add = parser.add_argument
add('--data', default=os.getenv('HSAL_DATA'), help='holds ml-1m/ ($HSAL_DATA)')
add('--preset', default='timeline')
add('--max-time', type=float, default=2, help='seconds of training')
add('--repeats', type=int, default=20)
add('--clock', choices=CLOCKS, default='wall', help="'cpu' suits a busy machine")
args = parser.parse_args()
if args.data is None:
    parser.error('name the folder that holds ml-1m/ with --data or HSAL_DATA')


def timed(function: Callable[..., Any], *values: Any, **options: Any) -> float:
    start = CLOCKS[args.clock]()
    function(*values, **options)
    return CLOCKS[args.clock]() - start


def report(name: str, durations: list[float]) -> None:
    median, worst = statistics.median(durations), max(durations)
    print(f'{name:<38}{1000 * median:9.1f}{1000 * worst:9.1f}{median / one_user:11.1f}')


folder = Path(args.data, 'ml-1m')
events = read_events(next(folder.glob('ratings.*')))
later = len(events) - APPEND_SIZE * args.repeats
model = Recommender(args.preset, progress=False, max_time=args.max_time)
model.fit(events[:later], read_items(folder / 'movies.dat'))

users = np.random.default_rng(0).choice(model.ids.user.raw, args.repeats)
histories = [events['item'][:later][events['user'] == user] for user in users]
histories = [history.tolist()[-HISTORY_LENGTH:] for history in histories]
model.recommend(users[:1])  # Builds the index, and compiles or loads the kernels.
model.recommend(history=histories[0])

print(f'{len(events):,} events, {len(model.ids.user):,} users, {args.preset} preset')
print(f'{torch.get_num_threads()} threads, {args.clock} time in ms, lists of 10')
print(f'{"":<38}{"median":>9}{"worst":>9}{"x one user":>11}')
durations = [timed(model.recommend, [user]) for user in users]
one_user = statistics.median(durations)
report('one user', durations)
report(
    f'one history of up to {HISTORY_LENGTH} items',
    [timed(model.recommend, history=history) for history in histories],
)
report('all users', [timed(model.recommend) for _ in range(3)])

appending, catching_up = [], []
for start in range(later, len(events), APPEND_SIZE):
    appending.append(timed(model.append, events[start : start + APPEND_SIZE]))
    catching_up.append(timed(model.recommend, users[:1]))
report(f'append {APPEND_SIZE} events', appending)
report('the next recommend, which re-indexes', catching_up)

with tempfile.TemporaryDirectory() as scratch:
    path = Path(scratch, 'model.hsal')
    report('save', [timed(model.save, path) for _ in range(3)])
    report('load', [timed(Recommender.load, path) for _ in range(3)])
    print(f'The file has {path.stat().st_size / 1e6:.1f} MB')
