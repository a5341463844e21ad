"""The jobs' arguments and their help. Nothing heavy is imported here."""

from argparse import ArgumentParser, RawDescriptionHelpFormatter
from pathlib import Path
from typing import Any, NoReturn

from .. import __version__
from .file_options import AMONG, COMPARE, INPUTS
from .values import count, existing_file, moment, seconds, setting, split_point


class _Parser(ArgumentParser):
    def __init__(self, *, examples: list[str], **kwargs: Any) -> None:
        super().__init__(
            epilog='\n  hsal '.join(['examples:', *examples]),
            formatter_class=RawDescriptionHelpFormatter,
            allow_abbrev=False,
            **kwargs,
        )

    def error(self, message: str) -> NoReturn:
        self.exit(2, f'hsal: error: {message} (see {self.prog} --help)\n')


def make_parser() -> ArgumentParser:
    parser = _Parser(
        prog='hsal',
        description='Recommends what each user takes next, where items come in series.',
        examples=[
            'inspect loans.csv --items books.csv',
            'fit loans.csv --items books.csv --out library.hsal',
            'recommend library.hsal --user ann',
            'update library.hsal today.csv',
            'evaluate loans.csv --items books.csv',
        ],
    )
    parser.add_argument('--version', action='version', version=__version__)
    jobs = parser.add_subparsers(dest='command', required=True, title='commands')
    for add in (_add_inspect, _add_fit, _add_update, _add_recommend, _add_evaluate):
        add(jobs)
    return parser


def _add_inspect(jobs: Any) -> None:
    parser = _add_job(
        jobs,
        'inspect EVENTS [--items FILE]',
        'show how the files are understood, and whether sequels matter in them',
        'inspect loans.csv --items books.csv',
        "inspect export.csv --user '' --keep 'Exclusive Shelf=read'",
        'inspect loans.csv --items books.csv --write-series series.csv',
    )
    _add_inputs(parser)
    parser.add_argument(
        '--write-series',
        type=Path,
        metavar='FILE',
        help='write the table of series, to correct it and pass it back as --items',
    )
    parser.add_argument('--json', action='store_true', help='print JSON')


def _add_fit(jobs: Any) -> None:
    parser = _add_job(
        jobs,
        'fit EVENTS [--items FILE] --out MODEL',
        'train a model; run again after an interruption, it resumes',
        'fit loans.csv --items books.csv --out library.hsal',
        'fit orders.xlsx --drop Status=refunded --max-time 600 --out shop.hsal',
        'fit plays.csv --set exclude_seen=false --out music.hsal',
        'fit today.csv --warm-start library.hsal --out library.hsal',
    )
    _add_inputs(parser)
    parser.add_argument(
        '--out', type=Path, metavar='MODEL', required=True, help='the file to write'
    )
    start = parser.add_mutually_exclusive_group()
    start.add_argument(
        '--warm-start',
        type=existing_file,
        metavar='MODEL',
        help="add EVENTS to this model's log, and train on from its weights",
    )
    _add_allow_future(parser)
    _add_training(parser, start)


def _add_update(jobs: Any) -> None:
    parser = _add_job(
        jobs,
        'update MODEL EVENTS [--items FILE]',
        'add new events and items without training, read with the options of fit',
        'update library.hsal today.csv',
        'update library.hsal today.csv --items books.csv',
    )
    parser.add_argument(
        'model', type=existing_file, metavar='MODEL', help='from hsal fit'
    )
    _add_inputs(parser)
    _add_allow_future(parser)


