"""The file that a job is to write: whether it can, and when."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from .._atomic import check_writable
from .output import say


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
    """Waits until no other job is changing `model`, and has others wait meanwhile."""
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
    """Fails now if `taking_turns` would. It does not wait."""
    with suppress(Timeout), _lock_of(model).acquire(blocking=False):
        pass


def _lock_of(model: Path) -> FileLock:
    # A save renames another file over the model, so a lock on the model would lapse.
    # The lock file stays, and the next job may be another user's.
    return FileLock(f'{model.resolve()}.lock', mode=0o666)
