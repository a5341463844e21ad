import os
import threading
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from .._mapped import mapped
from .._options import OnUnknown, RecommendOptions, SimilarOptions, UpNextOptions
from ..candidates import CandidateSource
from ..candidates.built_in import BUILT_IN
from ..data import IdMaps, Split, Targets
from ..data.from_graph import store_of
from ..events.event_log import EventLog
from ..events.histories import Histories
from ..events.tables import Table
from .fitting import (
    Stages,
    continued,
    head_still_fits,
    new_network,
    prepare,
    prepare_split,
)
from .forgetting import to_forget, without
from .forgotten import Forgotten
from .future_times import refuse_future_times
from .network import Network
from .serving import answer
from .serving.audience import Audience
from .serving.request import ItemFilter, Items, distinct_ids, look_up
from .serving.series_index import SeriesIndex
from .serving.similar import similar_items
from .serving.snapshot import Snapshot
from .serving.support import Scorers
from .serving.where import Where
from .serving.works import WorkIndex, find_namesakes, unless_taken_together
from .settings import Settings
from .spelling import refuse_ids_spelt_alike
from .storage import model_file
from .storage.contents import Contents
from .training.outcome import NOT_FINITE, Training
from .weights import inherit

#: These hold the defaults of the methods' options.
_RECOMMEND, _SIMILAR = RecommendOptions(), SimilarOptions()


