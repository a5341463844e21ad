from pathlib import Path
from typing import Any

from ..values import existing_file
from .shared import add_allow_future, add_inputs, add_job, add_memory_map, add_training


def add_to(jobs: Any) -> None:
    parser = add_job(
        jobs,
        'fit EVENTS [--items FILE] --out MODEL',
        'train a model; run again after an interruption, it resumes',
        'fit loans.csv --items books.csv --out library.hsal',
        'fit orders.xlsx --drop Branch=staff --max-time 600 --out shop.hsal',
        'fit plays.csv --set exclude_seen=false --out music.hsal',
        'fit today.csv --warm-start library.hsal --out library.hsal',
    )
    add_inputs(parser)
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
    add_allow_future(parser)
    add_memory_map(parser, 'the log')
    add_training(parser, start)
