"""What is to be predicted, and the checks of such tensors against a store."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .store import END, EventStore


@dataclass(frozen=True, eq=False)
class Targets:
    """Questions of the form "what does this user take after this cutoff?".

    Indexing with a slice, a mask or indices gives a subset.

    Args:
        user: The users.
        cutoff: For each, the ordinal of the last event that may be used.
        item: The answers, where they are known. (default: :obj:`None`)
        time: When each is asked, which only decides what has been released.
            :obj:`None` is the time of the cutoff. (default: :obj:`None`)
    """

    user: Tensor
    cutoff: Tensor
    item: Tensor | None = None
    time: Tensor | None = None

    def __post_init__(self) -> None:
        shapes = {
            name: tuple(value.shape) if isinstance(value, Tensor) else None
            for name, value in self.tensors().items()
        }
        if len(set(shapes.values())) > 1 or len(shapes.get('user') or ()) != 1:
            raise ValueError(f'Expected 1-D tensors of one length, got {shapes}')

    def __len__(self) -> int:
        return len(self.user)

    def __getitem__(self, index: Any) -> 'Targets':
        return Targets(**{k: x[index].reshape(-1) for k, x in self.tensors().items()})

    def tensors(self) -> dict[str, Tensor]:
        """The arguments that were given, by name.

        :meta private:
        """
        given = {k: getattr(self, k) for k in ('user', 'cutoff', 'item', 'time')}
        return {name: x for name, x in given.items() if x is not None}

    def check(self, index: EventStore) -> None:
        """Raises `ValueError` unless the users, items and moments fit the graph."""
        check_index(self.user, index.num_users, "The targets' 'user'")
        check_index(self.cutoff, END + 1, "The targets' 'cutoff'", low=-1)
        if self.item is not None:
            check_index(self.item, index.num_items, "The targets' 'item'")
        check_cutoffs(index, self.cutoff.cpu().numpy())
        if self.time is not None:
            check_times(index, to_numpy(self.time))


def check_cutoffs(store: EventStore, cutoff: np.ndarray) -> None:
    """Refuses a time in place of an ordinal, which would show the whole future.

    A number after the last event's time means the end of the log either way.
    """
    if len(store) == 0:
        return
    first, last = store.columns['time'][[0, -1]]
    is_time = (max(_ordinal_bound(store), first / 2) < cutoff) & (cutoff <= last)
    if (is_time := is_time & (cutoff < END)).any():
        raise ValueError(
            f'The cutoff {cutoff[is_time][0]} looks like a time, but must be an '
            f"event's ordinal, and the last is {store.last_ordinal}. PyG's loaders "
            f"take times if the sampler has time_attr='time'."
        )


def check_times(store: EventStore, time: np.ndarray) -> None:
    """Refuses an ordinal in place of a time, if the log's times are all far larger."""
    if len(store) == 0:
        return
    first, bound = store.columns['time'][0], _ordinal_bound(store)
    is_ordinal = (time > 0) & (time <= bound)
    if first > max(2 * bound, 1000) and is_ordinal.any():
        raise ValueError(
            f"The time {time[is_ordinal][0]} looks like an ordinal, as the events' "
            f"times begin at {first}. PyG's loaders take cutoffs if the sampler has "
            f"time_attr='ordinal'."
        )


def _ordinal_bound(store: EventStore) -> int:
    """The largest plausible ordinal, as a split's graph lacks the log's last ones."""
    return 2 * store.last_ordinal + 10


def to_numpy(tensor: Tensor) -> np.ndarray:
    """A tensor of any device and layout as an array that kernels take."""
    if tensor.is_floating_point():  # numba has no half precision.
        tensor = tensor.double()
    return np.ascontiguousarray(tensor.detach().cpu().numpy())


def check_index(index: Tensor, size: int, name: str, low: int = 0) -> None:
    """Raises `ValueError` unless `index` has integers from `low` to `size - 1`."""
    if index.is_floating_point() or index.dtype == torch.bool:
        raise ValueError(f'{name} must hold integers, not {index.dtype}')
    if index.numel() > 0:
        least, most = index.aminmax()
        if int(least) < low or int(most) >= size:
            bad = (index.long() < low) | (index.long() > size - 1)
            refuse_entry(bad, index, name, f'it must be from {low} to {size - 1}')


def refuse_entry(bad: Tensor, values: Tensor, name: str, problem: str) -> None:
    if bad.any():
        at = int(bad.nonzero()[0, 0])
        raise ValueError(f'{name} has {values[at].tolist()} at entry {at}: {problem}')
