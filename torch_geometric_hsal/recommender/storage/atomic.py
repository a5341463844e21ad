import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def check_writable(path: Path) -> None:
    """Raises an `OSError` that names the cause if `replacing` is bound to fail."""
    folder = path.resolve().parent
    if path.is_dir():
        raise IsADirectoryError(f'Cannot write {path}: it is a folder')
    if path.exists() and not path.is_file():
        raise OSError(f'Cannot write {path}: it is no ordinary file')
    if not folder.is_dir():
        raise FileNotFoundError(f'Cannot write {path}: there is no folder {folder}')
    if not os.access(folder, os.W_OK):
        raise PermissionError(f'Cannot write {path}: its folder is read-only')


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole and on the disk."""
    check_writable(path)
    path = path.resolve()  # A link stays a link.
    partial = path.with_name(f'.{path.name[:40]}.{uuid.uuid4().hex[:8]}.partial')
    try:
        with partial.open('xb') as file:
            if path.exists():
                shutil.copymode(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
