"""Compares one training on two threads with two separate trainings on one each.

    python benchmarks/threads.py --data FOLDER [--sets goodbooks ml-1m]

The two that run side by side are all that two cores can do, so they count as 100%.
"""

import argparse
import multiprocessing
import statistics
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import torch
from real_data import FILES, add_data_option, hardware, load

from torch_geometric_hsal import Recommender, leave_one_out
from torch_geometric_hsal.data import Split


@cache
def _split(folder: Path, name: str) -> Split:
    split = leave_one_out(load(folder, name, content=True))
    return split._replace(val=split.val._replace(targets=split.val.targets[:0]))


def speed(folder: Path, name: str, preset: str, steps: int, threads: int) -> float:
    """Targets a second."""
    torch.set_num_threads(threads)
    model = Recommender(preset, progress=False)
    model.fit_split(_split(folder, name), max_steps=steps)
    return model.training.targets_per_second


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_data_option(parser)
    parser.add_argument('--sets', nargs='+', choices=FILES, default=['goodbooks'])
    parser.add_argument('--preset', default='timeline')
    parser.add_argument('--steps', type=int, default=80)
    parser.add_argument('--turns', type=int, default=3)
    args = parser.parse_args()
    print(f'{hardware()}, {args.preset}, targets a second')
    print('| Log | Two runs together | One run on two threads | Share |')
    print('| --- ' * 4 + '|')
    context = multiprocessing.get_context('spawn')
    with ProcessPoolExecutor(1, context) as one, ProcessPoolExecutor(1, context) as two:
        for name in args.sets:
            job, turns = (speed, args.data, name, args.preset), []
            for steps in [5] + [args.steps] * args.turns:  # The first warms up.
                runs = [worker.submit(*job, steps, 1) for worker in (one, two)]
                apart = sum(run.result() for run in runs)
                joint = one.submit(*job, steps, 2).result()
                turns.append((apart, joint, joint / apart))
            apart, joint, share = map(statistics.median, zip(*turns[1:]))
            print(f'| {name} | {apart:,.0f} | {joint:,.0f} | {share:.0%} |', flush=True)


if __name__ == '__main__':
    main()
