"""Lengthens a column without copying it each time."""

from weakref import WeakValueDictionary

import numpy as np

#: By their `id`, the columns that end where the unused room of their `base` begins.
_WITH_ROOM: WeakValueDictionary[int, np.ndarray] = WeakValueDictionary()


def extended(column: np.ndarray, added: np.ndarray) -> np.ndarray:
    """`np.append(column, added)`. No array that anyone holds is written to.

    A result has spare room behind it, which the first call that extends it takes.
    """
    size, dtype = len(column) + len(added), np.result_type(column, added)
    room = column.base if _WITH_ROOM.pop(id(column), None) is column else None
    if room is None or len(room) < size or room.dtype != dtype:
        room = np.empty(size + size // 8, dtype)
        room[: len(column)] = column
    longer = room[:size]
    longer[len(column) :] = added
    _WITH_ROOM[id(longer)] = longer
    return longer
