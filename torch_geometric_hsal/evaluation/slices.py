import numpy as np
import torch
from torch import Tensor

from ..data import Stage
from ..data.index import GraphIndex
from ..data.targets import is_repeat, taken_items

#: An item with fewer training events than this is rare.
RARE = 10


def slice_targets(stage: Stage, train: Stage) -> dict[str, Tensor]:
    """Masks over a stage's targets, by the kind of step that each one is."""
    index, targets = GraphIndex.of(stage.data), stage.targets
    series = torch.from_numpy(index.catalogue.series)
    position = torch.from_numpy(index.catalogue.position)
    count = torch.from_numpy(np.diff(GraphIndex.of(train.data).public.item_ptr))

    row, taken = taken_items(index, targets)
    wanted = torch.as_tensor(targets.item)[row]
    leads_there = (
        (series[wanted] >= 0)
        & (series[taken] == series[wanted])
        & (position[taken] < position[wanted])
    )
    repeat = is_repeat(index, targets)
    continuation = torch.zeros_like(repeat).index_fill_(0, row[leads_there], True)
    continuation &= ~repeat
    return {
        'all': torch.ones_like(repeat),
        'continuation': continuation,
        'rare_continuation': continuation & (count[targets.item] < RARE),
        'repeat': repeat,
        'other': ~(continuation | repeat),
    }
