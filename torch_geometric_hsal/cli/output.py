"""What a command writes: messages, data on standard output, and files."""

import io
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from .._atomic import check_writable

_CONTROL = re.compile(r'[\x00-\x09\x0b-\x1f\x7f-\x9f\u202d\u202e]')


def say(message: str) -> None:
    """Writes one line to standard error."""
    line = ' '.join(message.splitlines())
    print(f'hsal: {printable(line)}', file=sys.stderr)


def printable(text: str) -> str:
    """Escapes control characters, which a terminal would act on."""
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
    """A date, unless the time is so small or so large that it must be a counter."""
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


def check_destination(path: Path, inputs: Iterable[Path | None]) -> None:
    """Fails now, if writing `path` after the work would fail or destroy an input."""
    check_writable(path)
    if path.exists() and any(other and path.samefile(other) for other in inputs):
        raise ValueError(f'Cannot write {path}: it is one of the input files')


def checkpoint_of(model: Path) -> Path:
    """Where `fit` keeps its state until it has written `model`."""
    return model.with_name(f'{model.name}.checkpoint')


@contextmanager
def taking_turns(model: Path) -> Iterator[None]:
    """Holds the lock of `model`, after waiting for any command that has it."""
    lock = _lock_of(model)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say(f'waiting for another job to finish with {model}')
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def try_lock(model: Path) -> None:
    """Fails early if the lock file cannot be opened. It does not wait for the lock."""
    with suppress(Timeout), _lock_of(model).acquire(blocking=False):
        pass


def _lock_of(model: Path) -> FileLock:
    # Saving replaces the model file, so the lock is a file of its own. It stays after
    # the command ends, and anyone may open it, as the next may be another user's.
    return FileLock(f'{model.resolve()}.lock', mode=0o666)
