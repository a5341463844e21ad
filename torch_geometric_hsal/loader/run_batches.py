import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Sampler

from ..data import Targets
from ..data.structure import expand_ranges
from ..sampler.base import check_count


class RunBatches(Sampler[Tensor]):
    """Yields batches of target numbers. Shuffling keeps each *run* together.

    A run is up to `run_length` consecutive targets of one user.
    """

    def __init__(
        self,
        targets: Targets,
        batch_size: int,
        shuffle: bool,
        run_length: int,
        generator: torch.Generator | None,
    ) -> None:
        self.batch_size = check_count('batch_size', batch_size, least=1)
        self.shuffle = shuffle
        self.generator = generator
        self.order = np.arange(len(targets))
        if shuffle:
            self.order = np.lexsort((targets.cutoff.numpy(), targets.user.numpy()))
            user = targets.user.numpy()[self.order]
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
        for start in range(0, len(order), self.batch_size):
            yield torch.from_numpy(order[start : start + self.batch_size])

    def __len__(self) -> int:
        return math.ceil(len(self.order) / self.batch_size)
