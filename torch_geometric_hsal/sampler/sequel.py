from functools import partial

import numpy as np
from torch_geometric.data import HeteroData

from .._jit import count_parts
from ..data.index import END
from .base import EventSampler, Label, Sample, TimeAttr, check_cap, check_count
from .records import NUM_NODE_COLUMNS, Records, assemble
from .sequel_kernel import Caps, Seeds, grow_subgraphs


class SequelSampler(EventSampler):
    """Algorithm 1 of the paper: one sequel-aware sub-graph for each user and time.

    It starts from the user's items and their sequels. Each round then adds users who
    took the newest items, with their items and sequels. A node receives those of the
    events it offers whose other end is in the sub-graph. A cap of -1 means none.

    It works in :class:`NextItemLoader` and in PyG's `NodeLoader` and `LinkLoader`.
    There, a labelled event is hidden even at an equal time, and the items to score are
    extra nodes without edges, so that they never change a user's sub-graph.

    Args:
        data: A sequel graph.
        order: There are `order + 1` rounds.
        max_items_per_user: A user offers this many of its latest events.
        max_users_per_item: An item offers this many of its latest events.
        max_new_users: A round admits this many users, those with the latest event.
        window: If given, events older than this, in units of `time_attr`, are hidden.
        time_attr: What a seed's time is compared with: `'time'` or `'ordinal'`.
        num_hops: If given, leave out what needs more hops to reach the seed. With
            a network's number of layers, this saves time and changes no score.

    Example:
        >>> from torch_geometric.loader import NodeLoader
        >>> from torch_geometric_hsal import build_graph
        >>> data, _ = build_graph({'user': [0, 1, 1], 'item': [0, 0, 1]})
        >>> loader = NodeLoader(data, SequelSampler(data), input_nodes='user')
        >>> next(iter(loader))['item'].n_id
        tensor([0, 1])
    """

    def __init__(
        self,
        data: HeteroData,
        order: int = 0,
        max_items_per_user: int = 50,
        max_users_per_item: int = 50,
        max_new_users: int = 50,
        *,
        window: float | None = None,
        time_attr: TimeAttr = 'time',
        num_hops: int | None = None,
    ) -> None:
        super().__init__(data, time_attr)
        if window is not None and not window >= 0:
            raise ValueError(f"'window' must not be negative, got {window}")
        order = min(check_count('order', order, least=0), self.index.num_users)
        # A round adds three hops at most: to a user, an item and a sequel.
        all_hops = 3 * (order + 2)
        self.window = window
        self.caps = Caps(
            order,
            check_cap('max_items_per_user', max_items_per_user),
            check_cap('max_users_per_item', max_users_per_item),
            check_cap('max_new_users', max_new_users),
            all_hops if num_hops is None else check_count('num_hops', num_hops, 1),
        )

    def _sample(
        self,
        user: np.ndarray,
        cutoff: np.ndarray,
        time: np.ndarray,
        label: Label | None = None,
    ) -> Sample:
        index = self.index
        label = label or (np.full_like(user, -1), cutoff)
        seeds = Seeds(
            user, self._oldest(cutoff, time), cutoff, time.astype(float), *label
        )
        count = count_parts(len(user), grain=4)

        def grow(part: int, out: Records) -> bool:
            span = (len(user) * part // count, len(user) * (part + 1) // count)
            return grow_subgraphs(
                index.log, index.catalogue, self.caps, seeds, *span, out
            )

        make = partial(
            Records.empty, index.num_users + index.num_items, NUM_NODE_COLUMNS
        )
        with self._records.borrow(count, make) as parts:
            return self._name(assemble(grow, parts, self.caps.hops))

    def _oldest(self, cutoff: np.ndarray, time: np.ndarray) -> np.ndarray:
        if self.window is None:
            return np.zeros_like(cutoff)
        if self.time_attr == 'time':
            return self.index.first_since(time - self.window)
        now = np.where(cutoff < END, cutoff, self.index.last_ordinal)
        return now - int(min(self.window, END))
