"""`hsal similar`"""

from argparse import Namespace
from typing import Any

from .._options import SimilarOptions
from .flags import add_command, existing_file
from .output import check_destination
from .recommend import add_list_options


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
    add_list_options(parser, SimilarOptions)


def run(args: Namespace) -> None:
    from ..recommender import Recommender
    from ..recommender.spelling import Spelling
    from .listing import list_arguments, write_lists

    if args.out:
        check_destination(args.out, [args.model, args.among, args.exclude])
    model = Recommender.load(args.model)
    items = Spelling(model.ids.item)(args.item) if args.item else None
    arguments = list_arguments(model, args, SimilarOptions)
    write_lists(model.similar(items, **arguments), args)
