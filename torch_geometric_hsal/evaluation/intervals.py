from typing import TypedDict

import numpy as np
from torch import Tensor

RESAMPLES = 10_000


class Interval(TypedDict):
    """A mean, and the bounds of its 95% interval."""

    mean: float
    low: float
    high: float


def paired_interval(ours: Tensor, theirs: Tensor, seed: int = 0) -> Interval:
    """The percentile bootstrap of `ours - theirs`, which hold one gain a user."""
    difference = (ours - theirs).numpy()
    # Gains take few values. Drawing how often each comes up is the same as drawing
    # users, at a cost that does not grow with their number.
    values, counts = np.unique(difference, return_counts=True)
    size = len(difference)
    drawn = np.random.default_rng(seed).multinomial(size, counts / size, RESAMPLES)
    low, high = np.quantile(drawn @ values / size, [0.025, 0.975])
    return {'mean': float(difference.mean()), 'low': float(low), 'high': float(high)}
