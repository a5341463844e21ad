import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ..data import IdMaps, Schema, Split, Stage, Targets, leave_one_out
from ..data.build import graph_of
from ..data.event_log import EventLog
from ..data.index import GraphIndex
from ..data.tables import Table
from ..data.targets import history_ranges
from ..evaluation.protocol import without_repeats
from . import model_file
from .lists import ListRules
from .network import Network
from .request import OnUnknown, Request, as_ids, check_length, check_time, look_up
from .scorer import Scorer
from .service import Service, popularity
from .settings import Settings
from .training import Training, train
from .weights import inherit


class Recommender:
    """Learns from an event log what each user takes next.

    Args:
        preset: `'timeline'`, the most accurate, or `'paper'`, the published network
            with its authors' settings.
        progress: Whether training shows a progress bar, on standard error.
        **settings: Changes to the preset: any of :class:`.Settings`.

    Attributes:
        training: How the last training went.
        metadata: Yours to fill with what JSON can hold. It is saved with the model.
        is_main_process: `False` after a training in several processes, in all but the
            first of them. They all hold the model, and only the first saves it.
    """

    def __init__(
        self, preset: str = 'timeline', *, progress: bool = True, **settings: Any
    ) -> None:
        self.preset = preset
        self.settings = Settings.of(preset, **settings)
        self.progress = progress
        self.training = Training()
        self.metadata: dict[str, Any] = {}
        self.is_main_process = True
        self._network: Network | None = None
        self._scorer: Scorer | None = None
        self._service: Service | None = None

    @property
    def network(self) -> Network:
        """The trained encoder and head."""
        if self._network is None:
            raise RuntimeError('The recommender is not trained yet: call fit first')
        return self._network

    @property
    def data(self) -> HeteroData:
        """The graph of all events so far, which :meth:`score` takes."""
        return self._serving.graph[0]

    @property
    def ids(self) -> IdMaps:
        """The raw ids behind :attr:`data`. :meth:`append` moves no user or item."""
        return self._serving.graph[1]

    @property
    def events(self) -> pd.DataFrame:
        """A copy of all events so far, oldest first, as :meth:`fit` takes them."""
        log = self._serving.log
        user, item = log.user_ids.to_raw(log.user), log.item_ids.to_raw(log.item)
        time = {} if log.time is None else {'time': log.time}
        return pd.DataFrame({'user': user, 'item': item, **time})

    @property
    def items(self) -> pd.DataFrame:
        """A copy of the catalogue, as :meth:`fit` takes it."""
        log = self._serving.log
        return log.items.set_axis(log.item_ids.raw).reset_index(names='item')

    def fit(
        self,
        events: Table,
        series: Table | None = None,
        *,
        warm_start: bool = False,
        checkpoint: str | os.PathLike[str] | None = None,
        **trainer_args: Any,
    ) -> 'Recommender':
        """Trains on a log. Each user's last event validates, and counts afterwards.

        The log replaces any earlier one. If training fails or is interrupted, the
        recommender stays as it was.

        Args:
            events: See :func:`build_graph`.
            series: See :func:`build_graph`. It may also have a column `title`.
            warm_start: Whether to continue from the present weights. Users and items
                are matched by their ids, and may come and go.
            checkpoint: A file that is written after each epoch, and removed at the
                end. An interrupted run of the same log and settings resumes from it.
            **trainer_args: Passed to Lightning's `Trainer`, such as a `logger`, an
                `accelerator` or `devices`. One GPU is used if there is one, and under
                `torchrun` all its processes. `num_workers` goes to the loader.
        """
        start = self._serving if warm_start else None
        log = EventLog.of(events, series).oldest_first()
        data, _ = graph_of(log, self.settings.max_sequels, Schema())
        stage, val = leave_one_out(data, test=False)[:2]
        del data  # With its index, it would take as much memory again as the stages.
        path = None if checkpoint is None else Path(checkpoint)
        pair = None if start is None else (log, start)
        self._serve(self._train(stage, val, trainer_args, path, pair), log)
        return self

    def fit_split(self, split: Split, **trainer_args: Any) -> 'Recommender':
        """Trains on a split's `train` and `val`, to then :func:`evaluate` `score`."""
        self._network = self._train(split.train, split.val, trainer_args)
        self._scorer = self._service = None
        return self

    def score(self, data: HeteroData, targets: Targets) -> Tensor:
        """`[len(targets), num_items]` scores on a graph of the trained nodes."""
        return self._scorer_of(data)(targets)

    def served_score(self, data: HeteroData, targets: Targets) -> Tensor:
        """:meth:`score`, ranking as :meth:`recommend` does with its default rules."""
        scorer = self._scorer_of(data)
        score, index = scorer(targets).cpu(), scorer.index
        start, end = history_ranges(index, targets)
        for row in np.flatnonzero(start == end):
            score[row] = popularity(index, targets[row], int(targets.cutoff[row]))
        return ListRules().apply(score, scorer, targets)

    def recommend(
        self,
        users: Iterable[Any] | None = None,
        k: int = 10,
        *,
        history: Iterable[Any] | None = None,
        among: Iterable[Any] | None = None,
        at: Any = None,
        exclude_seen: bool | None = None,
        on_unknown: OnUnknown = 'raise',
        skip_unbegun: bool = True,
        max_per_series: int | None = 2,
        skip_editions: bool = True,
    ) -> pd.DataFrame:
        """The best items for known users, for a bare history, or else for everyone.

        Someone with no history gets the most taken items, scored by their counts.

        Args:
            users: The users' ids.
            k: The length of a list. It is shorter if fewer items qualify.
            history: In place of `users`: the items that someone took, oldest first.
            among: Only these items are recommended, such as those in stock.
            at: A time or a date. Later events are not used, and items released by
                then are on offer. By default, the time of the log's last event.
            exclude_seen: Whether to leave out what a user has taken. By default, as
                in training.
            on_unknown: Whether an unknown id raises `KeyError`, warns or passes.
                An unknown user has no history, and an unknown item is left out.
            skip_unbegun: Whether to offer only the first volume of a series from which
                the user has taken nothing.
            max_per_series: The most items of one series in a list, or `None`.
            skip_editions: Whether to leave out other editions of a volume taken.

        Returns:
            The columns `user` (`None` for a history), `rank` (from 1), `item`,
            `title` (where the items have titles), `score` and `reason`.
        """
        service, log = self._serving, self._serving.log
        if users is not None and history is not None:
            raise ValueError("Give either 'users' or 'history', not both")
        if max_per_series is not None:
            max_per_series = check_length('max_per_series', max_per_series)
        if exclude_seen is None:
            exclude_seen = self.network.settings.exclude_seen
        offered = None
        if among is not None:
            item = look_up(log.item_ids, as_ids('among', among), 'item', on_unknown)
            offered = item[item >= 0].bincount(minlength=len(log.item_ids)) > 0
        request = Request(
            check_length('k', k),
            offered,
            None if at is None else check_time(at, log),
            bool(exclude_seen),
            ListRules(bool(skip_unbegun), max_per_series, bool(skip_editions)),
        )
        if history is not None:
            item = look_up(log.item_ids, as_ids('history', history), 'item', on_unknown)
            return service.for_history(item[item >= 0], request)
        raw = log.user_ids.raw if users is None else as_ids('users', users).unique()
        user = look_up(log.user_ids, raw, 'user', on_unknown)
        return service.for_users(user, raw, request)

    def append(self, events: Table, series: Table | None = None) -> 'Recommender':
        """Takes in new events, users and items, which count at once, without training.

        Rows that the log has already are skipped. If it fails, nothing has changed.

        Args:
            events: As for :meth:`fit`, with times if the log has them. It may have
                no rows.
            series: New items, and corrections: a row replaces what is known of its
                item in the columns that this table has.
        """
        self._serve(self.network, self._serving.log.append(events, series))
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes all that recommending needs to one file, whole or not at all."""
        about = (self.preset, self.settings, self.training, self.metadata)
        contents = model_file.Contents(*about, self.network, self._serving.log)
        if self.is_main_process:
            model_file.write(Path(path), contents)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> 'Recommender':
        """Reads what :meth:`save` wrote. Nothing in the file is run as code.

        Raises:
            ValueError: If the file is damaged, is no model, or is of a newer format.
        """
        saved, loaded = model_file.read(Path(path)), cls()
        loaded.preset, loaded.settings = saved.preset, saved.settings
        loaded.training, loaded.metadata = saved.training, saved.metadata
        loaded._serve(saved.network, saved.log)
        return loaded

    @property
    def _serving(self) -> Service:
        if self._service is None:
            raise RuntimeError('The recommender has no log yet: call fit first')
        return self._service

    def _scorer_of(self, data: HeteroData) -> Scorer:
        scorer = self._scorer
        if scorer is None or scorer.index is not GraphIndex.of(data):
            scorer = self._scorer = Scorer(self.network, data)
        return scorer

    def _serve(self, network: Network, log: EventLog) -> None:
        service = Service(network, log)
        self._network, self._scorer, self._service = service.network, None, service

    def _train(
        self,
        stage: Stage,
        val: Stage,
        trainer_args: dict[str, Any],
        checkpoint: Path | None = None,
        warm_start: tuple[EventLog, Service] | None = None,
    ) -> Network:
        """`warm_start` is the stages' log, and the service to take weights from."""
        if self.settings.exclude_seen:
            stage, val = without_repeats(stage), without_repeats(val)
        index = GraphIndex.of(stage.data)
        num_taken = np.count_nonzero(np.diff(index.log.item_ptr))
        has_users = self.settings.graph != 'timeline'
        num_rows = index.num_items + has_users * index.num_users
        settings = self.settings.for_log(len(stage.targets), int(num_taken), num_rows)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(settings.seed)
            network = Network(settings, index.schema, index.num_users, index.num_items)
            if warm_start is not None:
                log, old = warm_start
                inherit(network, log, old.network, old.log)
            args = (network, stage, val, self.progress, checkpoint)
            self.training, self.is_main_process = train(*args, **trainer_args)
        return network
