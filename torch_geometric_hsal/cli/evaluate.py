"""`hsal evaluate`"""

from __future__ import annotations

from argparse import Namespace
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from .._options import MIN_SUPPORT
from .file_options import COMPARE, input_options
from .fit import new_model
from .flags import (
    UsageError,
    add_command,
    add_file_options,
    add_inputs,
    add_option,
    add_rare_group,
    add_training,
    count,
    existing_file,
    html_file,
    split_point,
    whole_number,
)
from .inspect import warn_of_ordered_ties
from .output import as_columns, as_json, check_destination, emit, say, show_time

if TYPE_CHECKING:
    import pandas as pd
    from torch_geometric.data import HeteroData

    from ..data import IdMaps, Split
    from ..evaluation import Rival, Score
    from ..evaluation.intervals import Interval
    from ..evaluation.protocol import Ranking
    from .input_files import Inputs


TRAINING = ('seconds', 'epochs', 'targets_per_second')
VARIETY = ('coverage', 'commonest')


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands,
        'evaluate EVENTS [--items FILE]',
        'train on part of the log and test on the rest, beside simple baselines',
        'evaluate loans.csv --items books.csv',
        'evaluate loans.csv --items books.csv --split-at 90%',
        'evaluate loans.csv --split-at 2024-06-01 --compare current.csv',
        'evaluate loans.csv --split-at 2024-06-01 --horizon 30 --report report.html',
        'evaluate ratings.dat --preset paper --max-time 1200 --negatives 100 --json',
    )
    add_inputs(parser)
    add, rare = parser.add_argument, add_rare_group(parser)
    add(
        '--split-at',
        type=split_point,
        metavar='DATE',
        help='test on what follows this date, or a share of the events such as 90%% '
        "(default: on each user's last event)",
    )
    add(
        '--horizon',
        type=count,
        metavar='DAYS',
        help='also ask whether anything on a list was taken within so many days of '
        '--split-at',
    )
    add(
        '--compare',
        type=existing_file,
        metavar='FILE',
        help="also score another system's lists, made at the date of --split-at",
    )
    add(
        '--report',
        type=html_file,
        metavar='FILE.html',
        help='also write the findings as one web page, in plain words',
    )
    add('--json', action='store_true', help='print JSON')
    add_training(parser, parser, rare)
    rare.add_argument(
        '--negatives',
        type=count,
        metavar='N',
        help='rank against N sampled items, not the whole catalogue',
    )
    rare.add_argument(
        '--ties',
        choices=['keep', 'shuffle'],
        default='keep',
        help="the order of events of equal time: the file's (default), or a random one",
    )
    rare.add_argument(
        '--report-users',
        type=whole_number,
        default=0,
        metavar='N',
        help='show the real histories of N users in the report, without ids; '
        'a history can give a person away',
    )
    add_option(rare, 'novelty')
    add_option(rare, 'min_support')
    add_file_options(parser)
    COMPARE.add_to(parser)


def run(args: Namespace) -> None:
    _check(args)

    from ..data import build_graph
    from ..evaluation import Horizon, evaluate
    from ..evaluation.comparison import list_length
    from ..evaluation.protocol import named_models, without_repeats
    from .input_files import read_inputs
    from .report.page import Trial, write_report
    from .served_scores import served_scores

    model = new_model(args)
    settings = model.settings
    seed, exclude_seen = settings.seed, settings.exclude_seen
    inputs = read_inputs(args.events, args.items, input_options(args))
    events = inputs.events
    if args.horizon and 'time' not in events:
        raise ValueError('--horizon counts days, but the log has no dates')
    if args.ties == 'shuffle':
        events = shuffle_ties(events, seed)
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
    test = without_repeats(split.test) if exclude_seen else split.test
    if len(test.targets) == 0:
        why = 'no user has three events'
        if len(split.test.targets):
            why = 'all targets are repeats; count them with --set exclude_seen=false'
        raise ValueError(f'there is nothing to test on: {why}')
    rival, horizon = _rival(args, inputs, split, ids, exclude_seen), None
    if args.horizon:
        at = args.split_at if isinstance(args.split_at, int) else None
        horizon = Horizon(
            data, split, args.horizon, at=at, rival=rival, exclude_seen=exclude_seen
        )

    model.fit_split(split)
    if not model.is_main_process:
        return
    say('testing')
    scores: dict[str, Score] = {'hsal': model.score}
    options = {'novelty': args.novelty, 'min_support': args.min_support}
    served = served_scores(model, inputs, ids, **options)
    if not args.negatives:
        scores = {'hsal_served': served, **scores}
    models = named_models(scores, split, exclude_seen)  # Tunes the baselines, once.
    rankings: dict[str, Ranking] = {}
    if rival:
        found = rival.compare(models, seed=seed, baselines=False, rankings=rankings)
        test, comparison = rival.test, asdict(found)
        results = comparison.pop('results')
    else:
        results = evaluate(
            models,
            split,
            exclude_seen=exclude_seen,
            num_negatives=args.negatives,
            baselines=False,
            seed=seed,
            rankings=rankings,
        )
    training = {name: getattr(model.training, name) for name in TRAINING}
    summary: dict[str, Any] = {'results': results, 'training': training}
    if args.negatives:
        summary['sampled_negatives'] = args.negatives
    if args.novelty:
        summary['novelty'] = args.novelty
    if args.min_support != MIN_SUPPORT:
        summary['min_support'] = args.min_support
    if rival:
        summary['comparison'] = comparison
    if horizon:
        summary['horizon'] = asdict(horizon.evaluate(models, baselines=False))
    emit(as_json(summary) if args.json else _as_text(summary, args.split_at))
    if args.report:
        k = list_length(None, rival)
        trial = Trial(served, rankings, test, horizon, k, exclude_seen, seed)
        write_report(args, summary, trial, inputs, ids.item)
        say(f'wrote {args.report}')


