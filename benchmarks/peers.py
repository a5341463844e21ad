"""Races RecTools' SASRec and HSTU against ``Recommender``.

    python benchmarks/peers.py peers --data FOLDER   # about 25 minutes a log
    python benchmarks/peers.py hsal --data FOLDER    # three seeds
    python benchmarks/peers.py report                # the table and the plot

All models get the same leave-one-out split, threads and metric code, and no clock
runs during validation. Each peer tries each of its losses briefly, and then trains
afresh with the one that validated best. Ours trains just long enough to pass both.
Runs that the results file holds already are skipped: delete a row to repeat it.
"""

import argparse
import json
import time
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
from torch_geometric_hsal.recommender.training.stages import MAX_VALIDATION_TARGETS

THREADS = 2
SEEDS = (0, 1, 2)
NEGATIVES = {'softmax': 1, 'sampled_softmax': 32, 'gBCE': 32, 'BCE': 1}
#: What the peers' settings become on each log. Beauty's users have nine events each.
SETS = {'goodbooks': {}, 'amazon-beauty': {'session_max_len': 32, 'batch_size': 128}}
#: Ours is trained anew with each of these numbers of steps for its encoder.
STEPS = (10, 40, 160, 640)


def metrics(score: Callable, split: Split, stage: str) -> Row:
    return evaluate(score, split, stage=stage, baselines=False)['hsal']


def peak(row: Row) -> list[float]:
    """Returns the seconds and NDCG@10 of a run's best validation."""
    return max(row['curve'], key=lambda point: point[1])


def train_peer(
    split: Split, key: Row, budget: float, interval: float, patience: float
) -> Row:
    model, loss = key['model'], key['loss']
    settings = TRANSFORMERS[model] | SETS[key['data']]
    settings |= {'loss': loss, 'n_negatives': NEGATIVES[loss]}
    job = {'model': model, 'settings': settings, 'seed': 0, 'threads': THREADS}
    checkpoints = rectools_checkpoints(job | {'interval': interval}, split)
    score, training = train_to_best(checkpoints, split, budget, patience)
    speed = round(training.pop('targets') / training.pop('seconds'))
    more = {'budget': budget, 'targets_per_second': speed}
    return key | job | training | more | {'test': metrics(score, split, 'test')}


def select(rows: list[Row], **fields: Any) -> list[Row]:
    return [row for row in rows if fields.items() <= row.items()]


def peer_runs(
    split: Split, name: str, rows: list[Row], args: argparse.Namespace
) -> Iterator[Row]:
    for model in TRANSFORMERS:
        for loss in NEGATIVES:
            key = {'data': name, 'model': model, 'run': 'trial', 'loss': loss}
            if not select(rows, **key):
                budget = args.trial_seconds
                yield train_peer(split, key, budget, budget / 2, np.inf)
    for model in TRANSFORMERS:
        key = {'data': name, 'model': model, 'run': 'final'}
        if not select(rows, **key):
            trials = select(rows, **key | {'run': 'trial'})
            key['loss'] = max(trials, key=lambda row: peak(row)[1])['loss']
            yield train_peer(split, key, args.seconds, args.interval, args.patience)


def train_ours(folder: Path, name: str, seed: int, goal: float) -> list[list[float]]:
    """The seconds and NDCG@10 of ever longer trainings, until one reaches `goal`."""
    curve = []
    for steps in STEPS:
        split = load_split(folder, name)  # A graph keeps what a training has prepared.
        timed = split._replace(val=split.val._replace(targets=split.val.targets[:1]))
        model, start = hsal.Recommender(seed=seed, progress=False), time.perf_counter()
        model.fit_split(timed, max_steps=steps)
        seconds = time.perf_counter() - start
        ndcg = metrics(model.score, split, 'val')['all']['ndcg@10']
        curve.append([round(seconds, 2), round(ndcg, 5)])
        if ndcg >= goal:
            break
    return curve


def hsal_runs(
    split: Split, name: str, rows: list[Row], args: argparse.Namespace
) -> Iterator[Row]:
    peers = [select(rows, data=name, model=x, run='final') for x in TRANSFORMERS]
    if not all(peers):
        raise SystemExit(f'Run the peers on {name} first')
    goal = max(peak(row)[1] for (row,) in peers)
    hsal.Recommender(progress=False).fit_split(split, max_steps=1)  # Loads the kernels.
    for seed in SEEDS:
        key = {'data': name, 'model': 'hsal', 'run': 'final', 'seed': seed}
        if not select(rows, **key):
            yield key | {
                'threads': THREADS,
                'curve': train_ours(args.data, name, seed, goal),
                'version': f'{version(hsal.__name__)}, torch {torch.__version__}',
            }


