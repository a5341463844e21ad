"""Says in words why an item is recommended."""

import numpy as np
import pandas as pd
from torch import Tensor

from ...candidates.source import FITS, Listed
from ...data.histories import Histories
from ..scorer import Scored, Scorer

POPULAR = 'popular'


def explain(
    scorer: Scorer,
    scored: Scored,
    histories: Histories,
    row: Tensor,
    item: Tensor,
    items: pd.DataFrame,
) -> np.ndarray:
    """The reason for each `item`, which is listed for the history of that `row`.

    The source that proposed an item words its reason, if that decided its score,
    and the user did not dislike what led to it. `items` is `Snapshot.named_items`.
    """
    reasons = np.full(len(item), FITS, dtype=object)
    if scorer.candidates is None:
        return reasons
    at, number, anchor = (x.numpy() for x in scored.deciding(row, item))
    is_told = ~histories.is_disliked(row.numpy()[at], anchor)
    at, number, anchor = at[is_told], number[is_told], anchor[is_told]
    kind = np.array(scorer.candidates.kinds)[number]
    user, limit = histories.user[row.numpy()], int(histories.limit[0])
    user, listed_item = user[at], item.numpy()[at]
    for source in scorer.candidates.sources:
        own = np.isin(kind, source.kinds)
        if own.any():
            columns = (user[own], listed_item[own], kind[own], anchor[own])
            listed = Listed(scorer.store, limit, *columns, items)
            reasons[at[own]] = source.explain(listed)
    return reasons
