"""Messages on standard error, and data on standard output."""

import io
import json
import os
import re
import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

_CONTROL = re.compile(r'[\x00-\x09\x0b-\x1f\x7f-\x9f\u202d\u202e]')


def say(message: str) -> None:
    """Writes one line to standard error."""
    line = ' '.join(message.splitlines())
    print(f'hsal: {printable(line)}', file=sys.stderr)


def printable(text: str) -> str:
    """Keeps text from a file from steering the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def emit(text: str) -> None:
    """Writes to standard output, in UTF-8 whatever the locale."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding='utf-8')
    try:
        # One large write to a pipe that has closed can be cut short unnoticed.
        sys.stdout.writelines(io.StringIO(text))
        sys.stdout.flush()
    except OSError as error:
        # Python would flush once more on its way out, and fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        error.filename = 'standard output'
        raise


def show_time(seconds: int) -> str:
    """Writes a date, unless the time is so small or large that it must be a counter."""
    if not 10**8 <= seconds < 2**33:
        return str(seconds)
    return f'{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M}'


def as_json(value: Any) -> str:
    return json.dumps(value, indent=2, allow_nan=False) + '\n'


def as_columns(rows: Sequence[Sequence[str]], left: int = 1) -> list[str]:
    """Lines up cells: the first `left` of each row to the left, the others right."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    return [
        '  '.join(
            cell.ljust(width) if n < left else cell.rjust(width)
            for n, (cell, width) in enumerate(zip(row, widths))
        ).rstrip()
        for row in rows
    ]
