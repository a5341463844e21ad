from argparse import ArgumentParser, ArgumentTypeError
from contextlib import suppress
from typing import Any

from ..._privacy import MIN_SUPPORT
from ..file_options import AMONG, EXCLUDE
from ..values import count, existing_file, moment
from .shared import add_job, add_list_output, add_on_unknown


def add_to(jobs: Any) -> None:
    parser = add_job(
        jobs,
        'recommend MODEL (--user ID... | --history ITEM... | --all)',
        'print recommendations with their reasons, as CSV',
        'recommend library.hsal --user ann bob -k 5',
        'recommend library.hsal --history 17 42',
        'recommend library.hsal --all --among in-stock.csv --out tonight.csv',
        "recommend library.hsal --all --exclude sent.csv --where 'age<=12'",
    )
    add = parser.add_argument
    add('model', type=existing_file, metavar='MODEL', help='from hsal fit')
    whom = parser.add_mutually_exclusive_group(required=True).add_argument
    ids: dict[str, Any] = {'nargs': '+', 'action': 'extend'}
    whom('--user', metavar='ID', help='for these users', **ids)
    whom('--history', metavar='ITEM', help='after these items, oldest first', **ids)
    whom('--all', action='store_true', help='for every user')
    add('-k', type=count, default=10, help='the length of a list (default: 10)')
    add('--recent', metavar='ITEM', help='what the user has taken since', **ids)
    add_item_rules(parser)
    add_novelty(parser)
    add_min_support(parser)
    add('--at', type=moment, metavar='DATE', help="answer for then, not the log's end")
    add(
        '--seen',
        choices=['include', 'exclude'],
        help='whether to offer what the user has taken (default: as in training)',
    )
    add_on_unknown(parser, 'user or history item')
    add(
        '--max-per-series',
        type=count,
        default=2,
        metavar='N',
        help='the most items of one series in a list (default: 2)',
    )
    add(
        '--max-per-group',
        type=count,
        metavar='N',
        help='the most items of one author or brand in a list',
    )
    add(
        '--allow-unbegun',
        action='store_true',
        help='also offer later volumes of series that the user has not begun',
    )
    add(
        '--allow-editions',
        action='store_true',
        help='also offer other editions and box sets of what was taken or is listed',
    )
    add_list_output(parser)


def add_item_rules(parser: ArgumentParser) -> None:
    """The options that `item_rules` reads."""
    add = parser.add_argument
    file: dict[str, Any] = {'type': existing_file, 'metavar': 'FILE'}
    add('--among', help='offer only the items listed here', **file)
    add('--exclude', help='offer none of the items listed here', **file)
    add(
        '--where',
        action='append',
        metavar='CONDITION',
        help="offer only such items, as in language=de or 'age<=12'; may repeat",
    )
    AMONG.add_to(parser)
    EXCLUDE.add_to(parser)


def add_novelty(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--novelty',
        type=_share,
        default=0.0,
        metavar='X',
        help='from 0 to 1: how far bestsellers give way to taste (default: 0)',
    )


def add_min_support(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--min-support',
        type=count,
        default=MIN_SUPPORT,
        metavar='N',
        help='nothing rests on the histories of fewer people (default: %(default)s)',
    )


def _share(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (share := float(text)) <= 1:
            return share
    raise ArgumentTypeError(f'{text!r} is no number from 0 to 1, such as 0.7')
