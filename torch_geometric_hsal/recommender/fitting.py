"""The steps of `fit` before the training: its targets and its network."""

import copy
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..candidates import CandidateSource
from ..candidates.built_in import default_switches
from ..data import Split, Targets
from ..data.from_graph import store_of
from ..events.content import WORD
from ..events.eligibility import is_repeat, warn_of_excluded_repeats
from ..events.event_log import EventLog
from ..events.feedback import PREDICTED, Feedback
from ..events.hold_out import Examples, all_targets, hold_out_last
from ..events.index import expand_ranges
from ..events.tables import Table
from ..events.timestamps import clock_unit, order_without_times
from ..loader.run_batches import count_batches, order_by_user
from .memory import check_training
from .network import Network
from .pace import asked_later
from .serving.snapshot import Snapshot
from .settings import Settings
from .word_embedding import shared_words

#: The last events of this share of the users validate, within these bounds.
VALIDATING_SHARE, MIN_VALIDATING, MAX_VALIDATING = 0.1, 1_000, 10_000
#: This share of the targets is held out for the head, up to a number that is plenty.
LATEST_SHARE, MAX_LATEST = 0.15, 40_000
#: A log that cannot spare this many trains its head beside the encoder, on all targets.
MIN_LATEST = 1_000
#: A training of fewer steps could not learn that readers go on with a series.
_FEW_STEPS = 100


class Stages(NamedTuple):
    """The targets of the encoder, those held out for the head, and the validation's."""

    train: Examples
    latest: Examples
    val: Examples


def continued(settings: Settings, start: Snapshot) -> Settings:
    """The settings of a warm start: the network's shape stays as trained."""
    trained = start.network.settings
    decided = [*trained.source_switches(), 'time_unit', 'heads']
    kept = {k: getattr(trained, k) for k in decided if getattr(settings, k) is None}
    if settings.deepen and trained.num_layers > settings.num_layers:
        kept |= {k: getattr(trained, k) for k in ('num_layers', 'run_length')}
    return replace(settings, deepen=False, **kept)


def head_still_fits(start: Snapshot, settings: Settings, log: EventLog) -> bool:
    """Whether a warm start's head gets the kinds of evidence that it was fitted on."""

    def evidence(settings: Settings, log: EventLog) -> tuple[Any, ...]:
        labels = log.items.reindex(columns=['series', 'group']).notna().any().tolist()
        return settings.exclude_seen, settings.source_switches(), labels

    return evidence(start.network.settings, start.log) == evidence(settings, log)


def prepare(
    events: Table, series: Table | None, settings: Settings, earlier: Feedback | None
) -> tuple[EventLog, Stages]:
    """The log with its training and validation targets: all that grows with events."""
    log = _read_log(events, series, settings, earlier)
    if settings.exclude_seen:
        columns = log.columns | log.feedback.store_columns(log.columns)
        warn_of_excluded_repeats(columns, stacklevel=4)
    choose = partial(_sample_validation, seed=settings.seed)
    val = _with_all_items(hold_out_last(log, choose, settings.max_sequels))
    targets = all_targets(val.store, partial(to_learn, settings=settings))
    return log, _stages(Examples(val.store, targets), val, settings)


def prepare_split(split: Split, settings: Settings) -> Stages:
    """The training and validation targets of :func:`prepare`, for a caller's split."""
    stages = (Examples(store_of(data), targets) for data, targets in split[:2])
    train, val = map(_with_all_items, stages)
    if settings.predict and PREDICTED not in train.store.columns:
        raise ValueError("A split's targets are fixed: give 'predict' to build_graph")
    return _stages(Examples(train.store, to_learn(train, settings)), val, settings)


def _stages(train: Examples, val: Examples, settings: Settings) -> Stages:
    store, targets = train
    latest, size = targets[:0], min(int(LATEST_SHARE * len(targets)), MAX_LATEST)
    if settings.head and size >= MIN_LATEST:
        is_latest = _latest(targets, size, settings.seed)
        targets, latest = targets[~is_latest], targets[is_latest]
    val = _eligible(val, settings)
    return Stages(Examples(store, targets), Examples(store, latest), val)


