"""Tests the default recommender on the public data sets, beside the baselines.

    python benchmarks/accuracy.py --data FOLDER [--sets NAME...] [--seeds N...]

Each run has a process of its own and leaves a row in the results file. Runs that the
file holds already are skipped: delete their rows to repeat them.
"""

import argparse
import json
import statistics
from dataclasses import asdict
from itertools import groupby, product
from pathlib import Path
from typing import Any

import torch
from real_data import (
    FILES,
    add_data_option,
    hardware,
    in_own_process,
    load,
    peak_gigabytes,
)

from torch_geometric_hsal import Recommender, evaluate, leave_one_out, time_split

Row = dict[str, Any]

SPLITS = {'leave_one_out': leave_one_out, 'time_split': time_split}


def run(folder: Path, key: Row) -> Row:
    split = SPLITS[key['split']](load(folder, key['set']))
    rec = Recommender(seed=key['seed'], progress=False).fit_split(split)
    results = evaluate(rec.score, split, ks=[10])
    return key | {
        'settings': asdict(rec.network.settings),
        'hardware': f'{hardware()}, {torch.get_num_threads()} threads',
        'training': asdict(rec.training),
        'peak_gb': peak_gigabytes(),
        'test': results.pop('hsal'),
        'baselines': {name: slices['all'] for name, slices in results.items()},
    }


def spread(values: list[float | None], digits: int = 4) -> str:
    if None in values:
        return ''
    text = f'{statistics.mean(values):,.{digits}f}'
    return text + (f' ± {statistics.stdev(values):.{digits}f}' if values[1:] else '')


def print_table(rows: list[Row]) -> None:
    print('| Set | Split | Seeds | NDCG@10 | HR@10 | Rare continuations ', end='')
    print('| popularity | markov | rules | Seconds | Targets/s | Peak GB |')
    print('| --- ' * 12 + '|')

    def task(row: Row) -> tuple[str, str]:
        return row['set'], row['split']

    for (name, split), group in groupby(sorted(rows, key=task), task):
        runs = list(group)
        rare = [row['test']['rare_continuation'] for row in runs]
        cells = [
            name,
            split,
            str(len(runs)),
            spread([row['test']['all']['ndcg@10'] for row in runs]),
            spread([row['test']['all']['hr@10'] for row in runs]),
            f'{spread([one["ndcg@10"] for one in rare], 3)} (n = {rare[0]["count"]})',
            *(f'{one["ndcg@10"]:.4f}' for one in runs[0]['baselines'].values()),
            spread([row['training']['seconds'] for row in runs], 0),
            spread([row['training']['targets_per_second'] for row in runs], 0),
            f'{max(row["peak_gb"] for row in runs):.1f}',
        ]
        print(f'| {" | ".join(cells)} |')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_data_option(parser)
    add = parser.add_argument
    add(
        '--sets',
        nargs='*',
        choices=FILES,
        default=list(FILES),
        help='none: only report',
    )
    add('--splits', nargs='+', choices=SPLITS, default=['leave_one_out'])
    add('--seeds', nargs='+', type=int, default=[0, 1, 2])
    add(
        '--results', type=Path, default=Path(__file__).parent / 'results/accuracy.jsonl'
    )
    args = parser.parse_args()

    def rows() -> list[Row]:
        return [*map(json.loads, args.results.read_text().splitlines())]

    args.results.touch()
    for seed, name, split in product(args.seeds, args.sets, args.splits):
        key = {'set': name, 'split': split, 'seed': seed}
        if not any(key.items() <= row.items() for row in rows()):
            row = in_own_process(run, args.data, key)
            with args.results.open('a') as file:
                print(json.dumps(row), file=file)
    print_table(rows())


if __name__ == '__main__':
    main()
