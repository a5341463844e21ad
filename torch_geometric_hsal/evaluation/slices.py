import numpy as np
import torch
from torch import Tensor

from ..data import Stage
from ..data.from_graph import store_of
from ..events.eligibility import is_repeat
from ..events.histories import Histories
from ..events.index import ends_below

#: An item with fewer training events than this is rare.
RARE = 10


def slice_targets(stage: Stage, train: Stage) -> dict[str, Tensor]:
    """Masks over a stage's targets, by the kind of step that each one is."""
    store, targets = store_of(stage.data), stage.targets
    series = torch.from_numpy(store.catalogue.series)
    position = torch.from_numpy(store.catalogue.position)
    count = torch.from_numpy(np.diff(store_of(train.data).public.item_ptr))

    histories, public = Histories.of(store, targets), store.public
    answer = torch.as_tensor(targets.item).long().numpy()
    end = ends_below(public.item_ptr, public.item_row, answer, histories.limit)
    row, taken = histories.pairs()
    wanted = torch.as_tensor(targets.item)[row]
    leads_there = (
        (series[wanted] >= 0)
        & (series[taken] == series[wanted])
        & (position[taken] < position[wanted])
    )
    repeat = is_repeat(store, targets)
    continuation = torch.zeros_like(repeat).index_fill_(0, row[leads_there], True)
    continuation &= ~repeat
    return {
        'all': torch.ones_like(repeat),
        'continuation': continuation,
        'rare_continuation': continuation & (count[targets.item] < RARE),
        'repeat': repeat,
        'other': ~(continuation | repeat),
        'new': torch.from_numpy(end == public.item_ptr[answer]) & ~repeat,
    }
