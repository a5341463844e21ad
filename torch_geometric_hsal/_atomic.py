"""Replaces a file atomically, and keeps its access rights."""

import errno
import glob
import os
import stat
import tempfile
import uuid
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

#: The extended attribute in which Linux keeps a file's access control list.
_ACL = 'system.posix_acl_access'


def check_writable(path: Path) -> None:
    """Raises an `OSError` that names the cause if `replacing` is bound to fail."""
    folder = path.resolve().parent
    if path.is_dir():
        raise IsADirectoryError(f'Cannot write {path}: it is a folder')
    if path.exists() and not path.is_file():
        raise OSError(f'Cannot write {path}: it is no ordinary file')
    if not folder.is_dir():
        raise FileNotFoundError(f'Cannot write {path}: there is no folder {folder}')
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise type(error)(
            f'Cannot write {path}: its folder is read-only or full ({error.strerror})'
        ) from None
    is_sticky = folder.stat().st_mode & stat.S_ISVTX  # As /tmp is.
    owners = [x.stat().st_uid for x in (folder, path) if x.exists()]
    if is_sticky and path.exists() and os.geteuid() not in (0, *owners):
        raise PermissionError(f'Cannot write {path}: only its owner may replace it')


@contextmanager
def replacing(path: Path, private: bool = False) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete and synced to disk.

    It gets the access rights of the file that it replaces. If there is none, a
    `private` one is its owner's alone. An `OSError` on the way, as from a full disk,
    names `path`.
    """
    check_writable(path)
    target = path.resolve()  # Replace what a link points to, not the link.
    partial = target.with_name(f'{_prefix(target)}{uuid.uuid4().hex[:8]}.partial')
    opener = open_private if private or target.exists() else None
    try:
        with open(partial, 'xb', opener=opener) as file:
            yield file
            file.flush()
            if target.exists():
                _copy_access(target, partial)
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def open_private(path: str, flags: int) -> int:
    """An `opener` for `open`: only its owner may read a file that it creates."""
    return os.open(path, flags, 0o600)


def partial_files(path: Path) -> list[Path]:
    """The temporary files that killed processes left while replacing `path`."""
    target = path.resolve()
    pattern = f'{glob.escape(_prefix(target))}{"[0-9a-f]" * 8}.partial'
    return list(target.parent.glob(pattern))


def _prefix(target: Path) -> str:
    """How a partial file's name begins. A long name is cut, and gets a checksum."""
    name = target.name
    checksum = f'{zlib.crc32(os.fsencode(name)):08x}' if len(name) >= 40 else ''
    return f'.{name[:40]}{checksum}.'


def _copy_access(source: Path, copy: Path) -> None:
    """Gives `copy` the owner, group, mode and ACL of `source`, or else less access."""
    old, new = source.stat(), copy.stat()
    if old.st_gid != new.st_gid:
        with suppress(OSError):  # Only members of the group may do this.
            os.chown(copy, -1, old.st_gid)
    if old.st_uid != new.st_uid:
        with suppress(OSError):  # Only root may do this.
            os.chown(copy, old.st_uid, -1)
    new, mode, acl = copy.stat(), stat.S_IMODE(old.st_mode), _acl_of(source)
    if old.st_gid != new.st_gid:
        # The group has other members now, so group and others get what both had.
        shared = 0 if acl else mode & mode >> 3 & 0o007
        mode, acl = mode & 0o700 | shared << 3 | shared, None
    if acl:
        os.setxattr(copy, _ACL, acl)
    elif _acl_of(copy):  # Inherited from the folder; `chmod` would activate it.
        os.removexattr(copy, _ACL)
    copy.chmod(mode)
    if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
        warnings.warn(
            f'{source} passes from the owner and group {old.st_uid}:{old.st_gid} to '
            f'{new.st_uid}:{new.st_gid}, as this user may not keep them. Its mode is '
            f'{mode:04o}',
            stacklevel=6,
        )


def _acl_of(path: Path) -> bytes | None:
    if not hasattr(os, 'getxattr'):  # Only Linux has it.
        return None
    try:
        return os.getxattr(path, _ACL)
    except OSError as error:
        if error.errno in (errno.ENODATA, errno.ENOTSUP):
            return None
        raise
