from typing import Any

from ..file_options import COMPARE
from ..values import count, existing_file, html_file, split_point, whole_number
from .recommend import add_min_support, add_novelty
from .shared import add_inputs, add_job, add_training


def add_to(jobs: Any) -> None:
    parser = add_job(
        jobs,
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
