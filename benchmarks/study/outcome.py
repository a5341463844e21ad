"""An arm's stored runs, taken together."""

import statistics
from dataclasses import dataclass

import torch
from torch import Tensor

from torch_geometric_hsal.evaluation.intervals import Interval, paired_interval
from torch_geometric_hsal.evaluation.metrics import gains

from .plan import Arm
from .rows import K, Row, decode_ranks, find


@dataclass(frozen=True)
class Outcome:
    """`ranking` is `'test'`, `'sampled'` (100 negatives) or `'val'` throughout."""

    runs: list[Row]

    @classmethod
    def of(cls, arm: Arm, rows: list[Row]) -> 'Outcome | None':
        """`None` until all of the arm's seeds have run."""
        runs = [find(rows, arm.key(seed)) for seed in arm.seeds]
        return None if None in runs else cls(runs)

    @property
    def hit_budget(self) -> bool:
        return any(run['training']['stopped_by'] == 'budget' for run in self.runs)

    @property
    def stay_share(self) -> float:
        return statistics.mean(run['stay_share'] for run in self.runs)

    def metric(
        self, ranking: str = 'test', name: str = 'ndcg', targets: str = 'all'
    ) -> float | None:
        """The mean over seeds, or `None` for a slice without targets."""
        return _mean([x['metrics'][ranking][targets][f'{name}@{K}'] for x in self.runs])

    def training(self, name: str) -> float | None:
        return _mean([run['training'].get(name) for run in self.runs])

    def minus(self, other: 'Outcome', ranking: str = 'test') -> Interval:
        """The difference in NDCG, each user's being a mean over seeds."""
        return paired_interval(self._gains(ranking), other._gains(ranking))

    def _gains(self, ranking: str) -> Tensor:
        ranks = torch.stack([decode_ranks(run['ranks'][ranking]) for run in self.runs])
        return gains(ranks, K)['ndcg'].mean(dim=0)


def _mean(values: list[float | None]) -> float | None:
    return None if None in values else statistics.mean(values)
