"""Writes and reads the ZIP archive that docs/model-file.md describes."""

import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import BadZipFile, ZipFile, ZipInfo

import numpy as np

from ... import __version__
from ..._atomic import replacing
from ...events.event_log import EventLog
from ..forgotten import Forgotten
from .contents import Contents, NotKnownError, forgotten_of, from_members, to_members
from .members import read_log

VERSION = 3

#: The first member. Its name is near the start, so it identifies a truncated file too.
_HEADER = 'hsal.json'
_NAME_OFFSET = 30


class NewerFileError(ValueError):
    """An intact model file that needs a newer release."""


def write(path: Path, contents: Contents) -> None:
    """Replaces the file at `path` atomically."""
    _check_metadata(contents.metadata)
    header, documents, arrays = to_members(contents)
    about = {'version': VERSION, 'written_by': __version__}
    documents = {_HEADER: about | header, **documents}
    # A bare `ZipInfo` has a fixed date, so that equal models give equal files.
    with replacing(path, private=True) as file, ZipFile(file, 'w') as archive:
        for name, document in documents.items():
            archive.writestr(ZipInfo(name), json.dumps(document, allow_nan=False))
        for name, array in arrays.items():
            with archive.open(ZipInfo(f'{name}.npy'), 'w', force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read(path: Path) -> Contents:
    """Raises `ValueError`, naming the cause, if the file is not an intact model."""
    with _opened(path) as (archive, header):
        # zipfile checks a member only when it is read to the end, which NumPy may skip.
        if (damaged := archive.testzip()) is not None:
            raise BadZipFile(f'{damaged} fails its checksum')
        return from_members(archive, header)


def read_forgotten(path: Path) -> Forgotten:
    """Reads only the record of what was forgotten, even if the rest is damaged."""
    with _opened(path) as (archive, header):
        return forgotten_of(archive, header)


def read_just_log(path: Path) -> EventLog:
    """Reads only the log, which works even if a candidate source is unknown."""
    with _opened(path) as (archive, _):
        return read_log(archive)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[ZipFile, dict[str, Any]]]:
    """Yields the archive and its header, and turns read errors into `ValueError`."""
    with path.open('rb') as file:
        _check_start(path, file)
        try:
            with ZipFile(file) as archive:
                _check_packing(archive, os.fstat(file.fileno()).st_size)
                header = json.loads(archive.read(_HEADER))
                if (found := header['version']) > VERSION:
                    raise NotKnownError(f'format version {found}, not {VERSION}')
                yield archive, header
        except NotKnownError as error:
            raise NewerFileError(f'{path} {error}') from None
        except (
            BadZipFile,
            EOFError,
            OSError,
            zlib.error,
            ArithmeticError,
            AttributeError,
            LookupError,
            RuntimeError,
            TypeError,
            ValueError,
        ) as error:
            raise ValueError(
                f'{path} is cut off or damaged: copy it again, or fit a new model'
            ) from error


def _check_start(path: Path, file: BinaryIO) -> None:
    start = file.read(_NAME_OFFSET + len(_HEADER))
    if not start:
        raise ValueError(f'{path} is empty, so it is no model file or was cut off')
    is_zip = b'PK\x03\x04'.startswith(start[:4])
    if not (is_zip and _HEADER.encode().startswith(start[_NAME_OFFSET:])):
        raise ValueError(f'{path} is not a model file of torch_geometric_hsal')


def _check_packing(archive: ZipFile, size: int) -> None:
    """Refuses a ZIP bomb. A real model, if compressed, shrinks far less."""
    if sum(member.file_size for member in archive.infolist()) > 100 * size + 2**26:
        raise BadZipFile('It claims to unpack to over 100 times its size')


def _check_metadata(metadata: Any) -> None:
    try:
        if not isinstance(metadata, dict):
            raise TypeError(f'it is a {type(metadata).__name__}')
        json.dumps(metadata, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"'metadata' must be a dict that JSON can hold: {error}"
        ) from None
