"""What comes before a training: the log that it reads, and its untrained network."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from ..candidates import CandidateSource
from ..candidates.built_in import offered_by
from ..data import Stage
from ..data.from_graph import store_of
from ..data.hold_out import all_targets, hold_out_last
from ..events.content import WORD
from ..events.eligibility import warn_of_excluded_repeats
from ..events.event_log import EventLog
from ..events.feedback import Feedback
from ..events.tables import Table
from ..loader.run_batches import count_batches
from .memory import check_training
from .network import Network
from .pace import to_learn
from .serving.snapshot import Snapshot
from .settings import Settings
from .training.closing import validating_users
from .word_embedding import shared_words

#: A training of fewer steps could not learn that readers go on with a series.
_FEW_STEPS = 100


def continued(settings: Settings, start: Snapshot) -> Settings:
    """The settings of a warm start: the log has no say in the network's shape."""
    trained = start.network.settings
    switches = trained.source_switches()
    kept = {k: x for k, x in switches.items() if getattr(settings, k) is None}
    if settings.deepen and trained.num_layers == settings.num_layers + 1:
        kept |= {k: getattr(trained, k) for k in ('num_layers', 'num_negatives')}
    return replace(settings, deepen=False, **kept)


def prepare(
    events: Table, series: Table | None, settings: Settings, earlier: Feedback | None
) -> tuple[EventLog, Stage, Stage]:
    """The log with its training and validation stages: all that grows with events."""
    log = _read_log(events, series, settings, earlier)
    if settings.exclude_seen:
        columns = log.columns | log.feedback.store_columns(log.columns)
        warn_of_excluded_repeats(columns, stacklevel=4)
    choose = partial(validating_users, seed=settings.seed)
    val = hold_out_last(log, choose, settings.max_sequels)
    targets = all_targets(store_of(val.data), partial(to_learn, settings=settings))
    return log, Stage(val.data, targets), val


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
    return log.oldest_first()


def new_network(
    settings: Settings, stage: Stage, val: Stage, sources: Iterable[CandidateSource]
) -> Network:
    """A network for the stage, whose size and columns decide the open settings."""
    store, size = store_of(stage.data), len(stage.targets)
    num_taken = int(np.count_nonzero(np.diff(store.index.item_ptr)))
    num_rows = store.num_items + (settings.graph != 'timeline') * store.num_users
    settings = settings.for_log(size, num_taken, num_rows, offered_by(store))
    check_training(settings, num_rows, store.num_items, size, len(val.targets))
    vocabulary = None
    if settings.head and settings.words and WORD in store.content:
        vocabulary = shared_words(store.content[WORD])
    sizes = (store.num_users, store.num_items)
    network = Network(settings, store.schema, *sizes, sources, vocabulary)
    steps = count_batches(size, settings.batch_size or 1) * (settings.max_epochs or 1)
    if steps < _FEW_STEPS:
        network.favour('next_volume')
    return network
