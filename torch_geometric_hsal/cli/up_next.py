"""`hsal up-next`"""

from argparse import Namespace
from typing import Any

from .._options import UpNextOptions
from .flags import add_command
from .recommend import add_user_options, print_lists


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands,
        'up-next MODEL (--user ID... | --history ITEM... | --all)',
        'print the next volume of each series that a user follows, as CSV',
        'up-next library.hsal --user ann',
        'up-next library.hsal --all --among in-stock.csv --out continue.csv',
    )
    add_user_options(parser, UpNextOptions)


def run(args: Namespace) -> None:
    print_lists(args, 'up_next', UpNextOptions)
