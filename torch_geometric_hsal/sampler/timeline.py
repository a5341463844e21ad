from functools import partial

import numpy as np
from torch_geometric.data import HeteroData

from .._jit import count_parts
from ..data.index import END, history_ends
from .base import EventSampler, Label, Sample, TimeAttr, check_cap, check_count
from .records import Records, assemble
from .timeline_kernel import NUM_COLUMNS, Caps, grow_timelines


class TimelineSampler(EventSampler):
    """Unrolls a user's events into a graph in which one pass serves many targets.

    Each event has a user node, the user just after it, and an item node. The user node
    hears from the item nodes of its latest events. The item node hears from its user
    node and from the item's sequels. So no path into a user node holds a later event,
    or another user's.

    A seed is the user node of the last event up to its time. Adjacent seeds that go
    forward through one user's history share a timeline; this changes no score. In
    PyG's `LinkLoader`, a seed is the last event before its link's time.

    In batches from :class:`NextItemLoader`, nodes also have `item_id` (the item last
    taken, or -1) and `gap` (1 + log2 of the time since the event before, or 0).

    Args:
        data: A sequel graph.
        max_items_per_user: How many events a user node hears from; -1 for all.
        num_hops: How far from the seeds to go: the network's number of layers.
        run_length: How many of a user's targets a shuffling loader keeps together.
        time_attr: What a seed's time is compared with: `'time'` or `'ordinal'`.

    Example:
        >>> from torch_geometric_hsal import NextItemLoader, build_graph, leave_one_out
        >>> data, _ = build_graph({'user': [0] * 6, 'item': range(6)})
        >>> data, targets = leave_one_out(data).train
        >>> batch = next(iter(NextItemLoader(data, TimelineSampler(data), targets)))
        >>> batch['user'].item_id, batch['user'].y
        (tensor([0, 1, 2]), tensor([1, 2, 3]))
    """

    def __init__(
        self,
        data: HeteroData,
        max_items_per_user: int = 50,
        *,
        num_hops: int = 2,
        run_length: int = 200,
        time_attr: TimeAttr = 'time',
    ) -> None:
        super().__init__(data, time_attr)
        self.run_length = check_count('run_length', run_length, least=1)
        self.caps = Caps(
            check_cap('max_items_per_user', max_items_per_user),
            check_count('num_hops', num_hops, least=1),
        )
        longest = np.diff(self.index.log.user_ptr).max(initial=0)
        self._num_marks = self.index.num_items + 2 * int(longest)

    def _sample(
        self,
        user: np.ndarray,
        cutoff: np.ndarray,
        time: np.ndarray,
        label: Label | None = None,
    ) -> Sample:
        if label is not None:
            if (cutoff == END).any():
                raise ValueError("A timeline needs the links' 'edge_label_time'")
            cutoff = np.minimum(cutoff, label[1] - 1)
        log, items = self.index.log, self.index.catalogue
        end = history_ends(log, user, cutoff)
        starts_run = (np.diff(user, prepend=-1) != 0) | (np.diff(end, prepend=0) <= 0)
        run_ptr = np.append(np.flatnonzero(starts_run), len(user))
        count = count_parts(len(user), grain=256)
        cuts = np.searchsorted(run_ptr, np.arange(count + 1) * len(user) // count)

        def grow(part: int, out: Records) -> bool:
            runs = (run_ptr, cuts[part], cuts[part + 1])
            return grow_timelines(log, items, self.caps, user, end, *runs, out)

        make = partial(Records.empty, self._num_marks, NUM_COLUMNS)
        with self._records.borrow(count, make) as parts:
            batch = assemble(grow, parts, self.caps.hops)
        return self._name(batch, node_attrs=('item_id', 'gap'))
