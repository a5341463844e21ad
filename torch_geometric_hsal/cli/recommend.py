"""`hsal recommend`"""

from argparse import ArgumentParser, Namespace
from typing import Any

from .file_options import AMONG, EXCLUDE
from .flags import (
    UsageError,
    add_command,
    add_list_output,
    add_min_support,
    add_novelty,
    add_on_unknown,
    count,
    existing_file,
    moment,
)
from .output import check_destination, say


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands,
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


def run(args: Namespace) -> None:
    if args.recent and not (args.history or len(set(args.user or ())) == 1):
        raise UsageError('--recent is what one person took: give one --user')
    if args.out:
        check_destination(args.out, [args.model, args.among, args.exclude])

    from ..recommender import Recommender
    from ..recommender.spelling import Spelling
    from .list_output import write_lists
    from .rules import item_rules

    model = Recommender.load(args.model)
    ids = model.ids
    lists = model.recommend(
        Spelling(ids.user)(args.user) if args.user else None,
        args.k,
        history=Spelling(ids.item)(args.history) if args.history else None,
        recent=Spelling(ids.item)(args.recent) if args.recent else None,
        at=args.at,
        exclude_seen=None if args.seen is None else args.seen == 'exclude',
        on_unknown=args.on_unknown,
        skip_unbegun=not args.allow_unbegun,
        max_per_series=args.max_per_series,
        max_per_group=args.max_per_group,
        skip_editions=not args.allow_editions,
        novelty=args.novelty,
        min_support=args.min_support,
        **item_rules(model, args),
    )
    if 1 < len(ids.user) <= args.min_support:
        say(
            f'warning: the log has only {len(ids.user):,} people, too few to draw on '
            f'their histories in private, so lists may be short. If they may know what '
            f'the others took, give --min-support 1'
        )
    write_lists(lists, args)
