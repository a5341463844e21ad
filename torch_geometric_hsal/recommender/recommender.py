from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ..data import IdMaps, Split, Targets, build_graph, leave_one_out
from ..data.index import GraphIndex
from ..data.tables import Table
from ..evaluation.protocol import blocks, without_repeats
from .network import Network
from .scorer import Scorer
from .settings import Settings
from .training import Training, train


class Recommender:
    """Learns from an event log what each user takes next.

    Args:
        preset: `'timeline'`, the most accurate, or `'paper'`, the published network
            with its authors' settings.
        progress: Whether training shows a progress bar, on standard error.
        **settings: Changes to the preset: any of :class:`Settings`.

    Attributes:
        training: How the last training went.
    """

    def __init__(
        self, preset: str = 'timeline', *, progress: bool = True, **settings: Any
    ) -> None:
        self.preset = preset
        self.settings = Settings.of(preset, **settings)
        self.progress = progress
        self.training = Training()
        self._network: Network | None = None
        self._scorer: Scorer | None = None
        self._data: HeteroData | None = None
        self._ids: IdMaps | None = None

    @property
    def network(self) -> Network:
        """The trained encoder and head."""
        if self._network is None:
            raise RuntimeError('The recommender is not trained yet: call fit first')
        return self._network

    def fit(
        self, events: Table, series: Table | None = None, **trainer_args: Any
    ) -> 'Recommender':
        """Trains on a log. Each user's last event validates, and counts afterwards.

        Args:
            events: See :func:`build_graph`.
            series: See :func:`build_graph`.
            **trainer_args: Passed to Lightning's `Trainer`, such as a `logger`.
        """
        data, ids = build_graph(events, series, max_sequels=self.settings.max_sequels)
        self.fit_split(leave_one_out(data, test=False), **trainer_args)
        self._data, self._ids = data, ids
        return self

    def fit_split(self, split: Split, **trainer_args: Any) -> 'Recommender':
        """Trains on a split's `train` and `val`, to then :func:`evaluate` its `score`."""
        stage, val = split.train, split.val
        if self.settings.exclude_seen:
            stage, val = without_repeats(stage), without_repeats(val)
        index = GraphIndex.of(stage.data)
        num_taken = np.count_nonzero(np.diff(index.log.item_ptr))
        settings = self.settings.for_log(len(stage.targets), int(num_taken))
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(settings.seed)
            network = Network(settings, index.schema, index.num_users, index.num_items)
            self.training = train(network, stage, val, self.progress, **trainer_args)
        self._network, self._scorer, self._data, self._ids = network, None, None, None
        return self

    def score(self, data: HeteroData, targets: Targets) -> Tensor:
        """`[len(targets), num_items]` scores on a graph with the trained one's nodes."""
        if self._scorer is None or self._scorer.index is not GraphIndex.of(data):
            self._scorer = Scorer(self.network, data)
        return self._scorer(targets)

    def recommend(
        self, users: Iterable[Any] | None = None, k: int = 10
    ) -> pd.DataFrame:
        """The `k` best items for each user, by default for all."""
        if self._data is None or self._ids is None:
            raise RuntimeError('The recommender has no log yet: call fit first')
        index, ids = GraphIndex.of(self._data), self._ids
        user = (
            torch.arange(len(ids.user)) if users is None else ids.user.to_index(users)
        )
        frames = []
        for block in blocks(user, index.num_items):
            targets = Targets(block, torch.full_like(block, index.last_ordinal))
            score, item = self.score(self._data, targets).topk(min(k, index.num_items))
            row, rank = (score > -torch.inf).nonzero(as_tuple=True)
            columns = {
                'user': ids.user.to_raw(block[row]),
                'rank': rank.numpy() + 1,
                'item': ids.item.to_raw(item[row, rank]),
                'score': score[row, rank].numpy(),
            }
            frames.append(pd.DataFrame(columns))
        return pd.concat(frames, ignore_index=True)