def _add_recommend(jobs: Any) -> None:
    parser = _add_job(
        jobs,
        'recommend MODEL (--user ID... | --history ITEM... | --all)',
        'print recommendations with their reasons, as CSV',
        'recommend library.hsal --user ann bob -k 5',
        'recommend library.hsal --history 17 42',
        'recommend library.hsal --all --among in-stock.csv --out tonight.csv',
    )
    add = parser.add_argument
    add('model', type=existing_file, metavar='MODEL', help='from hsal fit')
    whom = parser.add_mutually_exclusive_group(required=True).add_argument
    ids: dict[str, Any] = {'nargs': '+', 'action': 'extend'}
    whom('--user', metavar='ID', help='for these users', **ids)
    whom('--history', metavar='ITEM', help='after these items, oldest first', **ids)
    whom('--all', action='store_true', help='for every user')
    add('-k', type=count, default=10, help='the length of a list (default: 10)')
    add(
        '--among',
        type=existing_file,
        metavar='FILE',
        help='offer only the items listed here',
    )
    add('--at', type=moment, metavar='DATE', help="answer for then, not the log's end")
    add(
        '--seen',
        choices=['include', 'exclude'],
        help='whether to offer what the user has taken (default: as in training)',
    )
    add(
        '--on-unknown',
        choices=['raise', 'warn', 'ignore'],
        default='raise',
        help='what an unknown user or history item causes (default: raise)',
    )
    add(
        '--max-per-series',
        type=count,
        default=2,
        metavar='N',
        help='the most items of one series in a list (default: 2)',
    )
    add(
        '--allow-unbegun',
        action='store_true',
        help='also offer later volumes of series that the user has not begun',
    )
    add(
        '--allow-editions',
        action='store_true',
        help='also offer other editions of volumes that the user has taken',
    )
    add('--out', type=Path, metavar='FILE', help='replace this file in one step')
    add('--json', action='store_true', help='write JSON Lines, with text unchanged')
    AMONG.add_to(parser)


def _add_evaluate(jobs: Any) -> None:
    parser = _add_job(
        jobs,
        'evaluate EVENTS [--items FILE]',
        'train on part of the log and test on the rest, beside three baselines',
        'evaluate loans.csv --items books.csv',
        'evaluate loans.csv --items books.csv --split-at 90%',
        'evaluate loans.csv --split-at 2024-06-01 --compare current.csv',
        'evaluate ratings.dat --preset paper --max-time 1200 --negatives 100 --json',
    )
    _add_inputs(parser)
    _add_training(parser, parser)
    parser.add_argument(
        '--split-at',
        type=split_point,
        metavar='DATE',
        help='test on what follows this date, or a share of the events such as 90%% '
        "(default: on each user's last event)",
    )
    parser.add_argument(
        '--ties',
        choices=['keep', 'shuffle'],
        default='keep',
        help="the order of events of equal time: the file's (default), or a random one",
    )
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
    COMPARE.add_to(parser)


def _add_job(jobs: Any, usage: str, summary: str, *examples: str) -> ArgumentParser:
    return jobs.add_parser(
        usage.split()[0],
        usage=f'hsal {usage} [options]',
        help=summary,
        description=f'{summary[0].upper()}{summary[1:]}.',
        examples=examples,
    )


def _add_inputs(parser: ArgumentParser) -> None:
    parser.add_argument(
        'events',
        type=existing_file,
        metavar='EVENTS',
        help='the log: who took what, and when',
    )
    parser.add_argument(
        '--items',
        type=existing_file,
        metavar='FILE',
        help='the titles or series of the items, unless EVENTS has them',
    )
    for options in INPUTS:
        options.add_to(parser)


def _add_allow_future(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--allow-future',
        action='store_true',
        help="add events that are over a year past both the model's log and the clock",
    )


def _add_training(parser: ArgumentParser, presets: Any) -> None:
    presets.add_argument(
        '--preset', metavar='NAME', help='timeline (the default) or paper'
    )
    add = parser.add_argument
    add('--max-time', type=seconds, metavar='SECONDS', help='end training after this')
    add('--seed', type=int, metavar='N', help='decides all that is random (default: 0)')
    add(
        '--set',
        type=setting,
        action='append',
        default=[],
        metavar='NAME=VALUE',
        help='change a setting, such as max_epochs=3; may repeat',
    )
    add('--no-progress', action='store_true', help='show no progress bar')
