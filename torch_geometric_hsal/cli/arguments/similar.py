from typing import Any

from ..values import count, existing_file
from .recommend import add_item_rules, add_min_support
from .shared import add_job, add_list_output, add_on_unknown


def add_to(jobs: Any) -> None:
    parser = add_job(
        jobs,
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
