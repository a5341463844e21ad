import numpy as np
import torch
from torch import Tensor

from ..data import ItemPool, Targets
from ..data.from_graph import Events, store_of
from ..events.eligibility import blocked_items
from ..events.histories import Histories
from ..events.schema import NUM_TRENDS
from .arguments import check_count


class NegativeSampler:
    """Draws the negatives that a batch shares, by the square root of their popularity.

    Args:
        data: A sequel graph.
        num_negatives: The number of draws. A catalogue of no more items is taken whole.
            (default: :obj:`512`)
        exclude_seen: Whether the items that a user has taken are masked for that user.
            (default: :obj:`True`)
        untaken: Whether items with no event in the graph are drawn too. They may not
            have been available, and then teach a model to avoid new items.
            (default: :obj:`True`)

    Example:
        >>> from torch_geometric_hsal import build_graph, leave_one_out
        >>> data, _ = build_graph({'user': [0] * 4, 'item': range(4)})
        >>> data, targets = leave_one_out(data).train
        >>> NegativeSampler(data).sample(targets).blocked
        tensor([[ True,  True, False, False]])
    """

    def __init__(
        self,
        data: Events,
        num_negatives: int = 512,
        *,
        exclude_seen: bool = True,
        untaken: bool = True,
    ) -> None:
        self.store = store_of(data)
        self.num_negatives = check_count('num_negatives', num_negatives, least=1)
        self.exclude_seen = bool(exclude_seen)
        count = torch.from_numpy(np.diff(self.store.public.item_ptr))
        self._is_drawn = (count > 0) | untaken | (count.sum() == 0)
        weight = (count.double() + 1).sqrt() * self._is_drawn
        self._probability = weight / weight.sum()
        self._cumulative = self._probability.cumsum(0)

    def sample(
        self, targets: Targets, generator: torch.Generator | None = None
    ) -> ItemPool:
        """Returns one pool of distinct items for all targets. Its trends are zero.

        Args:
            targets: The batch's targets, with their items.
            generator: The source of randomness. :obj:`None` is torch's global one.
                (default: :obj:`None`)
        """
        if targets.item is None:
            raise ValueError('Negatives are drawn for targets that have their items')
        histories = Histories.of(self.store, targets)
        item, log_q = self._draw(generator)
        blocked = torch.from_numpy(
            blocked_items(histories, self.exclude_seen, item.numpy())
        )
        blocked |= (targets.item.view(-1, 1) == item) | ~self._is_drawn[item]
        return ItemPool(
            item,
            log_q,
            blocked,
            trend=torch.zeros(1, NUM_TRENDS, len(item), dtype=torch.float32),
            step=torch.zeros(len(targets), dtype=torch.long),
            target_trend=torch.zeros(len(targets), NUM_TRENDS, dtype=torch.float32),
        )

    def _draw(self, generator: torch.Generator | None) -> tuple[Tensor, Tensor]:
        """Sorted items, and the log of each one's probability of being among them."""
        size, num_items = self.num_negatives, self.store.num_items
        if num_items <= size:
            return torch.arange(num_items), torch.zeros(num_items)
        lots = torch.rand(size, dtype=torch.float64, generator=generator)
        item = torch.searchsorted(self._cumulative, lots)
        item = item.clamp(max=num_items - 1).unique()
        item = item[self._is_drawn[item]]
        chance = -torch.expm1(size * torch.log1p(-self._probability[item]))
        return item, chance.log().float()
