"""What several jobs have in common."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from ..file_options import INPUTS
from ..values import existing_file, existing_folder, seconds, setting


def add_job(jobs: Any, usage: str, summary: str, *examples: str) -> ArgumentParser:
    return jobs.add_parser(
        usage.split()[0],
        usage=f'hsal {usage} [options]',
        help=summary,
        description=f'{summary[0].upper()}{summary[1:]}.',
        examples=examples,
    )


def add_inputs(parser: ArgumentParser, needs_events: bool = True) -> None:
    events = parser.add_argument(
        'events',
        type=existing_file,
        metavar='EVENTS',
        help='the log: who took what, and when',
    )
    events.required = needs_events  # With nargs='?', it could not follow an option.
    parser.add_argument(
        '--items',
        type=existing_file,
        metavar='FILE',
        help='the titles or series of the items, unless EVENTS has them',
    )
    for options in INPUTS:
        options.add_to(parser)


def add_allow_future(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--allow-future',
        action='store_true',
        help='accept events that are over two days past the clock',
    )


def add_memory_map(parser: ArgumentParser, what: str) -> None:
    parser.add_argument(
        '--memory-map',
        type=existing_folder,
        metavar='FOLDER',
        help=f'keep {what} in a file there, as one copy for all processes',
    )


def add_on_unknown(parser: ArgumentParser, noun: str) -> None:
    parser.add_argument(
        '--on-unknown',
        choices=['raise', 'warn', 'ignore'],
        default='raise',
        help=f'what an unknown {noun} causes (default: raise)',
    )


def add_list_output(parser: ArgumentParser) -> None:
    """The options that `write_lists` reads."""
    add = parser.add_argument
    add('--out', type=Path, metavar='FILE', help='replace this file in one step')
    add('--json', action='store_true', help='write JSON Lines, with text unchanged')


def add_training(parser: ArgumentParser, presets: Any) -> None:
    presets.add_argument(
        '--preset', metavar='NAME', help='timeline (the default) or paper'
    )
    add = parser.add_argument
    add('--max-time', type=seconds, metavar='SECONDS', help='end training after this')
    add('--seed', type=int, metavar='N', help='decides all that is random (default: 0)')
    add(
        '--set',
        type=setting,
        action='append',
        default=[],
        metavar='NAME=VALUE',
        help='change a setting, such as max_epochs=3; may repeat',
    )
    add('--cpu', action='store_true', help='train on the CPU, even if there is a GPU')
    add('--no-progress', action='store_true', help='show no progress bar')