def _check(args: Namespace) -> None:
    if args.compare and args.split_at is None:
        raise UsageError(
            '--compare needs --split-at: the date when its lists were made'
        )
    if args.horizon and args.split_at is None:
        raise UsageError('--horizon needs --split-at: the date when its days begin')
    if args.report_users and not args.report:
        raise UsageError('--report-users needs --report')
    for name in ('compare', 'horizon', 'report', 'novelty'):
        if args.negatives and getattr(args, name):
            raise UsageError(
                f'--{name} is about lists from the whole catalogue: leave out '
                f'--negatives'
            )
    if args.report:
        check_destination(args.report, [args.events, args.items, args.compare])


def _rival(
    args: Namespace, inputs: Inputs, split: Split, ids: IdMaps, exclude_seen: bool
) -> Rival | None:
    from ..evaluation import Rival
    from ..io import read_recommendations
    from .input_files import read_file

    if not args.compare:
        return None
    headings = {f'log_{role}': inputs.columns.get(role) for role in ('user', 'item')}
    lists = read_file(
        read_recommendations, args.compare, COMPARE, vars(args), **headings
    )
    if 'user' not in lists:
        say(f'{args.compare.name} has no users: it counts as one list for everyone')
    return Rival(lists, split, ids, exclude_seen=exclude_seen)


def _split(data: HeteroData, events: pd.DataFrame, at: int | float | None) -> Split:
    from ..data import leave_one_out, time_split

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


def shuffle_ties(events: pd.DataFrame, seed: int) -> pd.DataFrame:
    """The events, with those of equal time in a random order."""
    if 'time' not in events:
        raise ValueError('--ties shuffle needs a log with times')
    shuffled = events.sample(frac=1, random_state=seed % 2**32)
    return shuffled.sort_values('time', kind='stable', ignore_index=True)


def _as_text(summary: dict[str, Any], split_at: int | float | None) -> str:
    """The tables, from the object that `--json` prints."""
    results, comparison = summary['results'], summary.get('comparison')
    k = comparison['k'] if comparison else 10
    counts = {name: row['count'] for name, row in results['hsal'].items()}
    slices = [name for name in counts if name != 'all' and counts[name]]
    users = [f'{counts[name]:,}' for name in ['all', *slices]]
    rows = [
        ['', f'HR@{k}', f'MRR@{k}', f'NDCG@{k}', *slices, *VARIETY],
        ['(users)', '', '', *users, '', ''],
    ]
    for model, by_slice in results.items():
        values = [by_slice['all'][f'{name}@{k}'] for name in ('hr', 'mrr', 'ndcg')]
        values += [by_slice[name][f'ndcg@{k}'] for name in slices]
        shares = (format(by_slice['all'][f'{name}@{k}'], '.1%') for name in VARIETY)
        rows.append([model, *(f'{value:.4f}' for value in values), *shares])

    target = 'last event' if split_at is None else 'first event after the split'
    against = 'the whole catalogue'
    if 'sampled_negatives' in summary:
        against = f'{summary["sampled_negatives"]:,} SAMPLED negatives'
    training = summary['training']
    lines = [
        f"Each user's {target}, ranked against {against}. Slices show NDCG@{k}.",
        *as_columns(rows),
        f'Coverage: the share of items in any top {k}. Commonest: the share of lists '
        f'with the most listed item.',
        f'Trained for {training["epochs"]:.1f} epochs in {training["seconds"]:.0f} s, '
        f'at {training["targets_per_second"]:,.0f} targets a second.',
    ]
    if comparison:
        lines += ['', *_differences(comparison), '', comparison['verdict']]
    if horizon := summary.get('horizon'):
        lines += ['', *_within_days(horizon), '', horizon['verdict']]
    return '\n'.join(lines) + '\n'


def _differences(comparison: dict[str, Any]) -> list[str]:
    k = comparison['k']
    rows = [['', f'NDCG@{k} less current', '95% interval']]
    for model, by_metric in comparison['differences'].items():
        rows.append([model, *_cells(by_metric[f'ndcg@{k}'], '+.4f')])
    return as_columns(rows)


def _within_days(horizon: dict[str, Any]) -> list[str]:
    k, ours = horizon['k'], next(iter(horizon['hit_rate']))
    interval = '95% interval'
    rows = [['', 'precision', 'hit rate', interval, f'lead of {ours}', interval]]
    for model, rate in horizon['hit_rate'].items():
        lead = ['', ''] if model == ours else _cells(horizon['lead'][model], '+.4f')
        precision = f'{horizon["precision"][model]:.4f}'
        rows.append([model, precision, *_cells(rate, '.4f'), *lead])
    return [
        f'Was any of the top {k} taken within {horizon["logged_days"]:,} day(s)? '
        f'{horizon["users"]:,} users took {horizon["taken"]:,} items.',
        *as_columns(rows),
    ]


def _cells(interval: Interval, form: str) -> list[str]:
    mean, low, high = interval['mean'], interval['low'], interval['high']
    return [f'{mean:{form}}', f'{low:{form}} to {high:{form}}']
