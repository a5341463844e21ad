"""The evidence that series and groups both give: how the user dealt with a label."""

import numpy as np

from .._jit import inner_kernel
from .rows import YES
from .tally import COUNT, END, LAST, START, STAYS, Tally

#: A source has these first among its features, each after its own name.
LABEL_FEATURES = ('is_last', 'recency', 'count', 'stay_rate')


@inner_kernel
def describe_label(
    tally: Tally, label: int, out: np.ndarray, column: np.ndarray
) -> None:
    """Fills in one candidate's `LABEL_FEATURES`, for a label in the history."""
    span = tally.span
    ago = span[END] - 1 - tally.table[label, LAST]
    out[column[0]] = YES * (ago == 0)
    out[column[1]] = 64 / (1 + ago)
    out[column[2]] = tally.table[label, COUNT]
    out[column[3]] = 20 * span[STAYS] / (span[END] - span[START] + 4)
