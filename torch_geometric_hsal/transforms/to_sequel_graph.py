from torch_geometric.data import Data, HeteroData
from torch_geometric.transforms import BaseTransform
from torch_geometric.typing import EdgeType

from ..data.convert import to_sequel_graph


class ToSequelGraph(BaseTransform):
    """Adds ordinals, reverse edges and sequel edges to a user-item graph.

    The events' `time` may be of any numeric type, and tied; without it, the
    order of the edges is time. The items' `series` (-1: standalone) and
    `position` (any numbers that sort the volumes) give the sequel edges, and
    without them every item is standalone. Sequel edges that the graph already
    has are checked and kept. Reverse edges get each tensor of the events, such as
    `edge_attr`, unless they have their own. All else passes through. In a batch of
    several graphs, no sequel edge joins two of them.

    Events within one node type, such as `('person', 'writes', 'person')`, become
    `('person', 'writes', 'person_dst')`, where the new type shares the numbering and
    the attributes of the old. A homogeneous `Data` is read in that way, by default as
    `('node', 'to', 'node')`.

    Args:
        edge_type: The edge type of the events, from users to items. It can be
            left out where only one fits. (default: :obj:`None`)
        max_sequels: How many of its nearest later volumes link to an item, or
            -1 for all of them. (default: :obj:`16`)

    Example:
        >>> import torch
        >>> mine = HeteroData()
        >>> mine['user'].num_nodes = 1
        >>> mine['movie'].num_nodes = 2
        >>> mine['movie'].series = torch.tensor([0, 0])
        >>> mine['movie'].position = torch.tensor([1977, 1980])
        >>> mine['user', 'rates', 'movie'].edge_index = torch.tensor([[0], [0]])
        >>> ToSequelGraph()(mine)['sequel_of'].edge_index.tolist()
        [[1], [0]]
    """

    def __init__(
        self, edge_type: EdgeType | None = None, max_sequels: int = 16
    ) -> None:
        self.edge_type = edge_type
        self.max_sequels = max_sequels

    def forward(self, data: Data | HeteroData) -> HeteroData:
        return to_sequel_graph(data, self.edge_type, self.max_sequels)

    def __repr__(self) -> str:
        return f'{self.__class__.__name__}(max_sequels={self.max_sequels})'
