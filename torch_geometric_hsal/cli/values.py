"""From the text of an argument to its value."""

import math
import re
from argparse import ArgumentTypeError
from ast import literal_eval
from pathlib import Path
from typing import Any

_WORDS = {'true': True, 'false': False, 'none': None}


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
    """The ending is what has a browser open it, and keeps a slip from hitting data."""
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


def moment(text: str) -> int:
    """Unix seconds. As in the files, a date without a zone is UTC."""
    if re.fullmatch(r'\d{9,11}', text):
        return int(text)
    import pandas as pd  # This late, so that --help does not wait for it.

    from .._dates import DateOrderError, parse_dates

    try:
        (time,), _ = parse_dates(pd.Series([text]))
    except DateOrderError:
        time = math.nan
    # Of other numbers, only one such as 20240601 is a date: 2024 may be a counter.
    if math.isnan(time) or (text.isdigit() and len(text) != 8):
        raise ArgumentTypeError(
            f"write {text!r} as 2024-06-01, '2024-06-01 18:30' or Unix seconds"
        )
    return int(time)


def split_point(text: str) -> int | float:
    """A moment, or as a float the share of the events that come before the split."""
    if not text.endswith('%'):
        return moment(text)
    if not re.fullmatch(r'[1-9]\d?(\.\d+)?%', text):
        raise ArgumentTypeError(f'{text!r} is no share from 1% to 99%')
    return float(text[:-1]) / 100


def setting(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition('='))
    if not equals:
        raise ArgumentTypeError(f'expected NAME=VALUE, got {text!r}')
    try:
        parsed = literal_eval(value)
    except (ValueError, SyntaxError):
        parsed = _WORDS.get(value.lower(), value)
    return name.replace('-', '_'), parsed
