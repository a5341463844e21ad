from pathlib import Path
from typing import Any

from .shared import add_inputs, add_job


def add_to(jobs: Any) -> None:
    parser = add_job(
        jobs,
        'inspect EVENTS [--items FILE]',
        'show how the files are understood, and whether sequels matter in them',
        'inspect loans.csv --items books.csv',
        "inspect export.csv --user '' --keep 'Exclusive Shelf=read'",
        'inspect loans.csv --items books.csv --write-series series.csv',
    )
    add_inputs(parser)
    parser.add_argument(
        '--write-series',
        type=Path,
        metavar='FILE',
        help='write the table of series, to correct it and pass it back as --items',
    )
    parser.add_argument('--json', action='store_true', help='print JSON')
