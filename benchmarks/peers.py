"""Races RecTools' SASRec and HSTU against ``Recommender`` on goodbooks.

    python benchmarks/peers.py peers --data FOLDER   # about 25 minutes
    python benchmarks/peers.py hsal --data FOLDER    # three seeds
    python benchmarks/peers.py report                # the table and the plot

All models get the same leave-one-out split, threads and metric code, and no clock
runs during validation. Each peer tries each of its losses briefly, and then trains
afresh with the one that validated best. Ours is stopped after its first 80 steps.
Runs that the results file holds already are skipped: delete a row to repeat it.
"""

import argparse
import json
from collections.abc import Callable, Iterator
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import torch
from real_data import add_data_option, hardware, load
from rivals import HERE, TRANSFORMERS, Row, rectools_checkpoints, train_to_best

import torch_geometric_hsal as hsal
from torch_geometric_hsal.data import Split, leave_one_out
from torch_geometric_hsal.evaluation import evaluate

THREADS = 2
SEEDS = (0, 1, 2)
NEGATIVES = {'softmax': 1, 'sampled_softmax': 32, 'gBCE': 32, 'BCE': 1}


def metrics(score: Callable, split: Split, stage: str) -> Row:
    return evaluate(score, split, stage=stage, baselines=False)['hsal']


def peak(row: Row) -> list[float]:
    """Returns the seconds and NDCG@10 of a run's best validation."""
    return max(row['curve'], key=lambda point: point[1])


def train_peer(
    split: Split, model: str, loss: str, budget: float, interval: float, patience: float
) -> Row:
    settings = TRANSFORMERS[model] | {'loss': loss, 'n_negatives': NEGATIVES[loss]}
    job = {'model': model, 'settings': settings, 'seed': 0, 'threads': THREADS}
    checkpoints = rectools_checkpoints(job | {'interval': interval}, split)
    score, training = train_to_best(checkpoints, split, budget, patience)
    speed = round(training.pop('targets') / training.pop('seconds'))
    more = {'budget': budget, 'targets_per_second': speed}
    return job | training | more | {'test': metrics(score, split, 'test')}


def select(rows: list[Row], **fields: Any) -> list[Row]:
    return [row for row in rows if fields.items() <= row.items()]


def peer_runs(split: Split, rows: list[Row], args: argparse.Namespace) -> Iterator[Row]:
    for model in TRANSFORMERS:
        for loss in NEGATIVES:
            key = {'model': model, 'run': 'trial', 'loss': loss}
            if not select(rows, **key):
                budget = args.trial_seconds
                yield key | train_peer(split, model, loss, budget, budget / 2, np.inf)
    for model in TRANSFORMERS:
        if not select(rows, model=model, run='final'):
            trials = select(rows, model=model, run='trial')
            loss = max(trials, key=lambda row: peak(row)[1])['loss']
            yield {'model': model, 'run': 'final', 'loss': loss} | train_peer(
                split, model, loss, args.seconds, args.interval, args.patience
            )


def hsal_runs(split: Split, rows: list[Row], args: argparse.Namespace) -> Iterator[Row]:
    # By then it is past the peers; the study has where it ends.
    trainer = {'max_steps': 80, 'val_check_interval': 10}
    for seed in SEEDS:
        key = {'model': 'hsal', 'run': 'final', 'seed': seed}
        if not select(rows, **key):
            rec = hsal.Recommender(seed=seed).fit_split(split, **trainer)
            yield key | {
                'trainer': trainer,
                'threads': THREADS,
                'stopped_by': 'budget',
                'targets_per_second': round(rec.training.targets_per_second),
                'curve': [[round(s, 2), round(n, 5)] for s, n in rec.training.curve],
                'version': f'{version(hsal.__name__)}, torch {torch.__version__}',
                'test': metrics(rec.score, split, 'test'),
            }


