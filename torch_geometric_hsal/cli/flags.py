"""The flags that several commands share, and the types of their values."""

import math
import re
from argparse import ArgumentParser, ArgumentTypeError
from ast import literal_eval
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, get_args

from pydantic import TypeAdapter, ValidationError

from .._options import ListOptions, RecommendOptions, describe_error
from .file_options import INPUTS

_WORDS = {'true': True, 'false': False, 'none': None}


class UsageError(Exception):
    """Options that do not go together. Like a mistyped one, they exit with 2."""


def add_command(
    commands: Any, usage: str, summary: str, *examples: str
) -> ArgumentParser:
    """`usage` begins with the command's name, and `examples` end its `--help`."""
    return commands.add_parser(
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


def add_rare_group(parser: ArgumentParser) -> Any:
    """A group that `--help` shows after the common flags."""
    return parser.add_argument_group('less common options')


def add_file_options(parser: ArgumentParser) -> None:
    """Call it last: `--help` shows groups in the order in which they were added."""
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


def add_training(parser: ArgumentParser, presets: Any, rare: Any) -> None:
    """The flags that `new_model` reads. `presets` is the group for `--preset`."""
    add = parser.add_argument
    add('--max-time', type=seconds, metavar='SECONDS', help='end training after this')
    add(
        '--set',
        type=setting,
        action='append',
        default=[],
        metavar='NAME=VALUE',
        help='change a setting, such as max_epochs=3; may repeat',
    )
    presets.add_argument(
        '--preset', metavar='NAME', help='timeline (the default) or paper'
    )
    add = rare.add_argument
    add('--seed', type=int, metavar='N', help='the random seed (default: 0)')
    add('--cpu', action='store_true', help='train on the CPU, even if there is a GPU')
    add('--no-progress', action='store_true', help='show no progress bar')


def add_option(
    parser: Any,
    name: str,
    options: type[ListOptions] = RecommendOptions,
    flag: str | None = None,
    **changes: Any,
) -> None:
    """Adds an option of a request, with the default, bounds and help of `options`.

    `changes` go to `add_argument`. A rule such as `skip_editions` gets the flag
    `--allow-editions`, which turns it off.
    """
    field = options.model_fields[name]

    def parse(text: str) -> Any:
        try:
            return TypeAdapter(field.rebuild_annotation()).validate_python(text)
        except ValidationError as errors:
            raise ArgumentTypeError(describe_error(errors)) from None

    about = str(field.description).removesuffix('.')
    about = about[0].lower() + about[1:]
    given: dict[str, Any] = {'dest': name, 'default': field.default, 'help': about}
    if field.default is True:
        flag = name.replace('skip_', '--allow-')
        given |= {'action': 'store_false', 'help': f'turn off the rule that {about}'}
    elif isinstance(field.default, str):
        given['choices'] = get_args(field.annotation)
    elif field.annotation is not Any:
        given |= {'type': parse, 'metavar': 'X' if field.annotation is float else 'N'}
    given |= changes
    if given.get('action') == 'append':
        given['help'] += '; may repeat'
    if field.default is not None and field.default is not True:
        given['help'] += ' (default: %(default)s)'
    parser.add_argument(flag or '--' + name.replace('_', '-'), **given)


def existing_file(text: str) -> Path:
    path = Path(text).expanduser()
    try:
        path.stat()
    except OSError as error:
        raise ArgumentTypeError(f'cannot read {text!r}: {error.strerror}') from None
    return path


def existing_folder(text: str) -> Path:
    if not (path := Path(text).expanduser()).is_dir():
        raise ArgumentTypeError(f'there is no folder {text!r}')
    return path


def html_file(text: str) -> Path:
    """Requires the ending, so that a slip of the hand cannot overwrite a data file."""
    path = Path(text).expanduser()
    if path.suffix.lower() not in ('.html', '.htm'):
        raise ArgumentTypeError(f'{text!r} does not end in .html')
    return path


def whole_number(text: str, least: int = 0) -> int:
    if not text.isdecimal() or not least <= int(text) < 2**31:
        raise ArgumentTypeError(f'{text!r} is no whole number from {least} up')
    return int(text)


def count(text: str) -> int:
    return whole_number(text, least=1)


def seconds(text: str) -> float:
    if not 0 < float(text) < 1e9:
        raise ArgumentTypeError(f'{text!r} is no number of seconds between 0 and 1e9')
    return float(text)


def moment(text: str) -> datetime:
    """A date, which fits a log in any unit. As in the files, it is UTC by default."""
    if re.fullmatch(r'\d{9,11}', text):
        return datetime.fromtimestamp(int(text), UTC)
    import pandas as pd

    from .._dates import DateOrderError, parse_dates

    try:
        (time,), _ = parse_dates(pd.Series([text]))
    except DateOrderError:
        time = math.nan
    # A bare number is a date only in the form 20240601: 2024 might be a counter.
    if math.isnan(time) or (text.isdigit() and len(text) != 8):
        raise ArgumentTypeError(
            f"write {text!r} as 2024-06-01, '2024-06-01 18:30' or Unix seconds"
        )
    return datetime.fromtimestamp(int(time), UTC)


def split_point(text: str) -> int | float:
    """Unix seconds, or as a float the share of the events before the split."""
    if not text.endswith('%'):
        return int(moment(text).timestamp())
    if not re.fullmatch(r'[1-9]\d?(\.\d+)?%', text):
        raise ArgumentTypeError(f'{text!r} is no share from 1% to 99%')
    return float(text[:-1]) / 100


def setting(text: str) -> tuple[str, Any]:
    """`NAME=VALUE`, where the value is a Python literal or else a string."""
    name, equals, value = (part.strip() for part in text.partition('='))
    if not equals:
        raise ArgumentTypeError(f'expected NAME=VALUE, got {text!r}')
    try:
        parsed = literal_eval(value)
    except (ValueError, SyntaxError):
        parsed = _WORDS.get(value.lower(), value)
    return name.replace('-', '_'), parsed
