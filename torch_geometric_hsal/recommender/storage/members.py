"""The members of a model file that hold the log, and its arrays."""

import json
import math
import re
from typing import Any
from zipfile import ZipFile

import numpy as np
import numpy.lib.format as npy
import pandas as pd

from ...data import IdMap
from ...data.event_log import EventLog
from ...data.ids import index_ids
from .values import decode, encode

_NUMBERS = ('position', 'release')


def log_documents(log: EventLog) -> dict[str, Any]:
    """The ids and the items, as JSON can hold them."""
    items = {'id': log.item_ids.raw, **dict(log.items.items())}
    return {
        'users.json': _encode_columns({'id': log.user_ids.raw}),
        'items.json': _encode_columns(items),
    }


def log_arrays(log: EventLog) -> dict[str, np.ndarray]:
    return {f'events/{name}': column for name, column in log.columns.items()}


def weight_names(archive: ZipFile) -> list[str]:
    """`NAME` for each member `weights/NAME.npy`."""
    found = (re.fullmatch(r'weights/(.+)\.npy', name) for name in archive.namelist())
    return [match[1] for match in found if match]


def read_log(archive: ZipFile) -> EventLog:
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
    columns = {
        name: read_array(archive, f'events/{name}')
        for name in ('user', 'item', 'time')
        if name != 'time' or 'events/time.npy' in archive.namelist()
    }
    _check_log(EventLog(columns, table, user_ids, item_ids))
    for name in ('user', 'item'):
        columns[name] = columns[name].astype(np.int32, casting='same_kind', copy=False)
    return EventLog(columns, table, user_ids, item_ids)


def _check_log(log: EventLog) -> None:
    user, item = log.columns['user'], log.columns['item']
    if not (
        all(column.shape == (len(log),) for column in log.columns.values())
        and 0 <= user.min() <= user.max() < len(log.user_ids)
        and 0 <= item.min() <= item.max() < len(log.item_ids)
        and len(log.items[['series', 'position']]) == len(log.item_ids)
        and np.isfinite(log.items['position'][log.items['series'].notna()]).all()
        and (log.time is None or log.time.dtype in (np.int64, np.float64))
        and log.oldest_first() is log
        and (log.time is None or np.isfinite(log.time[[0, -1]]).all())
    ):
        raise ValueError('Its events, users and items do not fit together')


def read_array(archive: ZipFile, name: str) -> np.ndarray:
    with archive.open(f'{name}.npy') as member:
        # NumPy allocates whatever the header claims, before it reads.
        is_first = npy.read_magic(member) == (1, 0)
        read_header = (
            npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
        )
        shape, _, dtype = read_header(member)
        size = archive.getinfo(f'{name}.npy').file_size - member.tell()
        if math.prod(shape) * dtype.itemsize != size or not dtype.itemsize:
            raise ValueError(f'{name} is not of the size that it claims')
        member.seek(0)
        array = npy.read_array(member, allow_pickle=False)
    return array.astype(dtype.newbyteorder('='), copy=False)


def _encode_columns(columns: dict[str, Any]) -> dict[str, list[Any]]:
    return {name: [*map(encode, x.tolist())] for name, x in columns.items()}
