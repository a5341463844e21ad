"""Lets a machine's processes share one copy of a large result, in a mapped file.

The file is a pickle of protocol 5, with the arrays' bytes stored out of band. Each
process that maps it holds a shared lock on it, and the last to release it removes it.
`torch.load(mmap=True)` maps only tensors, and `joblib.load` only NumPy's arrays, but a
model has both, and pandas' Arrow columns too.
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
#: The last bytes of the file, which hold the offset of its table of contents.
_FOOTER = 8


def mapped(
    folder: str | os.PathLike[str] | None,
    make: Callable[..., Result],
    *args: Any,
    key: Any = None,
) -> Result:
    """Returns `make(*args)`, with its arrays and tensors mapped from a file.

    Of the processes that ask with equal arguments, one calls `make` and the others wait
    for it. Arrays are copy-on-write, so writing changes them for that process alone.

    Args:
        folder: Where the file goes. With `None`, nothing is mapped.
        make: Builds the result.
        *args: Its arguments.
        key: Whatever else the result depends on. (default: :obj:`None`)
    """
    if folder is None:
        return make(*args)
    name = _digest((__version__, make, args, key))
    with _locked_folder(Path(folder)) as own:
        for path in own.glob('*.map'):  # Removes those that killed processes left.
            with suppress(FileNotFoundError):
                _release(path.open('rb'))
        file = _acquire(own / f'{name}.map')
        try:
            if file.seek(0, os.SEEK_END) == 0:
                _write(make(*args), file)
                gc.collect()  # Frees the unmapped result, which may have cycles.
            memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        except BaseException:
            _release(file)
            raise
    weakref.finalize(memory, _release, file)
    return _read(memoryview(memory))


def files_state(*paths: Path | None) -> list[tuple[int, ...]]:
    """A `key` that changes when one of the files does."""
    states = [path.stat() for path in paths if path is not None]
    return [(x.st_dev, x.st_ino, x.st_size, x.st_ctime_ns) for x in states]


@contextmanager
def _locked_folder(folder: Path) -> Iterator[Path]:
    """This user's subfolder of `folder`, locked against other processes."""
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


def _acquire(path: Path) -> BinaryIO:
    file = open(path, 'a+b', buffering=0, opener=open_private)  # noqa: SIM115
    fcntl.flock(file, fcntl.LOCK_SH)
    return file


def _release(file: BinaryIO) -> None:
    """Closes the file, and removes it unless another process holds a lock on it."""
    with file, suppress(BlockingIOError, FileNotFoundError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        os.unlink(file.name)


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if type(value) is torch.Tensor:  # Tensors are never pickled out of band.
            return torch.from_numpy, (value.numpy(force=True),)
        return NotImplemented


class _ValuePickler(_Pickler):
    """For hashing: leaves out what pandas has cached, which differs by process."""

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
