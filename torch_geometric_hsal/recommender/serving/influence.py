"""What an item's base logit owes to the trend, and to each item of a history."""

import math
from typing import NamedTuple

import numpy as np

from ..._jit import bare_kernel
from ...candidates.trend import LONG
from ...events.feedback import LIKING
from ...events.schema import NUM_TRENDS
from ..scorer import Scorer
from ..scores import Scores, to_array

#: So many of a history's last events are weighed.
LOOK_BACK = 50
#: The weight of a last event that helps: above all others.
_FIRST = 1e300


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


def weigh(
    scorer: Scorer, scores: Scores, row: np.ndarray, item: np.ndarray
) -> Influence:
    """Takes apart the scores of timelines, without running the encoder again.

    The last event moves a query far more than any other, and its effect is known
    exactly. The others are ordered by how their embeddings agree with the item's.
    """
    assert scores.query_before is not None
    histories, head, query = scores.histories, scores.network.head, scores.query
    past = histories.last_items(LOOK_BACK)
    if LIKING in histories.segment.columns:
        past[histories.is_disliked(np.arange(len(past))[:, None], past)] = -1
    last = past[row]
    out = Influence(last, np.zeros(last.shape), *np.zeros((4, len(item))))
    gate, gate_weight = (
        query.new_zeros(len(query), NUM_TRENDS),
        query.new_zeros(NUM_TRENDS, query.size(1)),
    )
    if head is not None:
        gate, gate_weight = head.gate(query), head.gate.weight
    table = to_array(scores.network.table)
    _weigh(
        *(row, item, to_array(query), to_array(scores.query_before), table),
        *(
            scorer.mean_embedding,
            to_array(scores.trend),
            to_array(scores.trend.mean(dim=2)),
        ),
        *(
            scores.step.numpy(force=True),
            to_array(gate),
            to_array(gate_weight),
            np.empty_like(table[0]),
            *out,
        ),
    )
    return out


@bare_kernel
def _weigh(
    row: np.ndarray,
    item: np.ndarray,
    query: np.ndarray,
    query_before: np.ndarray,
    table: np.ndarray,
    mean_embedding: np.ndarray,
    trend: np.ndarray,
    mean_trend: np.ndarray,
    step: np.ndarray,
    gate: np.ndarray,
    gate_weight: np.ndarray,
    direction: np.ndarray,
    last: np.ndarray,
    weight: np.ndarray,
    by_last: np.ndarray,
    by_history: np.ndarray,
    by_trend: np.ndarray,
    lately: np.ndarray,
) -> None:
    """Adds to the fields of an `Influence` that holds zeros."""
    for k in range(len(item)):
        t, own = row[k], table[item[k]]
        trends, lift, change = trend[step[t], :, item[k]], 0.0, 0.0
        for window in range(len(trends)):
            above_mean = trends[window] - mean_trend[step[t], window]
            by_trend[k] += gate[t, window] * above_mean
        lately[k] = round(math.expm1(trends[LONG]))
        for c in range(len(own)):
            along = own[c]
            for window in range(NUM_TRENDS):
                along += trends[window] * gate_weight[window, c]
            direction[c] = along  # The logit is linear in the query, along this.
            lift += query[t, c] * (own[c] - mean_embedding[c])
            change += (query[t, c] - query_before[t, c]) * along
        by_history[k], by_last[k] = max(lift, 0.0), change
        weight[k, 0] = _FIRST if change > 0 else 0.0
        for rank in range(1, LOOK_BACK):
            if last[k, rank] >= 0:
                other, agreement = table[last[k, rank]], 0.0
                for c in range(len(own)):
                    agreement += direction[c] * other[c]
                weight[k, rank] = agreement
