"""Hands a store to other processes through shared memory, as torch does tensors.

A forked loader worker shares its parent's arrays anyway. A spawned one would copy them.
"""

from collections.abc import Callable
from multiprocessing.reduction import ForkingPickler
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .catalogue import Catalogue
from .index import EventIndex
from .store import EventStore


def _reduce(store: EventStore) -> tuple[Any, ...]:
    shared: dict[int, Tensor] = {}  # `index` and `public` may be one.

    def share(array: np.ndarray) -> Tensor:
        if isinstance(array.base, Tensor) and array.base.is_shared():
            return array.base
        if id(array) not in shared:
            shared[id(array)] = torch.from_numpy(array).share_memory_()
        return shared[id(array)]

    state = _convert(vars(store), np.ndarray, share)
    # This process moves over too, so that the next worker gets the same memory.
    vars(store).update(_convert(state, Tensor, Tensor.numpy))
    return _rebuild, (state,)


def _rebuild(state: dict[str, Any]) -> EventStore:
    store = EventStore.__new__(EventStore)
    vars(store).update(_convert(state, Tensor, Tensor.numpy))
    return store


def _convert(value: Any, kind: type, change: Callable) -> Any:
    if isinstance(value, dict):
        return {name: _convert(x, kind, change) for name, x in value.items()}
    if isinstance(value, EventIndex | Catalogue):
        return type(value)(*map(change, value))
    return change(value) if isinstance(value, kind) else value


ForkingPickler.register(EventStore, _reduce)