def label(row: Row) -> str:
    return f'{row["model"]}, ' + row.get('loss', f'seed {row["seed"]}')


def print_table(rows: list[Row]) -> None:
    print('| Model | Run | Best at | Validation | Test | Targets/s | Stopped by |')
    print('| --- ' * 7 + '|')
    for row in rows:
        seconds, ndcg = peak(row)
        print(
            f'| {label(row)} | {row["run"]} | {seconds:.0f} s | {ndcg:.4f} '
            f'| {row["test"]["all"]["ndcg@10"]:.4f} '
            f'| {row.get("targets_per_second", "")} | {row.get("stopped_by", "")} |'
        )


def print_race(finals: list[Row]) -> None:
    peers = [row for row in finals if row['model'] in TRANSFORMERS]
    if not peers:
        return
    rival = max(peers, key=lambda row: peak(row)[1])
    rival_seconds, goal = peak(rival)
    print(f'\n{label(rival)} reaches {goal:.4f} in {rival_seconds:.0f} s')
    for row in select(finals, model='hsal'):
        seconds = next((s for s, ndcg in row['curve'] if ndcg >= goal), None)
        if seconds is None:
            print(f'{label(row)} never does')
        else:
            ratio = rival_seconds / seconds
            print(f'{label(row)} does in {seconds:.1f} s: a ratio of {ratio:.1f}')


def plot(finals: list[Row], path: Path) -> None:
    figure, axes = plt.subplots(figsize=(7, 4), layout='constrained')
    for color, model in enumerate(['hsal', *TRANSFORMERS]):
        for index, row in enumerate(select(finals, model=model)):
            name = label(row) if model in TRANSFORMERS else 'hsal, one line a seed'
            if row.get('stopped_by') == 'budget':
                name += ' (stopped by its budget)'
            axes.plot(*zip(*row['curve']), f'C{color}.-', label='' if index else name)
    caveat = ' (of different machines)' * (len({x['hardware'] for x in finals}) > 1)
    axes.set(
        title=f'goodbooks, leave-one-out, {THREADS} cores{caveat}',
        xlabel='Seconds of training',
        ylabel='Validation NDCG@10',
        xscale='log',
        ylim=(0, None),
    )
    axes.xaxis.set_major_formatter('{x:g}')
    axes.grid(alpha=0.3, which='both')
    axes.legend()
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=150)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add('task', choices=['peers', 'hsal', 'report'])
    add_data_option(parser, required=False)
    add('--max-runs', type=int, help='stop after this many new runs')
    add('--trial-seconds', type=float, default=30, help='budget for trying a loss')
    add('--seconds', type=float, default=420, help="budget for a peer's final run")
    add('--interval', type=float, default=15, help='seconds between its validations')
    add('--patience', type=float, default=120, help='seconds it may go with no gain')
    add('--results', type=Path, default=HERE / 'results' / 'peers.json')
    add('--plot', type=Path, default=HERE.parent / 'docs' / '_static' / 'peers.png')
    args = parser.parse_args()
    if args.task != 'report' and args.data is None:
        parser.error('name the folder that holds goodbooks/ with --data or HSAL_DATA')
    return args


def main() -> None:
    args = parse_arguments()
    rows = json.loads(args.results.read_text()) if args.results.exists() else []
    if args.task == 'report':
        print_table(rows)
        print_race(select(rows, run='final'))
        plot(select(rows, run='final'), args.plot)
        return

    torch.set_num_threads(THREADS)
    data = load(args.data, 'goodbooks')
    runs = peer_runs if args.task == 'peers' else hsal_runs
    args.results.parent.mkdir(parents=True, exist_ok=True)
    for row in islice(runs(leave_one_out(data), rows, args), args.max_runs):
        rows.append(row | {'hardware': hardware()})
        lines = ',\n'.join(map(json.dumps, rows))
        args.results.write_text(f'[\n{lines}\n]\n')


if __name__ == '__main__':
    main()
