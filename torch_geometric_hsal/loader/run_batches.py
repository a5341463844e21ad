import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Sampler

from ..data import Targets
from ..data.structure import expand_ranges
from ..sampler.arguments import check_count


def share_of(targets: Targets, rank: int, world_size: int) -> np.ndarray:
    """The numbers of one process's targets. Users are dealt out, the busiest first."""
    check_count('world_size', world_size, least=1)
    if check_count('rank', rank, least=0) >= world_size:
        raise ValueError(f"'rank' must be below {world_size}, got {rank}")
    if world_size == 1:
        return np.arange(len(targets))
    count = np.bincount(targets.user.numpy())
    if (num_users := np.count_nonzero(count)) < world_size:
        raise ValueError(
            f'{world_size} processes cannot share the targets of {num_users} user(s)'
        )
    place = np.argsort(np.argsort(-count, kind='stable'))
    return np.flatnonzero(place[targets.user.numpy()] % world_size == rank)


def count_batches(num_targets: int, batch_size: int) -> int:
    """The steps of an epoch, in each of any number of processes."""
    return math.ceil(num_targets / batch_size)


class RunBatches(Sampler[Tensor]):
    """Yields batches of target numbers. Shuffling keeps each *run* together.

    A run is up to `run_length` consecutive targets of one user. Only the targets in
    `own` are given out, in as many batches as all of them would fill.
    """

    def __init__(
        self,
        targets: Targets,
        own: np.ndarray,
        batch_size: int,
        shuffle: bool,
        run_length: int,
        generator: torch.Generator | None,
    ) -> None:
        self.batch_size = check_count('batch_size', batch_size, least=1)
        self.shuffle = shuffle
        self.generator = generator
        self.num_targets = len(targets)
        self.order = own
        if shuffle:
            user, cutoff = targets.user.numpy(), targets.cutoff.numpy()
            self.order = own[np.lexsort((cutoff[own], user[own]))]
            user = user[self.order]
            # Counted from the end, so that a user's short run needs no context.
            to_go = np.searchsorted(user, user, side='right') - np.arange(len(user))
            starts = (to_go % run_length == 0) | (np.diff(user, prepend=-1) != 0)
            self.run_start = np.flatnonzero(starts)
            self.run_size = np.diff(self.run_start, append=len(user))

    def __iter__(self) -> Iterator[Tensor]:
        order = self.order
        if self.shuffle:
            runs = torch.randperm(len(self.run_start), generator=self.generator).numpy()
            order = order[expand_ranges(self.run_start[runs], self.run_size[runs])]
        # The products below outgrow 32 bits.
        steps = np.arange(len(self) + 1, dtype=np.int64)
        cuts = steps * self.batch_size
        if len(order) < self.num_targets:
            # A share too small for one target a batch is gone through again.
            order = np.resize(order, max(len(order), len(self)))
            cuts = steps * len(order) // len(self)
        for start, stop in pairwise(cuts):
            yield torch.from_numpy(order[start:stop])

    def __len__(self) -> int:
        return count_batches(self.num_targets, self.batch_size)
