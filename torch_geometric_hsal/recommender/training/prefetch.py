"""Makes the next batches in a thread, while the network trains on this one."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import torch
from torch.utils.data import DataLoader
from torch_geometric.data import HeteroData

from ..._jit.threads import helper

#: With more than one batch in hand, a slow one does not hold up the network.
_AHEAD = 3


class Prefetcher:
    """Shares torch's threads out between a loader and the network.

    A step's operators are too small to gain much from a second thread. But finding
    the candidates is up to half of its work, in kernels that release the GIL. When the
    loader is ahead, its thread helps with the network's kernels.

    Args:
        loader: It draws from a `generator` of its own, as two threads would take
            turns at the global one in no fixed order.
    """

    def __init__(self, loader: DataLoader) -> None:
        self.loader = loader
        self._epoch: Generator[HeteroData, None, None] | None = None

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[HeteroData]:
        self.close()
        self._epoch = self._batches()
        return self._epoch

    def close(self) -> None:
        """Ends an unfinished epoch, and gives the network all threads again."""
        if self._epoch is not None:
            self._epoch.close()

    def _batches(self) -> Generator[HeteroData, None, None]:
        assert self.loader.generator is not None
        self.loader.generator.manual_seed(int(torch.randint(2**62, ())))
        batches, threads = iter(self.loader), torch.get_num_threads()
        if threads == 1:
            yield from batches
            return
        coming: deque[Future[HeteroData]] = deque()
        thread = ThreadPoolExecutor(1, 'loader', _use_threads, (threads // 2,))
        try:
            torch.set_num_threads(threads - threads // 2)
            helper.set(thread)
            for _ in range(len(self)):
                coming.append(thread.submit(next, batches))
                if len(coming) > _AHEAD:
                    yield coming.popleft().result()
            while len(coming) > 1:
                yield coming.popleft().result()
            last = coming.pop().result()
        finally:
            helper.set(None)
            thread.shutdown(cancel_futures=True)
            torch.set_num_threads(threads)
        yield last  # The validation after it has all threads.


def _use_threads(count: int) -> None:
    torch.get_num_threads()  # A thread's first call would undo the next line.
    torch.set_num_threads(count)
