from typing import Any

from ..values import existing_file, moment
from .shared import add_job, add_on_unknown


def add_to(jobs: Any) -> None:
    parser = add_job(
        jobs,
        'forget MODEL [--user ID...] [--before DATE] [--after DATE]',
        'remove from a model the events that meet all that is given',
        'forget library.hsal --user ann bob',
        'forget library.hsal --before 2020-01-01',
        'forget library.hsal --user ann --after 2024-03-01 --before 2024-04-01',
    )
    add = parser.add_argument
    add('model', type=existing_file, metavar='MODEL', help='from hsal fit')
    add('--user', nargs='+', action='extend', metavar='ID', help="these users' events")
    add('--before', type=moment, metavar='DATE', help='the events before this time')
    add('--after', type=moment, metavar='DATE', help='the events after this time')
    add_on_unknown(parser, 'user')
