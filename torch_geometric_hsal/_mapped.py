"""Lets a machine's processes share one copy of a large result, in a mapped file.

The file is a pickle, with the contents of its arrays apart from the rest. Each process
that maps it holds a shared lock on it, and the last one to leave removes it.
"""

import gc
import hashlib
import io
import mmap
import os
import pickle
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO, TypeVar

import torch
from pandas import CategoricalDtype
from pandas.api.extensions import ExtensionArray, ExtensionDtype

from . import __version__
from ._atomic import open_private

with suppress(ImportError):  # Windows has none.
    import fcntl

Result = TypeVar('Result')

#: Arrays start on a cache line.
_ALIGNMENT = 64
#: The file ends with the place of its table of contents, in so many bytes.
_FOOTER = 8


def mapped(
    folder: str | os.PathLike[str] | None,
    make: Callable[..., Result],
    *args: Any,
    key: Any = None,
) -> Result:
    """`make(*args)`, with its arrays and tensors in a file below `folder`, if given.

    Of the processes that ask with equal arguments, one calls `make` and the others wait
    for it. `key` stands for what else the result depends on. Writing to an array
    changes it for that process alone.
    """
    if folder is None:
        return make(*args)
    name = _digest((__version__, make, args, key))
    with _turn_at(Path(folder)) as own:
        for path in own.glob('*.map'):  # A process that was killed has left it.
            with suppress(FileNotFoundError):
                _leave(path.open('rb'))
        file = _enter(own / f'{name}.map')
        try:
            if file.seek(0, os.SEEK_END) == 0:
                _write(make(*args), file)
                gc.collect()  # The result that is not mapped may have cycles.
            memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        except BaseException:
            _leave(file)
            raise
    weakref.finalize(memory, _leave, file)
    return _read(memoryview(memory))


def files_state(*paths: Path | None) -> list[tuple[int, ...]]:
    """A `key` that changes when one of the files does."""
    states = [path.stat() for path in paths if path is not None]
    return [(x.st_dev, x.st_ino, x.st_size, x.st_ctime_ns) for x in states]


@contextmanager
def _turn_at(folder: Path) -> Iterator[Path]:
    """This user's part of `folder`, once no other process is writing there."""
    if os.name != 'posix':
        raise OSError('Mapping a log into memory needs Linux or macOS')
    if not folder.is_dir():
        raise FileNotFoundError(f'Cannot map into memory: there is no folder {folder}')
    own = folder.resolve() / f'hsal-{os.getuid()}'
    own.mkdir(0o700, exist_ok=True)
    # Whoever can write a pickle can run code in the process that reads it.
    if (status := own.lstat()).st_uid != os.getuid() or status.st_mode & 0o077:
        raise PermissionError(f'{own} is open to other users: remove it')
    descriptor = os.open(own, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield own
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # A forked child may have it open too.
        os.close(descriptor)


def _enter(path: Path) -> BinaryIO:
    file = open(path, 'a+b', buffering=0, opener=open_private)  # noqa: SIM115
    fcntl.flock(file, fcntl.LOCK_SH)
    return file


def _leave(file: BinaryIO) -> None:
    with file, suppress(BlockingIOError, FileNotFoundError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        os.unlink(file.name)


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if type(value) is torch.Tensor:  # Only NumPy hands its memory over uncopied.
            return torch.from_numpy, (value.numpy(force=True),)
        return NotImplemented


class _ValuePickler(_Pickler):
    """Leaves out what pandas has cached in a column, which differs by process."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ExtensionArray):
            return value[:].__reduce_ex__(5)
        if isinstance(value, CategoricalDtype):
            return tuple, ([value.categories, value.ordered],)
        if isinstance(value, ExtensionDtype):
            return str, (repr(value),)
        return super().reducer_override(value)


def _digest(value: Any) -> str:
    digest = hashlib.sha256()
    sink = SimpleNamespace(write=digest.update)
    pickler = _ValuePickler(sink, 5, buffer_callback=lambda x: digest.update(x.raw()))
    pickler.fast = True  # Or equal values would differ by which objects they share.
    pickler.dump(value)
    return digest.hexdigest()[:32]


def _write(result: Any, file: BinaryIO) -> None:
    rest, arrays, spans = io.BytesIO(), list[pickle.PickleBuffer](), []
    _Pickler(rest, 5, buffer_callback=arrays.append).dump(result)
    try:
        with open(file.fileno(), 'ab', closefd=False) as out:
            for part in (rest.getbuffer(), *(x.raw() for x in arrays)):
                out.write(bytes(-out.tell() % _ALIGNMENT))
                spans.append(slice(out.tell(), out.tell() + len(part)))
                out.write(part)
            out.write(pickle.dumps(spans) + out.tell().to_bytes(_FOOTER))
    except OSError as error:
        raise OSError(error.errno, error.strerror, file.name) from None


def _read(memory: memoryview) -> Any:
    spans = pickle.loads(memory[int.from_bytes(memory[-_FOOTER:]) :])
    return pickle.loads(memory[spans[0]], buffers=[memory[x] for x in spans[1:]])
