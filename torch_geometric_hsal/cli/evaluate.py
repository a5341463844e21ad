"""`hsal evaluate`"""

from __future__ import annotations

from argparse import Namespace
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from .._privacy import MIN_SUPPORT
from .file_options import COMPARE, input_options
from .flags import (
    UsageError,
    add_command,
    add_inputs,
    add_min_support,
    add_novelty,
    add_training,
    count,
    existing_file,
    html_file,
    split_point,
    whole_number,
)
from .output import as_json, check_destination, emit, say, show_time

if TYPE_CHECKING:
    import pandas as pd
    from torch_geometric.data import HeteroData

    from ..data import IdMaps, Split
    from ..evaluation import Rival, Score
    from .inputs import Inputs


TRAINING = ('seconds', 'epochs', 'targets_per_second')
#: These are about lists, and a list is made from the whole catalogue.
OF_LISTS = ('horizon', 'report', 'novelty')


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
    add_training(parser, parser)
    parser.add_argument(
        '--split-at',
        type=split_point,
        metavar='DATE',
        help='test on what follows this date, or a share of the events such as 90%% '
        "(default: on each user's last event)",
    )
    parser.add_argument(
        '--horizon',
        type=count,
        metavar='DAYS',
        help='also ask whether anything on a list was taken within so many days of '
        '--split-at',
    )
    parser.add_argument(
        '--ties',
        choices=['keep', 'shuffle'],
        default='keep',
        help="the order of events of equal time: the file's (default), or a random one",
    )
    add_novelty(parser)
    add_min_support(parser)
    rivals = parser.add_mutually_exclusive_group().add_argument
    rivals(
        '--compare',
        type=existing_file,
        metavar='FILE',
        help="also score another system's lists, made at the date of --split-at",
    )
    rivals(
        '--negatives',
        type=count,
        metavar='N',
        help='rank against N sampled items, not the whole catalogue',
    )
    parser.add_argument('--json', action='store_true', help='print JSON')
    parser.add_argument(
        '--report',
        type=html_file,
        metavar='FILE.html',
        help='also write the findings as one web page, in plain words',
    )
    parser.add_argument(
        '--report-users',
        type=whole_number,
        default=0,
        metavar='N',
        help='also show the real histories of N users on that page, without ids; '
        'a history can give a person away',
    )
    COMPARE.add_to(parser)


def run(args: Namespace) -> None:
    _check(args)

    from ..data import build_graph
    from ..data.from_graph import store_of
    from ..evaluation import Horizon
    from ..evaluation.comparison import list_length
    from ..evaluation.protocol import (
        KS,
        named_models,
        rank_and_list,
        tabulate,
        without_repeats,
    )
    from ..events.eligibility import warn_of_excluded_repeats
    from .evaluate_text import as_text
    from .inputs import read_inputs
    from .report.page import write_report
    from .report.titles import title_lists
    from .report.trial import Trial
    from .served_scores import served_scores
    from .settings import new_model
    from .ties import shuffle_ties, warn_of_ordered_ties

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
    test = split.test
    if exclude_seen:
        warn_of_excluded_repeats(store_of(data).columns)
        test = without_repeats(test)
    if len(test.targets) == 0:
        raise ValueError(f'there is nothing to test on: {_why_none(split)}')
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
    models = named_models(scores, split, exclude_seen)
    test, k = rival.test if rival else test, list_length(None, rival)
    rankings = {
        name: rank_and_list(score, test, max(KS), exclude_seen, args.negatives, seed)
        for name, score in (rival.beside(models) if rival else models).items()
    }
    summary: dict[str, Any] = {
        'results': tabulate(rankings, test, split.train, KS, exclude_seen),
        'training': {name: getattr(model.training, name) for name in TRAINING},
    }
    if args.negatives:
        summary['sampled_negatives'] = args.negatives
    if args.novelty:
        summary['novelty'] = args.novelty
    if args.min_support != MIN_SUPPORT:
        summary['min_support'] = args.min_support
    if rival:
        summary['comparison'] = asdict(rival.compare_rankings(rankings, k, seed))
        summary['results'] = summary['comparison'].pop('results')
    if horizon:
        summary['horizon'] = asdict(horizon.evaluate(models, baselines=False))
    emit(as_json(summary) if args.json else as_text(summary, args.split_at))
    if args.report:
        trial = Trial(models, rankings, test, horizon, k, exclude_seen, seed)
        titles = title_lists(served, test.data, k)
        write_report(args, summary, trial, titles, inputs, ids.item)
        say(f'wrote {args.report}')


def _check(args: Namespace) -> None:
    if args.compare and args.split_at is None:
        raise UsageError(
            '--compare needs --split-at: the date when its lists were made'
        )
    if args.horizon and args.split_at is None:
        raise UsageError('--horizon needs --split-at: the date when its days begin')
    for name in OF_LISTS:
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
    from .inputs import read_file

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


def _why_none(split: Split) -> str:
    if len(split.test.targets):
        return (
            'all held-out events are repeats; count them with --set exclude_seen=false'
        )
    return 'no user has three events'
