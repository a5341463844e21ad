import math
from statistics import NormalDist
from typing import TypedDict

import numpy as np
from torch import Tensor

RESAMPLES = 10_000
#: With fewer users, an interval is too rough to rest a verdict on.
MIN_USERS = 30
_Z = NormalDist().inv_cdf(0.975)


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


def share_interval(hit: Tensor) -> Interval:
    """The share of users with a hit, and Wilson's interval."""
    hits, size = int(hit.sum()), len(hit)
    centre = (hits + _Z**2 / 2) / (size + _Z**2)
    margin = _Z * math.sqrt(hits * (1 - hits / size) + _Z**2 / 4) / (size + _Z**2)
    low, high = max(centre - margin, 0.0), min(centre + margin, 1.0)
    return {'mean': hits / size, 'low': low, 'high': high}


def lead_interval(ours: Tensor, theirs: Tensor) -> Interval:
    """The difference of two shares of the same users, and its adjusted Wald interval.

    A bootstrap would take four hits against none for proof. Here, each side is given
    one more user whom it alone hits, which keeps the interval honest for rare hits.
    """
    won, lost = int((ours & ~theirs).sum()), int((theirs & ~ours).sum())
    size = len(ours) + 2
    centre = (won - lost) / size
    margin = _Z * math.sqrt(((won + lost + 2) / size - centre**2) / size)
    low, high = max(centre - margin, -1.0), min(centre + margin, 1.0)
    return {'mean': (won - lost) / len(ours), 'low': low, 'high': high}
