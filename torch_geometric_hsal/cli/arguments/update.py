from typing import Any

from ..values import existing_file
from .shared import add_allow_future, add_inputs, add_job


def add_to(jobs: Any) -> None:
    parser = add_job(
        jobs,
        'update MODEL [EVENTS] [--items FILE]',
        'add new events and items without training, read with the options of fit',
        'update library.hsal today.csv',
        'update library.hsal today.csv --items books.csv',
        'update library.hsal --items new-books.csv',
    )
    parser.add_argument(
        'model', type=existing_file, metavar='MODEL', help='from hsal fit'
    )
    add_inputs(parser, needs_events=False)
    add_allow_future(parser)
