"""The order of the targets in an epoch, and their shares among processes."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Sampler

from ..data import Targets
from ..events.index import expand_ranges
from ..sampler.arguments import check_count


def count_batches(num_targets: int, batch_size: int) -> int:
    """The steps of an epoch, in each of any number of processes."""
    return math.ceil(num_targets / batch_size)


class RunBatches(Sampler[Tensor]):
    """Yields batches of target indices. Shuffling keeps each *run* together.

    A run is up to `run_length` consecutive targets of one user. It yields only the
    targets of process `rank`, in as many batches as all targets would fill. If they are
    sorted by user and cutoff, its memory grows with the runs and not with the targets.
    """

    def __init__(
        self,
        targets: Targets,
        batch_size: int,
        shuffle: bool,
        run_length: int,
        generator: torch.Generator | None = None,
        rank: int = 0,
        world_size: int = 1,
    ) -> None:
        self.batch_size = check_count('batch_size', batch_size, least=1)
        self.shuffle = shuffle
        self.generator = generator
        self.num_targets = len(targets)
        user, cutoff = targets.user.numpy(), targets.cutoff.numpy()
        self.order = order_by_user(user, cutoff) if shuffle else None
        if self.order is not None:
            user = user[self.order]
        stop = 1 + np.flatnonzero(np.append(user[1:] != user[:-1], len(user) > 0))
        size = np.diff(stop, prepend=0)
        is_own = _assign(user[stop - 1], size, rank, world_size)
        stop, size = stop[is_own], size[is_own]
        self.num_own = int(size.sum())
        # Runs are counted from the end, so the short one comes first, where its
        # timeline needs no earlier events.
        count = -(-size // run_length)
        to_go = run_length * -expand_ranges(1 - count, count)
        self.run_stop = stop.repeat(count) - to_go
        self.run_size = np.minimum(size.repeat(count) - to_go, run_length)

    def __iter__(self) -> Iterator[Tensor]:
        runs = np.arange(len(self.run_stop))
        if self.shuffle:
            runs = torch.randperm(len(runs), generator=self.generator).numpy()
        ends = self.run_size[runs].cumsum()
        for step in range(len(self)):
            place = np.arange(self._cut(step), self._cut(step + 1)) % self.num_own
            at = ends.searchsorted(place, side='right')
            number = self.run_stop[runs[at]] - (ends[at] - place)
            yield torch.from_numpy(number if self.order is None else self.order[number])

    def __len__(self) -> int:
        return count_batches(self.num_targets, self.batch_size)

    def _cut(self, step: int) -> int:
        """How many targets this process has had before a step."""
        if self.num_own == self.num_targets:
            return min(step * self.batch_size, self.num_own)
        # A process with fewer targets than there are batches repeats some.
        return step * max(self.num_own, len(self)) // len(self)


def order_by_user(user: np.ndarray, cutoff: np.ndarray) -> np.ndarray | None:
    """The order by user and cutoff, or `None` if they are in it."""
    is_back = (user[1:] == user[:-1]) & (cutoff[1:] < cutoff[:-1])
    if is_back.any() or (user[1:] < user[:-1]).any():
        return np.lexsort((cutoff, user))
    return None


def _assign(
    user: np.ndarray, size: np.ndarray, rank: int, world_size: int
) -> np.ndarray:
    """Marks one process's groups of targets: users go round-robin, busiest first."""
    check_count('world_size', world_size, least=1)
    if check_count('rank', rank, least=0) >= world_size:
        raise ValueError(f"'rank' must be below {world_size}, got {rank}")
    if world_size == 1:
        return np.ones(len(user), bool)
    count = np.bincount(user, size)
    if (num_users := np.count_nonzero(count)) < world_size:
        raise ValueError(
            f'{world_size} processes cannot share the targets of {num_users} user(s)'
        )
    place = np.argsort(np.argsort(-count, kind='stable'))
    return place[user] % world_size == rank
