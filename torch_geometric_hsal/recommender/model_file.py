"""Writes and reads the format that docs/model-file.md lays down."""

import json
import zlib
from dataclasses import asdict, fields
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple
from zipfile import BadZipFile, ZipFile, ZipInfo

import numpy as np
import pandas as pd
import torch

from ..data import IdMap, Schema
from ..data.event_log import EventLog
from ..data.ids import index_ids
from .atomic import replacing
from .network import Network
from .settings import Settings
from .training import Training
from .values import decode, encode
from .weights import USER_TABLE

VERSION = 1

#: The first member. Its name stands near the start, where cutting a file leaves it.
_HEADER = 'hsal.json'
_NAME_OFFSET = 30
_NUMBERS = ('position', 'release')


class Contents(NamedTuple):
    """What a model file holds. `settings` are as given, before `Settings.for_log`."""

    preset: str
    settings: Settings
    training: Training
    metadata: dict[str, Any]
    network: Network
    log: EventLog


def write(path: Path, contents: Contents) -> None:
    """Replaces the file at `path`, at once or not at all."""
    log, weights = contents.log, contents.network.state_dict()
    if USER_TABLE in weights:
        weights[USER_TABLE] = weights[USER_TABLE][: len(log.user_ids)]
    _check_metadata(contents.metadata)
    header = {
        'version': VERSION,
        'written_by': version('torch_geometric_hsal'),
        'preset': contents.preset,
        'given_settings': _encode_settings(contents.settings),
        'settings': _encode_settings(contents.network.settings),
        'training': asdict(contents.training),
        'metadata': contents.metadata,
    }
    items = {'id': log.item_ids.raw, **dict(log.items.items())}
    documents = {
        _HEADER: header,
        'users.json': _encode_columns({'id': log.user_ids.raw}),
        'items.json': _encode_columns(items),
    }
    arrays = {
        'events/user': log.user.astype('<i4'),
        'events/item': log.item.astype('<i4'),
        **({} if log.time is None else {'events/time': log.time}),
        **{f'weights/{name}': x.cpu().numpy() for name, x in weights.items()},
    }
    # A bare `ZipInfo` has a fixed date, so that equal models give equal files.
    with replacing(path) as file, ZipFile(file, 'w') as archive:
        for name, document in documents.items():
            archive.writestr(ZipInfo(name), json.dumps(document, allow_nan=False))
        for name, array in arrays.items():
            with archive.open(ZipInfo(f'{name}.npy'), 'w', force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read(path: Path) -> Contents:
    """Raises `ValueError`, naming the cause, for a file that is no whole model."""
    with path.open('rb') as file:
        _check_start(path, file)
        try:
            with ZipFile(file) as archive:
                return _read(path, archive)
        except _TooNewError as error:
            raise ValueError(str(error)) from None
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


class _TooNewError(Exception):
    def __init__(self, path: Path, what: str) -> None:
        super().__init__(
            f'{path} comes from a newer release and has {what}: upgrade '
            f'torch_geometric_hsal to read it'
        )


def _check_start(path: Path, file: BinaryIO) -> None:
    start = file.read(_NAME_OFFSET + len(_HEADER))
    if not start:
        raise ValueError(f'{path} is empty, so it is no model file or was cut off')
    is_zip = b'PK\x03\x04'.startswith(start[:4])
    if not (is_zip and _HEADER.encode().startswith(start[_NAME_OFFSET:])):
        raise ValueError(f'{path} is not a model file of torch_geometric_hsal')


def _read(path: Path, archive: ZipFile) -> Contents:
    header = json.loads(archive.read(_HEADER))
    if header['version'] > VERSION:
        raise _TooNewError(path, f'format version {header["version"]}, not {VERSION}')
    known = {field.name for field in fields(Settings)}
    for name in header['settings'].keys() - known:
        raise _TooNewError(path, f'the setting {name!r}')
    # Reading an array need not reach its end, where its checksum is compared.
    if (damaged := archive.testzip()) is not None:
        raise BadZipFile(f'{damaged} fails its checksum')

    log = _read_log(archive)
    with torch.random.fork_rng(devices=[]):
        sizes = (len(log.user_ids), len(log.item_ids))
        network = Network(Settings(**header['settings']), Schema(), *sizes)
    network.load_state_dict(
        {
            name: torch.from_numpy(_read_array(archive, f'weights/{name}'))
            for name in network.state_dict()
        }
    )
    training = {f.name: header['training'][f.name] for f in fields(Training)}
    training['curve'] = [tuple(point) for point in training['curve']]
    return Contents(
        header['preset'],
        Settings(**header['given_settings']),
        Training(**training),
        dict(header['metadata']),
        network.eval(),
        log,
    )


def _read_log(archive: ZipFile) -> EventLog:
    users, items = (
        {
            name: pd.Series([*map(decode, values)], dtype=object)
            for name, values in json.loads(archive.read(member)).items()
        }
        for member in ('users.json', 'items.json')
    )
    user_ids, item_ids = (
        IdMap(index_ids(table.pop('id').tolist())) for table in (users, items)
    )
    table = pd.DataFrame({name: x.where(x.notna()) for name, x in items.items()})
    table = table.astype({name: float for name in _NUMBERS if name in table})
    if 'title' in table:
        table['title'] = table['title'].infer_objects()
    user, item = (
        _read_array(archive, f'events/{name}').astype(np.int64, casting='safe')
        for name in ('user', 'item')
    )
    time = None
    if 'events/time.npy' in archive.namelist():
        time = _read_array(archive, 'events/time')
    log = EventLog(user, item, time, table, user_ids, item_ids)
    _check_log(log)
    return log


def _check_log(log: EventLog) -> None:
    columns = [x for x in (log.user, log.item, log.time) if x is not None]
    if not (
        all(column.shape == (len(log),) for column in columns)
        and 0 <= log.user.min() <= log.user.max() < len(log.user_ids)
        and 0 <= log.item.min() <= log.item.max() < len(log.item_ids)
        and len(log.items[['series', 'position']]) == len(log.item_ids)
        and log.oldest_first() is log
    ):
        raise ValueError('Its events, users and items do not fit together')


def _read_array(archive: ZipFile, name: str) -> np.ndarray:
    with archive.open(f'{name}.npy') as member:
        return np.lib.format.read_array(member, allow_pickle=False)


def _encode_settings(settings: Settings) -> dict[str, Any]:
    return {name: encode(value) for name, value in asdict(settings).items()}


def _encode_columns(columns: dict[str, Any]) -> dict[str, list[Any]]:
    return {name: [*map(encode, x.tolist())] for name, x in columns.items()}


def _check_metadata(metadata: Any) -> None:
    try:
        if not isinstance(metadata, dict):
            raise TypeError(f'it is a {type(metadata).__name__}')
        json.dumps(metadata, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"'metadata' must be a dict that JSON can hold: {error}"
        ) from None
