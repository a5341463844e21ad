"""What a report needs of an evaluation, beyond the figures that are printed."""

from typing import NamedTuple

import torch
from torch import Tensor

from ...data import Stage
from ...data.from_graph import store_of
from ...evaluation import Horizon, Score
from ...evaluation.hit_rates import HitRates, hit_rates
from ...evaluation.protocol import Ranking, make_lists
from ...events.histories import Histories

#: The model as people would meet it. The report is about this one.
SERVED = 'hsal_served'


class Example(NamedTuple):
    """One user's items: the history, latest first; the list; and what came after."""

    history: list[int]
    listed: list[int]
    taken: list[int]


class Trial(NamedTuple):
    """The models, their rankings of the next events of `test`, and any horizon."""

    models: dict[str, Score]
    rankings: dict[str, Ranking]
    test: Stage
    horizon: Horizon | None
    k: int
    exclude_seen: bool
    seed: int

    def next_item(self) -> HitRates:
        return hit_rates({name: x.rank <= self.k for name, x in self.rankings.items()})

    def commonest_item(self) -> int | None:
        listed = self.rankings[SERVED].lists[:, : self.k]
        return int(listed[listed >= 0].mode().values) if listed.max() >= 0 else None

    def examples(self, count: int) -> list[Example]:
        """Tested users, drawn by lot: a choice by their hits would flatter."""
        if count == 0:
            return []
        data, targets = self.horizon.test if self.horizon else self.test
        later = self.horizon.taken if self.horizon else targets
        lots = torch.Generator().manual_seed(self.seed)
        drawn = targets[torch.randperm(len(targets), generator=lots)[:count]]
        stage, store = Stage(data, drawn), store_of(data)
        lists = make_lists(self.models[SERVED], stage, self.k, self.exclude_seen)
        past = Histories.of(store, drawn)
        return [
            Example(
                _items(torch.from_numpy(store.taken[start:end]).flip(0)),
                _items(listed),
                _items(torch.as_tensor(later.item)[later.user == user]),
            )
            for user, start, end, listed in zip(drawn.user, past.start, past.end, lists)
        ]


def _items(index: Tensor) -> list[int]:
    return index[index >= 0].tolist()
