import copy
from collections.abc import Callable

from torch_geometric.data import Dataset, HeteroData

from ..data import Targets
from ..data.from_graph import store_of


class NextItemDataset(Dataset):
    """One example a target, to train through a transform and PyG's `DataLoader`.

    An example is the whole graph, not copied, with `seed_user`, `seed_cutoff` and
    `seed_item`. :class:`SequelSubgraph` turns that into the target's sub-graph.

    Args:
        data: A sequel graph.
        targets: What to predict.
        transform: Applied to each example. (default: :obj:`None`)

    Example:
        >>> from torch_geometric_hsal import SequelSubgraph, build_graph, leave_one_out
        >>> data, _ = build_graph({'user': [0] * 5, 'item': range(5)})
        >>> dataset = NextItemDataset(*leave_one_out(data).train, SequelSubgraph())
        >>> len(dataset), dataset[1]['user'].y
        (2, tensor([2]))
    """

    def __init__(
        self,
        data: HeteroData,
        targets: Targets,
        transform: Callable[[HeteroData], HeteroData] | None = None,
    ) -> None:
        super().__init__(transform=transform)
        targets.check(store_of(data))
        self.data = data
        self.targets = targets

    def len(self) -> int:
        return len(self.targets)

    def get(self, idx: int) -> HeteroData:
        target, out = self.targets[int(idx)], copy.copy(self.data)
        out.seed_user, out.seed_cutoff = target.user, target.cutoff
        if target.item is not None:
            out.seed_item = target.item
        return out
