"""The members of a model file that hold the event log, the ids and the items."""

import json
import math
from collections.abc import Callable
from dataclasses import fields
from datetime import date, datetime
from decimal import Decimal
from typing import Any
from uuid import UUID
from zipfile import ZipFile

import numpy as np
import numpy.lib.format as npy
import pandas as pd
from pandas.api.types import infer_dtype

from ...data import IdMap
from ...events.content import ROLES, property_names, stack_vectors, typed
from ...events.event_log import EventLog
from ...events.feedback import Feedback
from ...events.ids import index_ids
from ...events.seen_only import SeenOnly
from ...events.words import Words

_NUMBERS = ('position', 'release')

#: An id or label of a type that JSON lacks is stored as `{tag: content}`. Each tag
#: has a type, a function that writes the content and one that reads it.
_TAGS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    'tuple': (tuple, lambda x: [*map(encode, x)], lambda x: tuple(map(decode, x))),
    'bytes': (bytes, bytes.hex, bytes.fromhex),
    'uuid': (UUID, str, UUID),
    'decimal': (Decimal, str, Decimal),
    'float': (float, str, float),
    'datetime': (datetime, lambda x: x.isoformat(), pd.Timestamp),
    'date': (date, date.isoformat, date.fromisoformat),  # After its subclass, datetime.
}


def log_documents(log: EventLog) -> dict[str, Any]:
    """The JSON members of a log, by their names."""
    items = {
        'id': log.item_ids.raw,
        **{k: x for k, x in log.items.items() if k in ROLES},
    }
    items.pop('features', None)
    properties = {name: log.items[name] for name in property_names(log.items)}
    feedback, seen = log.feedback, log.seen_only
    return {
        'users.json': _encode_columns({'id': log.user_ids.raw}),
        'items.json': _encode_columns(items),
        'properties.json': _encode_columns(properties),
        'seen_only.json': _encode_columns(
            {'user': seen.user_ids.raw, 'item': seen.item_ids.raw}
        ),
        'feedback.json': {
            'scale': feedback.scale,
            'kinds': None if feedback.kinds is None else feedback.kinds.raw.tolist(),
            'predict': feedback.predict,
        },
    }


def log_arrays(log: EventLog) -> dict[str, np.ndarray]:
    """The array members of a log, by their names without `.npy`."""
    arrays = {f'events/{name}': column for name, column in log.columns.items()}
    arrays |= {f'seen_only/{name}': x for name, x in log.seen_only.columns.items()}
    if log.words is not None:
        arrays |= {f'words/{name}': x for name, x in vars(log.words).items()}
    if (vectors := stack_vectors(log.items)) is not None:
        arrays['items/features'] = vectors
    return arrays


def read_log(archive: ZipFile) -> EventLog:
    """The inverse of `log_documents` and `log_arrays`."""
    users, items = (_read_columns(archive, x) for x in ('users.json', 'items.json'))
    user_ids, item_ids = (
        IdMap(index_ids(table.pop('id').tolist())) for table in (users, items)
    )
    table = pd.DataFrame({name: x.where(x.notna()) for name, x in items.items()})
    table = table.astype({name: float for name in _NUMBERS if name in table})
    if 'title' in table:
        title = table['title']
        # With missing titles in the column, pandas would turn 1984 into 1984.0.
        has_gaps = title.hasnans and infer_dtype(title) == 'integer'
        table['title'] = typed(title) if has_gaps else title.infer_objects()
    if 'items/features.npy' in archive.namelist():
        table['features'] = _read_vectors(archive, len(item_ids))
    if 'properties.json' in archive.namelist():
        for name, column in _read_columns(archive, 'properties.json').items():
            # Format 2 could have a property `withdrawn`, which only filtered lists.
            table[name + '_' * (name in ROLES)] = typed(column.set_axis(table.index))
    feedback = _read_feedback(archive)
    columns = {
        name: read_array(archive, f'events/{name}')
        for name in ('user', 'item', 'time', *feedback.names)
        if name != 'time' or 'events/time.npy' in archive.namelist()
    }
    _check_log(EventLog(columns, table, user_ids, item_ids, feedback=feedback))
    for name in ('user', 'item'):
        columns[name] = columns[name].astype(np.int32, casting='same_kind', copy=False)
    words, seen = _read_words(archive, len(table)), _read_seen(archive, columns)
    return EventLog(columns, table, user_ids, item_ids, words, feedback, seen)


