from typing import Any

import torch
from torch_geometric.data import HeteroData
from torch_geometric.transforms import BaseTransform

from ..data.from_graph import state_of
from ..events.schema import Schema
from ..events.store import END
from ..sampler import SequelSampler


class SequelSubgraph(BaseTransform):
    """Algorithm 1 as a transform: cuts out the sub-graph of one user at one cutoff.

    The seed is the first user node, and is marked in `target_mask`. Nodes have `n_id`
    and edges `e_id`. If the graph has a `seed_item`, that becomes the users' `y`.

    Args:
        order: There are `order + 1` rounds of adding users. (default: :obj:`0`)
        user: The seed user. :obj:`None` means the graph's `seed_user`.
            (default: :obj:`None`)
        cutoff: The ordinal of the last event that may be used. :obj:`None` means the
            graph's `seed_cutoff`, or else the end of the log. (default: :obj:`None`)
        **kwargs: Further arguments of :class:`SequelSampler`.

    Example:
        >>> from torch_geometric_hsal import build_graph
        >>> data, _ = build_graph({'user': [0, 1, 1], 'item': [0, 0, 1]})
        >>> SequelSubgraph(user=0, cutoff=1)(data)['user'].n_id
        tensor([0, 1])
    """

    def __init__(
        self,
        order: int = 0,
        user: int | None = None,
        cutoff: int | None = None,
        **kwargs: Any,
    ) -> None:
        self.order = order
        self.user = user
        self.cutoff = cutoff
        self.kwargs = kwargs
        self._sampler: SequelSampler | None = None
        self._state: list[Any] = []

    def forward(self, data: HeteroData) -> HeteroData:
        schema = Schema.of(data, self.kwargs.get('edge_type'))
        read = data if self.kwargs.get('num_neighbors') else schema
        state = [schema, *state_of(data, read.node_types, read.edge_types)]
        if self._sampler is None or self._state != state:
            self._sampler = SequelSampler(data, self.order, **self.kwargs)
            self._state = state
        sampler = self._sampler
        user = getattr(data, 'seed_user', None) if self.user is None else self.user
        if user is None:
            raise ValueError("Set 'user', or 'seed_user' on the graph")
        cutoff = self.cutoff
        if cutoff is None:
            cutoff = getattr(data, 'seed_cutoff', END)

        seed = [torch.as_tensor(x).reshape(-1) for x in (user, cutoff)]
        if any(len(x) != 1 for x in seed):
            raise ValueError(f'Expected one user and one cutoff, got {user}, {cutoff}')
        out = sampler.sample(*seed).to_data(data)
        users = out[schema.user]
        users.target_mask = torch.arange(users.num_nodes) == 0
        if 'seed_item' in data:
            users.y = torch.as_tensor(data.seed_item).view(1)
        return out

    def __getstate__(self) -> dict[str, Any]:
        # The state identifies tensors within this process, so a copy samples anew.
        return vars(self) | {'_sampler': None, '_state': []}

    def __repr__(self) -> str:
        return f'{self.__class__.__name__}(order={self.order})'
