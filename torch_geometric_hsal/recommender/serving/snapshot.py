import copy
from functools import cached_property

import numpy as np
import pandas as pd
from torch_geometric.data import HeteroData

from ...data import EventStore, IdMaps
from ...data.build import floor_times, ids_of, to_graph, to_store
from ...data.content import content_arrays
from ...data.event_log import EventLog
from ...data.from_graph import link_store
from ..network import Network
from ..scorer import Scorer
from ..weights import grown


class Snapshot:
    """A network and the log that it recommends from, which runs oldest first.

    Neither ever changes: a request reads one snapshot from start to end, and a writer
    makes the next. All else is derived when first needed, so that a row of appends
    pays for it once.
    """

    def __init__(self, network: Network, log: EventLog) -> None:
        # The spare user is whoever comes with a bare history.
        self.network = grown(network, len(log.user_ids) + 1, len(log.item_ids)).eval()
        self.log = log
        self._layout = (network.settings.max_sequels, network.encoder.schema)
        self._scorers: dict[bool, Scorer] = {}

    @cached_property
    def is_finite(self) -> bool:
        """Whether the weights are. Earlier releases saved those that had diverged."""
        return self.network.is_finite()

    @cached_property
    def store(self) -> EventStore:
        """The log's events with their index."""
        return to_store(self.log, *self._layout)

    @cached_property
    def graph(self) -> HeteroData:
        """The log as from `build_graph`. Nothing in serving needs it."""
        data = to_graph(floor_times(self.log), *self._layout)
        link_store(data, self.store)
        return data

    @cached_property
    def ids(self) -> IdMaps:
        return ids_of(self.log)

    @cached_property
    def named_items(self) -> pd.DataFrame:
        """The items, with the `name` that reasons call them by: title, or else id."""
        items, name = self.log.items, self.log.item_ids.raw.to_numpy(object)
        if 'title' in items:
            title = items['title'].astype(object)
            name = title.mask(title.isna() | title.isin(['']), name)
        return items.assign(name=name)

    @cached_property
    def usual_gap(self) -> int:
        """The time between the events of a bare history: the log's median, of a sample.

        A model that is told gaps has not learnt any that its log lacks.
        """
        if not self.network.settings.time_gaps:
            return 1
        index, time = self.store.index, self.store.columns['time']
        slot = np.arange(1, len(self.store), max(len(self.store) // 10_000, 1))
        slot = slot[index.user[slot] == index.user[slot - 1]]
        gaps = np.sort(time[index.row[slot]] - time[index.row[slot - 1]])
        return int(gaps[len(gaps) // 2]) if len(gaps) else 1

    def with_content(self, store: EventStore) -> EventStore:
        """Another store of the log's items, with what the log says about them."""
        if store.num_items == len(self.log.item_ids):
            store = copy.copy(store)
            store.content = content_arrays(self.log.items, self.log.words)
        return store

    def scorer(self, exclude_seen: bool) -> Scorer:
        if exclude_seen not in self._scorers:
            self._scorers[exclude_seen] = Scorer(self.network, self.store, exclude_seen)
        return self._scorers[exclude_seen]