def _read_seen(archive: ZipFile, events: dict[str, np.ndarray]) -> SeenOnly:
    if 'seen_only.json' not in archive.namelist():
        return SeenOnly()
    raw = _read_columns(archive, 'seen_only.json')
    ids = {name: IdMap(index_ids(raw[name].tolist())) for name in ('user', 'item')}
    if len(ids['user']) == 0:
        return SeenOnly()
    names = [name for name in (*ids, 'time') if name in events]
    columns = {name: read_array(archive, f'seen_only/{name}') for name in names}
    if not (
        all(x.shape == (columns['user'].size,) for x in columns.values())
        and all(columns[x].dtype == np.int32 for x in ids)
        and all(0 <= columns[x].min() <= columns[x].max() < len(ids[x]) for x in ids)
        and all(np.isfinite(x).all() for x in columns.values())
        and (np.diff(columns['user']) >= 0).all()
    ):
        raise ValueError('Its seen rows, users and items do not fit together')
    return SeenOnly(columns, *ids.values())


def _read_columns(archive: ZipFile, member: str) -> dict[str, pd.Series]:
    return {
        name: pd.Series([*map(decode, values)], dtype=object)
        for name, values in json.loads(archive.read(member)).items()
    }


def _read_feedback(archive: ZipFile) -> Feedback:
    if 'feedback.json' not in archive.namelist():
        return Feedback()
    stored = json.loads(archive.read('feedback.json'))
    scale, kinds, predict = (stored[x] for x in ('scale', 'kinds', 'predict'))
    return Feedback(
        scale and (float(scale[0]), float(scale[1])),
        kinds and IdMap(kinds),
        predict and tuple(predict),
    )


def _read_vectors(archive: ZipFile, num_items: int) -> pd.Series:
    matrix = read_array(archive, 'items/features').astype(np.float32, casting='no')
    is_given = np.isfinite(matrix).all(axis=1)
    if matrix.ndim != 2 or len(matrix) != num_items:
        raise ValueError('Its vectors do not fit its items')
    matrix.flags.writeable = False
    return pd.Series(list(matrix), dtype=object).where(is_given)


def _read_words(archive: ZipFile, num_items: int) -> Words | None:
    if 'words/word.npy' not in archive.namelist():
        return None
    words = Words(*(read_array(archive, f'words/{x.name}') for x in fields(Words)))
    if not (
        [x.dtype for x in vars(words).values()] == [np.int32, np.float32] * 2
        and words.word.shape == words.weight.shape == (num_items, words.word.shape[1])
        and words.idf.shape == (len(words.vocabulary) + 1,)
        and (words.weight >= 0).all()
    ):
        raise ValueError('Its words do not fit its items')
    return words


def _check_log(log: EventLog) -> None:
    user, item = log.columns['user'], log.columns['item']
    kind = log.columns.get('kind', np.zeros(1, np.int32))
    if not (
        all(column.shape == (len(log),) for column in log.columns.values())
        and 0 <= user.min() <= user.max() < len(log.user_ids)
        and 0 <= item.min() <= item.max() < len(log.item_ids)
        and len(log.items[['series', 'position']]) == len(log.item_ids)
        and np.isfinite(log.items['position'][log.items['series'].notna()]).all()
        and (log.time is None or log.time.dtype in (np.int64, np.float64))
        and -1 <= kind.min() <= kind.max() < max(len(log.feedback.kinds or ()), 1)
        and kind.dtype == np.int32
        and log.oldest_first() is log
        and (log.time is None or np.isfinite(log.time[[0, -1]]).all())
    ):
        raise ValueError('Its events, users and items do not fit together')


def read_array(archive: ZipFile, name: str) -> np.ndarray:
    """Reads the member `NAME.npy`, without pickles and in native byte order."""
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


def encode(value: Any) -> Any:
    """Returns `value` in a form that JSON can hold. Any missing value is `None`."""
    if isinstance(value, str | int):
        return value
    if pd.isna(value) is True:
        return None
    if isinstance(value, np.generic):
        is_time = isinstance(value, np.datetime64)
        return encode(pd.Timestamp(value) if is_time else value.item())
    if isinstance(value, float) and math.isfinite(value):
        return value
    for tag, (kind, write, _) in _TAGS.items():
        if isinstance(value, kind):
            return {tag: write(value)}
    raise TypeError(
        f'A model file cannot hold {value!r}, of the type {type(value).__name__}: '
        f'use text, numbers, dates, UUIDs, bytes or tuples of those'
    )


def decode(value: Any) -> Any:
    """The inverse of `encode`."""
    if isinstance(value, list):
        raise TypeError('A list cannot be an id or a label')
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    return _TAGS[tag][2](content)
