"""Writes a file whole or not at all."""

import glob
import os
import stat
import uuid
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
    """A file that takes the place of `path` once it is whole and on the disk.

    An `OSError` on the way, as from a full disk, names `path`.
    """
    check_writable(path)
    target = path.resolve()  # A link stays a link.
    partial = target.with_name(f'{_prefix(target)}{uuid.uuid4().hex[:8]}.partial')
    try:
        with partial.open('xb') as file:
            if target.exists():
                _copy_access(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def partial_files(path: Path) -> list[Path]:
    """What `replacing` has left of `path` in processes that were killed."""
    target = path.resolve()
    prefixes = {
        _prefix(target),
        f'.{target.name[:40]}.',
    }  # The second is release 0.1's.
    patterns = (f'{glob.escape(x)}{"[0-9a-f]" * 8}.partial' for x in prefixes)
    return [file for pattern in patterns for file in target.parent.glob(pattern)]


def _prefix(target: Path) -> str:
    """How a partial file's name begins. A long name is cut, and gets a checksum."""
    name = target.name
    checksum = f'{zlib.crc32(os.fsencode(name)):08x}' if len(name) >= 40 else ''
    return f'.{name[:40]}{checksum}.'


def _copy_access(source: Path, copy: Path) -> None:
    """Gives `copy` the owner, group and permissions of `source`, where it may."""
    old, new = source.stat(), copy.stat()
    if old.st_gid != new.st_gid:
        with suppress(OSError):  # Members of the group may.
            os.chown(copy, -1, old.st_gid)
    if old.st_uid != new.st_uid:
        with suppress(OSError):  # Only root may.
            os.chown(copy, old.st_uid, -1)
    copy.chmod(stat.S_IMODE(old.st_mode))
    new = copy.stat()
    if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
        warnings.warn(
            f'{source} passes from the owner and group {old.st_uid}:{old.st_gid} to '
            f'{new.st_uid}:{new.st_gid}, as this user may not keep them',
            stacklevel=6,
        )
