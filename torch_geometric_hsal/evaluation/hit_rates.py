"""How often each model's lists hit, and whether the first model's hit more often."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from torch import Tensor

from .intervals import MIN_USERS, Interval, lead_interval, share_interval


class Judgement(NamedTuple):
    """How the first model stands, and the opponent that decides it."""

    finding: Literal['better', 'worse', 'undecided', 'too few']
    opponent: str


@dataclass(frozen=True)
class HitRates:
    """Shares of the same users, each as `mean`, and `low` and `high` at 95%.

    Attributes:
        users: How many users were tested.
        hit_rate: For each model, the share of them who took something on their list.
        lead: For each other model, the first one's hit rate less its own.
    """

    users: int
    hit_rate: dict[str, Interval]
    lead: dict[str, Interval]

    def judge(self, opponents: Collection[str]) -> Judgement:
        """Better than all the opponents, worse than one of them, or neither.

        :meta private:
        """

        def finding(name: str) -> Judgement:
            if self.users < MIN_USERS:
                return Judgement('too few', name)
            if self.lead[name]['high'] < 0:
                return Judgement('worse', name)
            return Judgement(
                'better' if self.lead[name]['low'] > 0 else 'undecided', name
            )

        strongest_first = sorted(opponents, key=lambda name: self.lead[name]['mean'])
        return min(
            map(finding, strongest_first),
            key=lambda x: (x.finding != 'worse', x.finding == 'better'),
        )


def hit_rates(hits: Mapping[str, Tensor]) -> HitRates:
    """From each model's mask of the users whom it hit."""
    ours, *others = hits
    return HitRates(
        len(hits[ours]),
        {name: share_interval(hit) for name, hit in hits.items()},
        {name: lead_interval(hits[ours], hits[name]) for name in others},
    )
