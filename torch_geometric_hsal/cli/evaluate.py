"""`hsal evaluate`"""

from argparse import Namespace
from dataclasses import asdict
from typing import Any

import pandas as pd
from torch_geometric.data import HeteroData

from ..data import Split, build_graph, leave_one_out, time_split
from ..evaluation import Rival, evaluate
from ..evaluation.protocol import without_repeats
from ..io import read_recommendations
from .file_options import COMPARE, input_options
from .inputs import read_file, read_inputs
from .output import as_columns, as_json, emit, say, show_time
from .settings import new_model
from .ties import shuffle_ties, warn_of_ordered_ties

TRAINING = ('seconds', 'epochs', 'targets_per_second')


def run(args: Namespace) -> None:
    if args.compare and args.split_at is None:
        raise ValueError(
            '--compare needs --split-at: the date when its lists were made'
        )
    model = new_model(args)
    settings = model.settings
    inputs = read_inputs(args.events, args.items, input_options(args))
    events = inputs.events
    if args.ties == 'shuffle':
        events = shuffle_ties(events, settings.seed)
    else:
        warn_of_ordered_ties(events)
    data, ids = build_graph(
        events,
        inputs.items,
        max_sequels=settings.max_sequels,
        content=True,
        feedback=True,
        predict=settings.predict,
    )
    split = _split(data, inputs.events, args.split_at)
    test = without_repeats(split.test) if settings.exclude_seen else split.test
    if len(test.targets) == 0:
        raise ValueError(f'there is nothing to test on: {_why_none(split, args)}')
    rival = None
    if args.compare:
        headings = {
            f'log_{role}': inputs.columns.get(role) for role in ('user', 'item')
        }
        lists = read_file(
            read_recommendations, args.compare, COMPARE, vars(args), **headings
        )
        if 'user' not in lists:
            say(f'{args.compare.name} has no users: it counts as one list for everyone')
        rival = Rival(lists, split, ids, exclude_seen=settings.exclude_seen)

    model.fit_split(split)
    if not model.is_main_process:
        return
    say('testing')
    scores = {'hsal_served': model.served_score, 'hsal': model.score}
    report: dict[str, Any] = {
        'results': None,
        'training': {name: getattr(model.training, name) for name in TRAINING},
    }
    if args.negatives:
        del scores['hsal_served']  # A list is served from the whole catalogue.
        report['sampled_negatives'] = args.negatives
    if rival:
        report['comparison'] = asdict(rival.compare(scores, seed=settings.seed))
        report['results'] = report['comparison'].pop('results')
    else:
        report['results'] = evaluate(
            scores,
            split,
            exclude_seen=settings.exclude_seen,
            num_negatives=args.negatives,
            seed=settings.seed,
        )
    emit(as_json(report) if args.json else _as_text(report, args.split_at))


def _split(data: HeteroData, events: pd.DataFrame, at: int | float | None) -> Split:
    if at is None:
        return leave_one_out(data)
    if isinstance(at, float):
        return time_split(data, test_ratio=1 - at)
    if 'time' not in events:
        raise ValueError('the log has no times; give --split-at a share such as 90%')
    first, last = events['time'].min(), events['time'].max()
    if not first < at <= last:
        raise ValueError(
            f'--split-at {show_time(at)} lies outside the log, which runs from '
            f'{show_time(first)} to {show_time(last)}'
        )
    return time_split(data, at=at)


def _why_none(split: Split, args: Namespace) -> str:
    if len(split.test.targets):
        return (
            'all held-out events are repeats; count them with --set exclude_seen=false'
        )
    if args.split_at is None:
        return 'no user has three events'
    return 'no user has events on both sides of --split-at'


def _as_text(report: dict[str, Any], split_at: int | float | None) -> str:
    results, comparison = report['results'], report.get('comparison')
    k = comparison['k'] if comparison else 10
    counts = {name: row['count'] for name, row in results['hsal'].items()}
    slices = [name for name in counts if name != 'all' and counts[name]]
    rows = [
        ['', f'HR@{k}', f'MRR@{k}', f'NDCG@{k}', *slices],
        ['(users)', '', '', *(f'{counts[name]:,}' for name in ['all', *slices])],
    ]
    for model, by_slice in results.items():
        values = [by_slice['all'][f'{name}@{k}'] for name in ('hr', 'mrr', 'ndcg')]
        values += [by_slice[name][f'ndcg@{k}'] for name in slices]
        rows.append([model, *(f'{value:.4f}' for value in values)])

    target = 'last event' if split_at is None else 'first event after the split'
    against = 'the whole catalogue'
    if 'sampled_negatives' in report:
        against = f'{report["sampled_negatives"]:,} SAMPLED negatives'
    training = report['training']
    lines = [
        f"Each user's {target}, ranked against {against}. Slices show NDCG@{k}.",
        *as_columns(rows),
        f'Trained for {training["epochs"]:.1f} epochs in {training["seconds"]:.0f} s, '
        f'at {training["targets_per_second"]:,.0f} targets a second.',
    ]
    if comparison:
        lines += ['', *_differences(comparison), '', comparison['verdict']]
    return '\n'.join(lines) + '\n'


def _differences(comparison: dict[str, Any]) -> list[str]:
    k = comparison['k']
    rows = [['', 'coverage', f'NDCG@{k} less current', '95% interval']]
    for model, coverage in comparison['coverage'].items():
        cells = ['', '']
        if model in comparison['differences']:
            gain = comparison['differences'][model][f'ndcg@{k}']
            cells = [f'{gain["mean"]:+.4f}', '{low:+.4f} to {high:+.4f}'.format(**gain)]
        rows.append([model, f'{coverage:.1%}', *cells])
    return as_columns(rows)
