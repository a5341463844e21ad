"""`hsal similar`"""

from argparse import Namespace
from typing import Any

from .flags import (
    add_command,
    add_list_output,
    add_min_support,
    add_on_unknown,
    count,
    existing_file,
)
from .output import check_destination
from .recommend import add_item_rules


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands,
        'similar MODEL (--item ID... | --all)',
        'print the items most like some items, with reasons, as CSV',
        'similar library.hsal --item 17 42 -k 5',
        'similar library.hsal --all --out more-like-this.csv',
    )
    add = parser.add_argument
    add('model', type=existing_file, metavar='MODEL', help='from hsal fit')
    which = parser.add_mutually_exclusive_group(required=True).add_argument
    which('--item', nargs='+', action='extend', metavar='ID', help='for these items')
    which('--all', action='store_true', help='for every item')
    add('-k', type=count, default=10, help='the length of a list (default: 10)')
    add_item_rules(parser)
    number: dict[str, Any] = {'type': count, 'metavar': 'N'}
    add_min_support(parser)
    add(
        '--max-per-series',
        default=5,
        help='the most of one series (default: 5)',
        **number,
    )
    add('--max-per-group', help='the most of one author or brand', **number)
    add(
        '--allow-unbegun',
        action='store_true',
        help='also list the later volumes of other series',
    )
    add_on_unknown(parser, 'item')
    add_list_output(parser)


def run(args: Namespace) -> None:
    from ..recommender import Recommender
    from ..recommender.spelling import Spelling
    from .list_output import write_lists
    from .rules import item_rules

    if args.out:
        check_destination(args.out, [args.model, args.among, args.exclude])
    model = Recommender.load(args.model)
    lists = model.similar(
        Spelling(model.ids.item)(args.item) if args.item else None,
        args.k,
        on_unknown=args.on_unknown,
        skip_unbegun=not args.allow_unbegun,
        max_per_series=args.max_per_series,
        max_per_group=args.max_per_group,
        min_support=args.min_support,
        **item_rules(model, args),
    )
    write_lists(lists, args)