class Recommender:
    """Learns from an event log what each user takes next.

    It is thread-safe: a request or a save sees each change whole or not at all.

    Args:
        preset: `'timeline'`, the most accurate, or `'paper'`, the published network
            with its authors' settings. (default: :obj:`'timeline'`)
        progress: Whether training shows a progress bar, on standard error.
            (default: :obj:`True`)
        sources: Candidate sources of your own: see :class:`.CandidateSource`.
            (default: :obj:`()`)
        **settings: Changes to the preset: any of :class:`.Settings`.

    Attributes:
        training: A summary of the last training: see :class:`.Training`.
        metadata: A dict for your own JSON-serializable data, saved with the model.
        is_main_process: `False` after a training in several processes, in all but the
            first of them. They all hold the model, and only the first saves it.
    """

    def __init__(
        self,
        preset: str = 'timeline',
        *,
        progress: bool = True,
        sources: Iterable[CandidateSource] = (),
        **settings: Any,
    ) -> None:
        self.preset = preset
        self.settings = Settings.of(preset, **settings)
        self.progress = progress
        self.sources = tuple(sources)
        if self.sources and not self.settings.head:
            raise ValueError("'sources' needs head=True")
        self.training = Training()
        self.metadata: dict[str, Any] = {}
        self.is_main_process = True
        self.reader_options: dict[str, dict[str, Any]] = {}
        self._forgotten = Forgotten()
        self._network: Network | None = None
        self._scorers: Scorers | None = None
        self._snapshot: Snapshot | None = None
        self._writing = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {'_writing': None}  # A copy gets a lock of its own.

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _writing=threading.Lock())

    @property
    def network(self) -> Network:
        """The trained encoder and head."""
        if self._network is None:
            raise RuntimeError('The recommender is not trained yet: call fit first')
        return self._network

    @property
    def data(self) -> HeteroData:
        """The graph of all events so far, for :meth:`score`. Built on first use."""
        return self._serving.graph

    @property
    def ids(self) -> IdMaps:
        """The raw ids of the nodes of :attr:`data`. :meth:`append` changes no index."""
        return self._serving.ids

    @property
    def events(self) -> pd.DataFrame:
        """A copy of all events so far, oldest first, as :meth:`fit` takes them."""
        return self._serving.log.table()

    @property
    def items(self) -> pd.DataFrame:
        """A copy of the catalogue, as :meth:`fit` takes it."""
        log = self._serving.log
        return log.items.set_axis(log.item_ids.raw).reset_index(names='item')

    @property
    def seen_only(self) -> pd.DataFrame:
        """A copy of the rows that only count as seen.

        :meta private:
        """
        return self._serving.log.seen_only.table()

    def without_forgotten(self, events: pd.DataFrame) -> pd.DataFrame:
        """The rows that :meth:`append` would not leave out.

        :meta private:
        """
        return self._forgotten.leave_out(events, self._serving.log)

    @property
    def forgotten(self) -> Forgotten:
        """The record of what :meth:`forget` has removed.

        :meta private:
        """
        return self._forgotten

    def fit(
        self,
        events: Table,
        series: Table | None = None,
        *,
        warm_start: bool = False,
        checkpoint: str | os.PathLike[str] | None = None,
        keep_checkpoint: bool = False,
        memory_map: str | os.PathLike[str] | None = None,
        allow_future: bool = False,
        **trainer_args: Any,
    ) -> 'Recommender':
        """Trains on a whole log.

        The last events of some users are held out for validation, and are trained on in
        the end. The log replaces any earlier one, but what :meth:`forget` has
        removed is left out. If training fails, diverges or is interrupted, the
        recommender stays as it was.

        Args:
            events: The log, as for :func:`build_graph`. Its columns `rating` and `kind`
                are used. Rows that a column `seen_only` marks are not trained on: they
                only keep their items off their users' lists.
            series: The items, as for :func:`build_graph`. Their content, such as titles
                and groups, is used too. (default: :obj:`None`)
            warm_start: Whether to continue from the present weights. Users and items
                are matched by their ids, and may be added or dropped. Users who stay
                keep their `seen_only` rows. (default: :obj:`False`)
            checkpoint: A file that is written after each epoch, and removed at the
                end. An interrupted run of the same log and settings resumes from it.
                (default: :obj:`None`)
            keep_checkpoint: Whether to leave that file, for you to remove once the
                model is saved. Until then, the same call need not train again.
                (default: :obj:`False`)
            memory_map: A folder on a local disk. The log and its index are then
                memory-mapped from a file there, which all processes of a machine share.
                (default: :obj:`None`)
            allow_future: Whether to accept events that lie over two days in the future.
                (default: :obj:`False`)
            **trainer_args: Passed to Lightning's `Trainer`, such as a `logger`, an
                `accelerator` or `devices`. One GPU is used if there is one, and under
                `torchrun` all its processes. `num_workers` goes to the loader.
        """
        start = self._serving if warm_start else None
        if start is not None and not start.is_finite:
            warnings.warn(f'{NOT_FINITE}, so training starts afresh', stacklevel=2)
            start = None
        settings = self.settings if start is None else continued(self.settings, start)
        earlier = None if start is None else start.log.feedback
        forgotten, snapshot = self._forgotten, self._snapshot
        present = None if snapshot is None else snapshot.log
        rows = forgotten.leave_out(events)
        log, stages = mapped(memory_map, prepare, rows, series, settings, earlier)
        del rows  # It may be a copy of the table.
        if warm_start:
            log = log.following(self._serving.log)
        refuse_ids_spelt_alike(present, log)
        if not allow_future:
            refuse_future_times(present, log, events)
        pair = None if start is None else (log, start)
        network, training = self._train(
            settings, stages, trainer_args, checkpoint, pair, learns_val=True
        )
        with self._writing:
            # Another thread may have called `forget` during the training.
            self._serve(without(Snapshot(network, log), self._forgotten - forgotten))
            self.training = training
            if not warm_start:
                self.reader_options = {}
        if not keep_checkpoint:
            self._remove(checkpoint)
        return self

    def fit_split(
        self,
        split: Split,
        *,
        checkpoint: str | os.PathLike[str] | None = None,
        keep_checkpoint: bool = False,
        **trainer_args: Any,
    ) -> 'Recommender':
        """Trains on a split, so that :meth:`score` can be passed to :func:`evaluate`.

        The recommender then has no log, so :meth:`recommend` needs :meth:`fit`.

        Args:
            split: Its `train` stage is trained on, and its `val` stage validates.
            checkpoint: As for :meth:`fit`. (default: :obj:`None`)
            keep_checkpoint: As for :meth:`fit`. (default: :obj:`False`)
            **trainer_args: As for :meth:`fit`.
        """
        stages = prepare_split(split, self.settings)
        network, training = self._train(self.settings, stages, trainer_args, checkpoint)
        with self._writing:
            self._network, self.training = network, training
            self._scorers = self._snapshot = None
        if not keep_checkpoint:
            self._remove(checkpoint)
        return self

    def score(self, data: HeteroData, targets: Targets) -> Tensor:
        """The `[len(targets), num_items]` scores of all items, before any list rules.

        Args:
            data: A graph of the users and items that the model was trained on. If it
                lacks the items' content, that given to :meth:`fit` is used, and so are
                the ratings and kinds if it holds the events given to :meth:`fit`.
            targets: Whom to score, and up to which event.
        """
        scorer = self._scorers_of(data)(self.network.settings.exclude_seen, 1, 0)
        return scorer(targets).dense()

    def served_score(
        self,
        data: HeteroData,
        targets: Targets | Histories,
        *,
        novelty: float = _RECOMMEND.novelty,
        min_support: int = _RECOMMEND.min_support,
        items: pd.DataFrame | None = None,
        seen: Tensor | None = None,
    ) -> Tensor:
        """The lists of :meth:`recommend` as scores, for :func:`evaluate`.

        The default rules apply, and an item that they withhold scores `-inf`.

        Args:
            data: A graph of the users and items that the model was trained on.
            targets: Whom to score, and up to which event.
            novelty: As for :meth:`recommend`. (default: :obj:`0.0`)
            min_support: As for :meth:`recommend`. Users are counted up to each
                target's cutoff. (default: :obj:`3`)
            items: The catalogue, which tells editions and box sets: row `i` describes
                item `i`. :obj:`None` means the one that :meth:`fit` was given, if any.
                (default: :obj:`None`)
            seen: `[2, N]` pairs of a target's number and a further item that its user
                has seen. (default: :obj:`None`)
        """
        scorers, snapshot = self._scorers_of(data), self._snapshot
        store, histories = scorers.store, Histories.of(scorers.store, targets)
        options = RecommendOptions.from_arguments(
            {'k': store.num_items, 'novelty': novelty, 'min_support': min_support}
        )
        if items is None and snapshot and len(snapshot.log.items) == store.num_items:
            index = snapshot.items.series
        else:
            same_title = None
            if items is not None and len(items) == store.num_items:
                # Only the events before all cutoffs may tell namesakes apart.
                limit = int(histories.limit.min(initial=len(store)))
                first = find_namesakes(items)
                same_title = unless_taken_together(first, store.columns, limit)
            works = WorkIndex.of(store.catalogue, items, same_title)
            index = SeriesIndex.of(store.catalogue, items, works)
        pairs = None if seen is None else seen.cpu().numpy()
        return answer.served_score(scorers, histories, pairs, index, options)

    def recommend(
        self,
        users: Iterable[Any] | None = None,
        k: int = _RECOMMEND.k,
        *,
        history: Iterable[Any] | None = None,
        recent: Items | None = None,
        among: Items | None = None,
        exclude: Items | None = None,
        where: Where | None = None,
        at: Any = None,
        exclude_seen: bool | None = None,
        on_unknown: OnUnknown = _RECOMMEND.on_unknown,
        skip_unbegun: bool = _RECOMMEND.skip_unbegun,
        max_per_series: int | None = _RECOMMEND.max_per_series,
        max_per_group: int | None = _RECOMMEND.max_per_group,
        skip_editions: bool = _RECOMMEND.skip_editions,
        novelty: float = _RECOMMEND.novelty,
        min_support: int = _RECOMMEND.min_support,
    ) -> pd.DataFrame:
        """The best items for some users, for all users, or for an anonymous history.

        A user without a history (cold start) gets the most popular items, scored by
        their numbers of events.

        Args:
            users: The users' ids. With neither these nor a `history`, all users get a
                list. (default: :obj:`None`)
            k: The length of a list. It is shorter if fewer items qualify.
                (default: :obj:`10`)
            history: In place of `users`: the items that someone took, oldest first.
                (default: :obj:`None`)
            recent: What the users have taken since the log ends: item ids, oldest
                first, or a table of events. It counts for this call only.
                (default: :obj:`None`)
            among: Only these items are listed, such as those in stock: ids, or a table
                of `user` and `item` with each user's own. (default: :obj:`None`)
            exclude: These items are not listed, such as those sent last week. It takes
                the same forms as `among`. (default: :obj:`None`)
            where: Conditions on the items' columns, such as `{'language': 'de',
                'age': {'<=': 12}}` or `['language=de', 'age<=12']`.
                (default: :obj:`None`)
            at: A time or a date. Later events are not used, and only items that are
                released and not withdrawn by then are eligible. :obj:`None` means the
                time of the log's last event. (default: :obj:`None`)
            exclude_seen: Whether to leave out what a user has taken. :obj:`None` means
                as in training. (default: :obj:`None`)
            on_unknown: `'raise'` raises `KeyError` for an unknown id. With `'warn'` or
                `'ignore'`, an unknown user has no history and an unknown item is left
                out. (default: :obj:`'raise'`)
            skip_unbegun: Whether series are listed in reading order: only the first
                volume of one that the user has not begun, no later volume before the
                one that :meth:`up_next` has, and nothing of one that a low rating has
                closed. (default: :obj:`True`)
            max_per_series: The most items of one series in a list, or :obj:`None` for
                no cap. (default: :obj:`2`)
            max_per_group: The most items of one group, such as an author, or
                :obj:`None` for no cap. (default: :obj:`None`)
            skip_editions: Whether the editions of a work, and box sets that hold it,
                count as one item: a list has at most one of them, and none once the
                user has taken one. (default: :obj:`True`)
            novelty: Popularity debiasing, from 0 to 1: how far bestsellers give way to
                the user's own taste. (default: :obj:`0.0`)
            min_support: Nothing is listed or explained from the histories of fewer
                other users than this. A log of one user has no such limit.
                (default: :obj:`3`)

        Returns:
            The columns `user` (`None` for a history), `rank` (from 1), `item`,
            `title` (where the items have titles), `score`, `reason` (in English),
            `reason_kind` and `reason_item` (the item that the reason names, if any).
            `attrs['shortened']` lists the users whom rules left fewer than `k` items.
        """
        options = RecommendOptions.from_arguments(locals())
        snapshot = self._sound_snapshot()
        audience = Audience.of(snapshot, users, history, recent, at, on_unknown)
        allowed = ItemFilter.of(snapshot, options, audience.users)
        return answer.recommend(snapshot, audience, allowed, options)

    def up_next(
        self,
        users: Iterable[Any] | None = None,
        k: int = _RECOMMEND.k,
        *,
        history: Iterable[Any] | None = None,
        recent: Items | None = None,
        among: Items | None = None,
        exclude: Items | None = None,
        where: Where | None = None,
        at: Any = None,
        exclude_seen: bool | None = None,
        on_unknown: OnUnknown = _RECOMMEND.on_unknown,
        max_per_group: int | None = _RECOMMEND.max_per_group,
        min_support: int = _RECOMMEND.min_support,
    ) -> pd.DataFrame:
        """The "continue" shelf: the next volume of each series that a user follows.

        Rules find the volumes, so a new one always shows, and the model orders them.
        A series whose next volume is not on offer is left out. The arguments that are
        not described here are those of :meth:`recommend`.

        Args:
            exclude_seen: Whether to leave out the volumes of a second run through a
                series. :obj:`None` lists them. (default: :obj:`None`)

        Returns:
            The columns of :meth:`recommend`, with `series`, `position` and `status` in
            place of `score`. The status is `'new'` if the volume came out after the
            user's last event in the series, `'again'` if the user has taken it before,
            and else `'continue'`.
        """
        options = UpNextOptions.from_arguments(locals())
        snapshot = self._sound_snapshot()
        audience = Audience.of(snapshot, users, history, recent, at, on_unknown)
        allowed = ItemFilter.of(snapshot, options, audience.users)
        return answer.up_next(snapshot, audience, allowed, options)

    def similar(
        self,
        items: Iterable[Any] | None = None,
        k: int = _SIMILAR.k,
        *,
        among: Iterable[Any] | None = None,
        exclude: Iterable[Any] | None = None,
        where: Where | None = None,
        on_unknown: OnUnknown = _SIMILAR.on_unknown,
        skip_unbegun: bool = _SIMILAR.skip_unbegun,
        max_per_series: int | None = _SIMILAR.max_per_series,
        max_per_group: int | None = _SIMILAR.max_per_group,
        min_support: int = _SIMILAR.min_support,
    ) -> pd.DataFrame:
        """For each of some source items, the items that are most like it.

        A list has each work once, and no other edition of its source.

        Args:
            items: The sources' ids. They need no events. :obj:`None` means all items.
                (default: :obj:`None`)
            k: The length of a list. It is shorter if fewer items qualify.
                (default: :obj:`10`)
            among: The ids of the only items that are listed. (default: :obj:`None`)
            exclude: The ids of items that are not listed. (default: :obj:`None`)
            where: Conditions on the items' columns, as for :meth:`recommend`.
                (default: :obj:`None`)
            on_unknown: `'raise'` raises `KeyError` for an unknown id. With `'warn'` or
                `'ignore'`, it is left out. (default: :obj:`'raise'`)
            skip_unbegun: Whether a series other than the source's is listed only by
                its first volume. (default: :obj:`True`)
            max_per_series: The most items of one series in a list, or :obj:`None` for
                no cap. (default: :obj:`5`)
            max_per_group: The most items of one group, such as an author, or
                :obj:`None` for no cap. (default: :obj:`None`)
            min_support: Nothing rests on the histories of fewer users than this. A log
                of one user has no such limit. (default: :obj:`3`)

        Returns:
            The columns `source`, `rank` (from 1), `item`, `title` (where the items
            have titles), `score`, `reason`, `reason_kind` and `reason_item`.
            `attrs['shortened']` lists the sources that rules left fewer than `k` items.
        """
        options = SimilarOptions.from_arguments(locals())
        snapshot = self._sound_snapshot()
        ids = snapshot.log.item_ids
        raw = ids.raw if items is None else distinct_ids('items', items)
        sources = look_up(ids, raw, 'item', on_unknown)
        allowed = ItemFilter.of(snapshot, options).allowed
        return similar_items(snapshot, sources[sources >= 0], allowed, options)

    def append(
        self, events: Table, series: Table | None = None, *, allow_future: bool = False
    ) -> 'Recommender':
        """Adds new events, users and items, which count at once, without training.

        An event that is already in the log only updates its rating, and one that
        :meth:`forget` has removed is left out. If the call fails, nothing has changed.

        Args:
            events: As for :meth:`fit`, with times if the log has them. It may have
                no rows.
            series: New items, and corrections: a row replaces what is known of its
                item in the columns that this table has. (default: :obj:`None`)
            allow_future: As for :meth:`fit`. (default: :obj:`False`)
        """
        with self._writing:
            old = self._serving.log
            log = old.append(self._forgotten.leave_out(events, old), series)
            refuse_ids_spelt_alike(old, log)
            if not allow_future:
                refuse_future_times(old, log, events)
            self._serve(self._serving.after_append(log))
        return self

    def forget(
        self,
        users: Iterable[Any] | None = None,
        *,
        before: Any = None,
        after: Any = None,
        on_unknown: OnUnknown = 'raise',
    ) -> 'Recommender':
        """Removes users, or a span of events, from the log. :meth:`save` it afterwards.

        An event is removed if it meets all the given conditions. So is a user without
        events left, and an item of which nothing else is known. From now on,
        :meth:`append` and :meth:`fit` leave such rows out, unless they happen later
        than this call. In a log without times, the users stay out for good. The weights
        may hold traces of them until a :meth:`fit` without `warm_start`.

        Args:
            users: The users' ids. :obj:`None` means all users. (default: :obj:`None`)
            before: A time or a date. Only earlier events are removed.
                (default: :obj:`None`)
            after: The same for later events. (default: :obj:`None`)
            on_unknown: `'raise'` raises `KeyError` for an unknown user, `'warn'` warns
                and `'ignore'` does neither. (default: :obj:`'raise'`)
        """
        with self._writing:
            log, key = self._serving.log, self._forgotten.key()
            record = to_forget(log, key, users, before, after, on_unknown)
            self._serve(without(self._serving, record))
            self._forgotten |= record
        return self

    def forget_also(self, record: Forgotten) -> None:
        """Forgets what another model has forgotten, now and in any later :meth:`fit`.

        :meta private:
        """
        with self._writing:
            if self._snapshot is not None:
                self._serve(without(self._snapshot, record - self._forgotten))
            self._forgotten |= record

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the weights, settings and log to the file `path`, atomically."""
        with self._writing:
            about = (self.preset, self.settings, self.training, self.metadata)
            past = (self._serving.log, self.reader_options, self._forgotten)
            contents = Contents(*about, self.network, *past)
        if self.is_main_process:
            model_file.write(Path(path), contents)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> 'Recommender':
        """Reads the file `path` that :meth:`save` wrote. It runs no code from it.

        Raises:
            ValueError: If the file is damaged, is no model, or is of a newer release.
        """
        saved, loaded = model_file.read(Path(path)), cls()
        loaded.preset, loaded.settings = saved.preset, saved.settings
        loaded.training, loaded.metadata = saved.training, saved.metadata
        loaded.sources = tuple(
            x for x in saved.network.sources if type(x) not in BUILT_IN
        )
        loaded.reader_options, loaded._forgotten = saved.reader_options, saved.forgotten
        loaded._serve(Snapshot(saved.network, saved.log))
        if not loaded._serving.is_finite:
            warnings.warn(
                f'{path}: {NOT_FINITE}. Its log is whole, but it cannot recommend',
                stacklevel=2,
            )
        return loaded

    @property
    def _serving(self) -> Snapshot:
        if (snapshot := self._snapshot) is None:
            raise RuntimeError('The recommender has no log yet: call fit first')
        return snapshot

    def _sound_snapshot(self) -> Snapshot:
        """The present snapshot, unless its weights have diverged."""
        if not (snapshot := self._serving).is_finite:
            raise ValueError(f"{NOT_FINITE}: train it again, with a lower 'lr'")
        return snapshot

    def _scorers_of(self, data: HeteroData) -> Scorers:
        scorers, network, store = self._scorers, self.network, store_of(data)
        if (
            scorers is None
            or scorers.network is not network
            or (scorers.store.index is not store.index)
        ):
            if (snapshot := self._snapshot) is not None:
                store = snapshot.completed(store)
            scorers = self._scorers = Scorers(network, store)
        return scorers

    def _serve(self, snapshot: Snapshot) -> None:
        self._network, self._scorers, self._snapshot = snapshot.network, None, snapshot

    def _remove(self, checkpoint: str | os.PathLike[str] | None) -> None:
        if checkpoint is not None and self.is_main_process:
            Path(checkpoint).unlink(missing_ok=True)

    def _train(
        self,
        settings: Settings,
        stages: Stages,
        trainer_args: dict[str, Any],
        checkpoint: str | os.PathLike[str] | None,
        warm_start: tuple[EventLog, Snapshot] | None = None,
        learns_val: bool = False,
    ) -> tuple[Network, Training]:
        """`warm_start` is the stages' log, and the snapshot to take weights from."""
        from .training.stages import train_in_stages  # Lightning is slow to import.

        # The weights go on with the constants that they were trained with.
        sources = (
            *(warm_start[1].network.sources if warm_start else ()),
            *self.sources,
        )
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(settings.seed)
            network = new_network(settings, stages, sources)
            scale = None
            if warm_start is not None:
                log, old = warm_start
                inherit(network, log, old.network, old.log)
                was_trained = self.training.epochs >= 1
                if was_trained and head_still_fits(old, network.settings, log):
                    scale = self.training.query_scale
            path = None if checkpoint is None else Path(checkpoint)
            args = (network, stages, self.progress, path, trainer_args)
            training, self.is_main_process = train_in_stages(*args, learns_val, scale)
        return network, training