def _latest(targets: Targets, size: int, seed: int) -> Tensor:
    """Marks `size` targets: each user's latest, by the square root of their number.

    Requests come from light users too, but they must keep most of their few targets.
    """
    user = targets.user.numpy()
    count = np.bincount(user)
    weight = np.sqrt(count)
    # One draw rounds all users' shares, so that they add up to `size`.
    ends = (
        weight.cumsum() * (size / weight.sum()) + np.random.default_rng(seed).random()
    )
    held = np.diff(ends.astype(np.int64), prepend=0).clip(max=count)
    place = expand_ranges(count.cumsum() - held, held)
    if (order := order_by_user(user, targets.cutoff.numpy())) is not None:
        place = order[place]
    is_latest = torch.zeros(len(user), dtype=torch.bool)
    is_latest[place] = True
    return is_latest


def _with_all_items(examples: Examples) -> Examples:
    """Training ignores `withdrawn`, so that an item that returns is as well known."""
    if examples.store.withdrawn is None:
        return examples
    store = copy.copy(examples.store)
    store.withdrawn = None
    return Examples(store, examples.targets)


def to_learn(examples: Examples, settings: Settings) -> Targets:
    """The targets as training takes them: the eligible ones, some asked later."""
    store, targets = _eligible(examples, settings)
    if not settings.idle_share:
        return targets
    return asked_later(store, targets, settings.idle_share, settings.seed)


def _eligible(examples: Examples, settings: Settings) -> Examples:
    """Drops the targets whose users had taken their items, unless repeats count."""
    if settings.exclude_seen and (repeat := is_repeat(*examples)).any():
        return Examples(examples.store, examples.targets[~repeat])
    return examples


def _sample_validation(rows: np.ndarray, seed: int) -> np.ndarray:
    """The users' last events that are held out. The others are trained on."""
    size = np.clip(int(VALIDATING_SHARE * len(rows)), MIN_VALIDATING, MAX_VALIDATING)
    return np.random.default_rng(seed).permutation(rows)[:size]


def _read_log(
    events: Table, series: Table | None, settings: Settings, earlier: Feedback | None
) -> EventLog:
    """The log, oldest first, with what the settings may use of it."""
    wanted = {
        'rating': settings.head and settings.ratings is not False,
        'kind': (settings.head and settings.kinds is not False) or settings.predict,
    }
    log = EventLog.of(
        events,
        series,
        content=True,
        words=settings.head and settings.words is not False,
        feedback=[name for name in wanted if wanted[name]],
        predict=settings.predict,
        earlier=earlier,
    )
    if log.time is None:
        return log[order_without_times(log.columns['user'])]
    return log.oldest_first()


def new_network(
    settings: Settings, stages: Stages, sources: Iterable[CandidateSource]
) -> Network:
    """An untrained network. The log's size and columns decide the unset settings."""
    train, latest, val = stages
    store, size = train.store, len(train.targets) + len(latest.targets)
    num_taken = int(np.count_nonzero(np.diff(store.index.item_ptr)))
    num_rows = store.num_items + (settings.graph != 'timeline') * store.num_users
    settings = settings.for_log(size, num_taken, num_rows, default_switches(store))
    if settings.time_unit is None:
        settings = replace(settings, time_unit=clock_unit(store.columns['time']) or 1)
    counts = (size, len(latest.targets), len(val.targets))
    check_training(settings, num_rows, store.num_items, *counts)
    vocabulary = None
    if settings.head and settings.words and WORD in store.content:
        vocabulary = shared_words(store.content[WORD])
    sizes = (store.num_users, store.num_items)
    network = Network(settings, store.schema, *sizes, sources, vocabulary)
    steps = count_batches(size, settings.batch_size or 1) * (settings.max_epochs or 1)
    if steps < _FEW_STEPS:
        network.favour('next_volume')
    return network