def load_split(folder: Path, name: str) -> Split:
    """With no more validation targets than `Recommender` takes, so all get the same."""
    split = leave_one_out(load(folder, name, content=True))
    targets, generator = split.val.targets, torch.Generator().manual_seed(0)
    order = torch.randperm(len(targets), generator=generator)
    val = split.val._replace(targets=targets[order[:MAX_VALIDATION_TARGETS]])
    return split._replace(val=val)


def label(row: Row) -> str:
    return f'{row["model"]}, ' + row.get('loss', f'seed {row["seed"]}')


def print_table(rows: list[Row]) -> None:
    print('| Log | Model | Run | Best at | Validation | Test | Stopped by |')
    print('| --- ' * 7 + '|')
    for row in (row for row in rows if row['model'] in TRANSFORMERS):
        (seconds, ndcg), test = peak(row), row['test']['all']['ndcg@10']
        print(
            f'| {row["data"]} | {label(row)} | {row["run"]} | {seconds:.0f} s '
            f'| {ndcg:.4f} | {test:.4f} | {row["stopped_by"]} |'
        )


def print_race(finals: list[Row]) -> None:
    for rival in (row for row in finals if row['model'] in TRANSFORMERS):
        rival_seconds, goal = peak(rival)
        print(f'\n{rival["data"]}: {label(rival)}, {goal:.4f} in {rival_seconds:.0f} s')
        for row in select(finals, data=rival['data'], model='hsal'):
            seconds = next((s for s, ndcg in row['curve'] if ndcg >= goal), None)
            if seconds is None:
                print(f'{label(row)} never gets there')
            else:
                ratio = rival_seconds / seconds
                print(f'{label(row)} in {seconds:.1f} s: a ratio of {ratio:.0f}')


def plot(finals: list[Row], path: Path) -> None:
    figure, panels = plt.subplots(1, len(SETS), figsize=(9, 3.6), layout='constrained')
    caveat = ', different machines' * (len({x['hardware'] for x in finals}) > 1)
    for axes, data in zip(panels, SETS):
        for color, model in enumerate(['hsal', *TRANSFORMERS]):
            for k, row in enumerate(select(finals, data=data, model=model)):
                name = label(row) if model in TRANSFORMERS else 'hsal, one line a seed'
                name += ' (stopped by its budget)' * (row.get('stopped_by') == 'budget')
                axes.plot(*zip(*row['curve']), f'C{color}.-', label='' if k else name)
        axes.set(
            title=f'{data}, {THREADS} cores{caveat}',
            xlabel='Seconds of training',
            ylabel='Validation NDCG@10',
            xscale='log',
            ylim=(0, None),
        )
        axes.xaxis.set_major_formatter('{x:g}')
        axes.grid(alpha=0.3, which='both')
        axes.legend(fontsize='small')
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=150)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add('task', choices=['peers', 'hsal', 'report'])
    add_data_option(parser, required=False)
    add('--sets', nargs='+', choices=SETS, default=list(SETS))
    add('--max-runs', type=int, help='stop after this many new runs')
    add('--trial-seconds', type=float, default=30, help='budget for trying a loss')
    add('--seconds', type=float, default=420, help="budget for a peer's final run")
    add('--interval', type=float, default=15, help='seconds between its validations')
    add('--patience', type=float, default=120, help='seconds it may go with no gain')
    add('--results', type=Path, default=HERE / 'results' / 'peers.json')
    add('--plot', type=Path, default=HERE.parent / 'docs' / '_static' / 'peers.png')
    args = parser.parse_args()
    if args.task != 'report' and args.data is None:
        parser.error('name the folder of the data sets with --data or HSAL_DATA')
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
    runs = peer_runs if args.task == 'peers' else hsal_runs
    args.results.parent.mkdir(parents=True, exist_ok=True)
    all_runs = (
        row for x in args.sets for row in runs(load_split(args.data, x), x, rows, args)
    )
    for row in islice(all_runs, args.max_runs):
        rows.append(row | {'hardware': hardware()})
        lines = ',\n'.join(map(json.dumps, rows))
        args.results.write_text(f'[\n{lines}\n]\n')


if __name__ == '__main__':
    main()
