from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .index import END, GraphIndex, history_ends
from .structure import expand_ranges
from .validate import check_index


@dataclass(frozen=True, eq=False)
class Targets:
    """Questions of the form "what does this user take after this cutoff?".

    Indexing with a slice, a mask or indices gives a subset.

    Args:
        user: The users.
        cutoff: For each, the ordinal of the last event that may be used.
        item: The answers, where they are known.
        time: When each is asked, which only decides what has been released.
            By default, the time of the cutoff.
    """

    user: Tensor
    cutoff: Tensor
    item: Tensor | None = None
    time: Tensor | None = None

    def __post_init__(self) -> None:
        shapes = {
            name: tuple(value.shape) if isinstance(value, Tensor) else None
            for name, value in vars(self).items()
            if value is not None
        }
        if len(set(shapes.values())) > 1 or len(shapes.get('user') or ()) != 1:
            raise ValueError(f'Expected 1-D tensors of one length, got {shapes}')

    def __len__(self) -> int:
        return len(self.user)

    def __getitem__(self, index: Any) -> 'Targets':
        columns = {name: x for name, x in vars(self).items() if x is not None}
        return Targets(**{name: x[index].reshape(-1) for name, x in columns.items()})

    def check(self, index: GraphIndex) -> None:
        """Raises `ValueError` unless the users and items are in the graph."""
        check_index(self.user, index.num_users, "The targets' 'user'")
        check_index(self.cutoff, END + 1, "The targets' 'cutoff'", low=-1)
        if self.item is not None:
            check_index(self.item, index.num_items, "The targets' 'item'")


def history_ranges(
    index: GraphIndex, targets: Targets
) -> tuple[np.ndarray, np.ndarray]:
    """Where each target's history starts and ends among the slots of `index.log`."""
    targets.check(index)
    user, cutoff = (
        x.long().contiguous().numpy() for x in (targets.user, targets.cutoff)
    )
    return index.log.user_ptr[user], history_ends(index.log, user, cutoff)


def taken_items(index: GraphIndex, targets: Targets) -> tuple[Tensor, Tensor]:
    """All pairs of a target's number and an item that its user had taken by then."""
    start, end = history_ranges(index, targets)
    item = index.log.item[expand_ranges(start, end - start)]
    row = np.arange(len(targets)).repeat(end - start)
    return torch.from_numpy(row), torch.from_numpy(item).long()


def request_times(index: GraphIndex, targets: Targets) -> np.ndarray:
    """The times at which to judge whether an item is released."""
    if targets.time is None:
        return index.time_at(targets.cutoff.numpy()).astype(np.float64)
    return targets.time.double().numpy()


def is_repeat(index: GraphIndex, targets: Targets) -> Tensor:
    """Whether each target's user had taken its item before."""
    log = index.log
    if targets.item is None or len(log.item) == 0:
        return torch.zeros(len(targets), dtype=torch.bool)
    targets.check(index)
    pairs = log.user.astype(np.int64) * index.num_items + log.item
    pairs, first = np.unique(pairs, return_index=True)
    wanted = (targets.user.long() * index.num_items + targets.item).numpy()
    at = np.searchsorted(pairs, wanted).clip(max=len(pairs) - 1)
    known = log.ordinal[first[at]] <= targets.cutoff.numpy()
    return torch.from_numpy((pairs[at] == wanted) & known)
