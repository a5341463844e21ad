"""Hands an index to other processes through shared memory, as torch does tensors.

A forked loader worker shares its parent's arrays anyway. A spawned one would copy them.
"""

from collections.abc import Callable
from multiprocessing.reduction import ForkingPickler
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .index import Catalogue, GraphIndex, Log


def _reduce(index: GraphIndex) -> tuple[Any, ...]:
    shared: dict[int, Tensor] = {}  # `log` and `public` may be one.

    def share(array: np.ndarray) -> Tensor:
        if isinstance(array.base, Tensor) and array.base.is_shared():
            return array.base
        if id(array) not in shared:
            shared[id(array)] = torch.from_numpy(array).share_memory_()
        return shared[id(array)]

    state = _convert(vars(index), np.ndarray, share)
    # This process moves over too, so that the next worker gets the same memory.
    vars(index).update(_convert(state, Tensor, Tensor.numpy))
    return _rebuild, (state,)


def _rebuild(state: dict[str, Any]) -> GraphIndex:
    index = GraphIndex.__new__(GraphIndex)
    vars(index).update(_convert(state, Tensor, Tensor.numpy))
    return index


def _convert(state: dict[str, Any], kind: type, change: Callable) -> dict[str, Any]:
    def convert(value: Any) -> Any:
        if isinstance(value, Log | Catalogue):
            return type(value)(*map(change, value))
        return change(value) if isinstance(value, kind) else value

    return {name: convert(value) for name, value in state.items()}


ForkingPickler.register(GraphIndex, _reduce)
