"""Confidence intervals, and whether they show one model to be better than another."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal, NamedTuple, TypedDict

import numpy as np
from torch import Tensor

RESAMPLES = 10_000
#: With fewer users, an interval is too rough to rest a verdict on.
MIN_USERS = 30
_Z = NormalDist().inv_cdf(0.975)

Finding = Literal['better', 'worse', 'undecided', 'too few']


class Interval(TypedDict):
    """A mean, and the bounds of its 95% interval."""

    mean: float
    low: float
    high: float


def paired_interval(ours: Tensor, theirs: Tensor, seed: int = 0) -> Interval:
    """The percentile bootstrap of `ours - theirs`, each with one gain per user."""
    difference = (ours - theirs).numpy()
    # Gains take few values. Sampling how often each occurs is the same as resampling
    # users, at a cost that does not grow with their number.
    values, counts = np.unique(difference, return_counts=True)
    size = len(difference)
    drawn = np.random.default_rng(seed).multinomial(size, counts / size, RESAMPLES)
    low, high = np.quantile(drawn @ values / size, [0.025, 0.975])
    return {'mean': float(difference.mean()), 'low': float(low), 'high': float(high)}


def share_interval(hit: Tensor) -> Interval:
    """The share of users with a hit, and its Wilson score interval."""
    hits, size = int(hit.sum()), len(hit)
    centre = (hits + _Z**2 / 2) / (size + _Z**2)
    margin = _Z * math.sqrt(hits * (1 - hits / size) + _Z**2 / 4) / (size + _Z**2)
    low, high = max(centre - margin, 0.0), min(centre + margin, 1.0)
    return {'mean': hits / size, 'low': low, 'high': high}


def lead_interval(ours: Tensor, theirs: Tensor) -> Interval:
    """The difference of two shares of the same users, and its adjusted Wald interval.

    A bootstrap would call four hits against none significant. This interval gives
    each side one more user whom it alone hits, and so stays valid when hits are rare.
    """
    won, lost = int((ours & ~theirs).sum()), int((theirs & ~ours).sum())
    size = len(ours) + 2
    centre = (won - lost) / size
    margin = _Z * math.sqrt(((won + lost + 2) / size - centre**2) / size)
    low, high = max(centre - margin, -1.0), min(centre + margin, 1.0)
    return {'mean': (won - lost) / len(ours), 'low': low, 'high': high}


def finding(lead: Interval, users: int) -> Finding:
    """Whether a model's `lead` over another is significant, and in which direction."""
    if users < MIN_USERS:
        return 'too few'
    if lead['high'] < 0:
        return 'worse'
    return 'better' if lead['low'] > 0 else 'undecided'


def verdict(ours: str, theirs: str, metric: str, lead: Interval, users: int) -> str:
    """The :func:`finding` as a sentence."""
    found = finding(lead, users)
    if found == 'too few':
        return f'{users} user(s) are too few to tell {ours} from {theirs}.'
    relation = 'cannot be told from' if found == 'undecided' else f'is {found} than'
    return (
        f'{ours} {relation} {theirs}: its {metric} differs by {lead["mean"]:+.4f} '
        f'(95% interval {lead["low"]:+.4f} to {lead["high"]:+.4f}, {users:,} users).'
    )


class Judgement(NamedTuple):
    finding: Finding
    opponent: str


@dataclass(frozen=True)
class HitRates:
    """The hit rates of several models on the same users, and the first one's leads."""

    users: int
    hit_rate: dict[str, Interval]
    lead: dict[str, Interval]

    def judge(self, opponents: Collection[str]) -> Judgement:
        """The first model's least favourable finding, and the opponent that it is for.

        :meta private:
        """
        strongest_first = sorted(opponents, key=lambda name: self.lead[name]['mean'])
        found = [
            Judgement(finding(self.lead[x], self.users), x) for x in strongest_first
        ]
        return min(found, key=lambda x: (x.finding != 'worse', x.finding == 'better'))


def hit_rates(hits: Mapping[str, Tensor]) -> HitRates:
    """Takes, for each model, a mask of the users whose lists had a hit."""
    ours, *others = hits
    return HitRates(
        len(hits[ours]),
        {name: share_interval(hit) for name, hit in hits.items()},
        {name: lead_interval(hits[ours], hits[name]) for name in others},
    )
