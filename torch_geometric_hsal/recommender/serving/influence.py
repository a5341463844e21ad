"""What an item's base logit owes to the trend, and to each item of a history."""

from typing import NamedTuple

import numpy as np
import torch

from ...candidates.windows import LONG
from ...ops import gather_dot
from ..scorer import Scorer
from ..scores import Scores

#: So many of a history's last events are weighed.
LOOK_BACK = 50


class Influence(NamedTuple):
    """Arrays with an entry for each line of some lists.

    Attributes:
        last: `[N, LOOK_BACK]`. The history's items, latest first; -1 for disliked ones.
        weight: `[N, LOOK_BACK]`. It orders those, and is positive where one helps.
        by_last: How much lower the logit is without the last event.
        by_history: How far the history lifts the item over the average one.
        by_trend: The same for the trend.
        lately: The item's number of events in the trend's long window.
    """

    last: np.ndarray
    weight: np.ndarray
    by_last: np.ndarray
    by_history: np.ndarray
    by_trend: np.ndarray
    lately: np.ndarray


@torch.no_grad()
def weigh(
    scorer: Scorer, scores: Scores, row: np.ndarray, item: np.ndarray
) -> Influence:
    """Takes apart the scores of timelines, without running the encoder again.

    The last event moves a query far more than any other, and its effect is known
    exactly. The others are ordered by how their embeddings agree with the item's.
    """
    assert scores.query_before is not None
    network, histories = scorer.network, scores.histories
    table, query = scores.table, scores.query[row]
    direction = table[item]  # The logit is linear in the query, along this.
    by_history = (query * (direction - scorer.mean_embedding)).sum(dim=1).clamp(min=0)
    by_trend = lately = torch.zeros(len(item))
    if network.head is not None:
        step, trends = (
            scores.head.step[row],
            torch.from_numpy(scores.trend).to(table.dtype),
        )
        trend, gate = trends[step, :, item], network.head.gate
        by_trend = (gate(query) * (trend - trends.mean(dim=2)[step])).sum(dim=1)
        direction = direction + trend @ gate.weight
        lately = trend[:, LONG].expm1().round()
    by_last = ((query - scores.query_before[row]) * direction).sum(dim=1)

    past = histories.last_items(LOOK_BACK)
    past[histories.is_disliked(np.arange(len(past))[:, None], past)] = -1
    last = torch.from_numpy(past)[row]
    weight = gather_dot(direction, table, last)
    weight[:, 0] = (by_last > 0) * torch.finfo(weight.dtype).max
    columns = (last, weight, by_last, by_history, by_trend, lately)
    return Influence._make(x.numpy() for x in columns)
