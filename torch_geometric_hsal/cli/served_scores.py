"""Scores of a split that rank as the lists of `hsal recommend` would."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ..data import IdMaps, Targets
from ..events.histories import Histories
from ..events.seen_only import SEEN_ONLY
from ..recommender import Recommender
from .input_files import Inputs


def served_scores(
    model: Recommender, inputs: Inputs, ids: IdMaps, **options: Any
) -> Callable[[HeteroData, Targets | Histories], Tensor]:
    """`served_score` with what a graph lacks: titles, works and `seen_only` rows.

    Targets that come as `Histories` are anonymous, and so have no such rows.
    """
    items = inputs.items
    if items is not None:
        items = items.set_index('item').reindex(ids.item.raw)
    seen = _seen_rows(inputs.rows, ids) if model.settings.exclude_seen else None

    def score(data: HeteroData, targets: Targets | Histories) -> Tensor:
        pairs = None
        if seen is not None and isinstance(targets, Targets):
            asked = {'user': targets.user.numpy(), 'cutoff': targets.cutoff.numpy()}
            found = pd.DataFrame(asked).reset_index().merge(seen)
            found = found[found['next_event'] <= found['cutoff']]
            pairs = torch.tensor(found[['index', 'item']].to_numpy().T)
        return model.served_score(data, targets, items=items, seen=pairs, **options)

    return score


def _seen_rows(rows: pd.DataFrame, ids: IdMaps) -> pd.DataFrame | None:
    """The `seen_only` rows: `user`, `item`, and the ordinal of the log's next event."""
    if SEEN_ONLY not in rows:
        return None
    is_seen = rows[SEEN_ONLY].to_numpy(bool)
    seen = {
        'user': ids.user.find(rows['user'][is_seen]).numpy(),
        'item': ids.item.find(rows['item'][is_seen]).numpy(),
        'next_event': np.cumsum(~is_seen)[is_seen],
    }
    return pd.DataFrame(seen)[seen['item'] >= 0]
