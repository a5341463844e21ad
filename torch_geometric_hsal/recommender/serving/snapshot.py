"""The unchanging state that a request reads, and all that is derived from it."""

import copy
from functools import cached_property

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray
from torch_geometric.data import HeteroData

from ...candidates.groups import Groups
from ...candidates.trend import round_down
from ...data import Catalogue, EventStore, IdMaps
from ...data.build import ids_of, to_graph
from ...data.from_graph import link_store
from ...events.content import CONTENT_ATTRS, content_arrays
from ...events.event_log import EventLog
from ...events.feedback import KIND, LIKING, PREDICTED
from ...events.index import ends_below
from ...events.schema import LONGEST_WAIT
from ...events.words import Keywords
from ...titles.marks import is_telling
from ..network import Network
from ..weights import grown
from .series_index import SeriesIndex
from .similarity import Similarity
from .support import CommonItems, Scorers
from .where import ItemColumns
from .works import WorkIndex, find_namesakes, unless_taken_together

#: In a library's records, such a mark leads on to the next field: `Emma /`.
TRAILING_MARK = r'\s[/:;=]\s*$'


class ItemViews:
    """What requests derive from the items, each part when first needed."""

    def __init__(self, log: EventLog, catalogue: Catalogue) -> None:
        self._table, self._ids, self._catalogue = log.items, log.item_ids, catalogue
        self._namesakes = find_namesakes(log.items)
        self._same_title = unless_taken_together(self._namesakes, log.columns)

    def suits(self, log: EventLog) -> bool:
        """Whether a later log of these items tells the same namesakes apart."""
        same_title = unless_taken_together(self._namesakes, log.columns)
        return np.array_equal(same_title, self._same_title)

    @cached_property
    def named(self) -> pd.DataFrame:
        """The items as lists print them, each with a `name`: its title, or else id."""
        items, name = self._table.copy(deep=False), self._ids.raw.to_numpy(object)
        for column, given in self._table.filter(['title', 'series', 'group']).items():
            cells = given.astype(object)
            printed = cells.replace(TRAILING_MARK, '', regex=True)
            items[column] = given if printed.equals(cells) else printed
        if 'title' in items:
            title = items['title'].astype(object)
            name = title.mask(title.isna() | title.isin(['']), name)
        return items.assign(name=name)

    @cached_property
    def cells(self) -> dict[str, np.ndarray]:
        """What reasons read of :attr:`named`, as arrays, which are faster to index."""
        named = self.named.reindex(columns=['name', 'group', 'series', 'position'])
        cells = {name: column.to_numpy(object) for name, column in named.items()}
        return cells | {'position': named['position'].to_numpy(float)}

    @cached_property
    def titles(self) -> ExtensionArray:
        return self.named['title'].array

    @cached_property
    def ids_and_none(self) -> ExtensionArray:
        """The items' ids, and a missing value for the item -1."""
        ids = self._ids.raw.array.take(np.r_[: len(self._ids), 0])
        if ids.dtype.kind in 'biu':  # With a gap among them, they would become floats.
            ids = pd.array(ids.to_numpy())
        ids[-1] = None
        return ids

    @cached_property
    def keywords(self) -> Keywords:
        return Keywords(self._table, is_telling)

    @cached_property
    def columns(self) -> ItemColumns:
        """The columns that the option `where` filters by."""
        return ItemColumns(self._table.assign(item=self._ids.raw))

    @cached_property
    def works(self) -> WorkIndex:
        return WorkIndex.of(self._catalogue, self._table, self._same_title)

    @cached_property
    def series(self) -> SeriesIndex:
        index = SeriesIndex.of(self._catalogue, self._table, self.works)
        names = pd.Series(index.names).replace(TRAILING_MARK, '', regex=True)
        return index._replace(names=names.to_numpy(object))

    @cached_property
    def small_group(self) -> np.ndarray:
        """Each item's group, or -1 if that is too large to name. Item -1 has -1."""
        group = np.append(self._catalogue.group, -1)
        group[np.bincount(group + 1)[group + 1] > Groups.max_size] = -1
        return group


class Snapshot:
    """A network and the log that it recommends from, which runs oldest first.

    Neither ever changes: a request reads one snapshot from start to end, and a writer
    makes the next. All else, such as the index, is derived when it is first needed.
    """

    def __init__(self, network: Network, log: EventLog) -> None:
        # One further user stands for whoever comes with only a list of items.
        self.network = grown(network, len(log.user_ids) + 1, log).eval()
        self.log = log
        self._layout = (network.settings.max_sequels, network.encoder.schema)
        # From the snapshot before: the items' content, and weights by `min_support`.
        self._content: dict[str, np.ndarray] | None = None
        self._common: dict[int, CommonItems] = {}

    def after_append(self, log: EventLog) -> 'Snapshot':
        """The next snapshot. It keeps what has been derived from the items alone."""
        new = Snapshot(self.network, log)
        if log.items is not self.log.items:
            return new
        kept = vars(self).keys() & {'items', 'is_finite'}
        if 'items' in kept and not self.items.suits(log):
            kept.remove('items')
        vars(new).update({name: vars(self)[name] for name in kept})
        new._content = self._content
        if new.network is self.network:
            new._common = self.scorer.common if 'scorer' in vars(self) else self._common
        return new

    @cached_property
    def is_finite(self) -> bool:
        """Whether all weights are finite. A model file may hold diverged ones."""
        return self.network.is_finite()

    @cached_property
    def store(self) -> EventStore:
        """The log's events with their index."""
        store = EventStore.from_log(self.log, *self._layout)
        # The same arrays let the content-based sources keep their search indexes.
        store.content = self._content = self._content or store.content
        return store

    @cached_property
    def graph(self) -> HeteroData:
        """The log as `build_graph` gives it by default. No request needs it.

        It has no content, ratings or kinds, which would change the results of a
        caller's own samplers.
        """
        data = to_graph(self.log.in_whole_units(), *self._layout)
        for attrs in data.stores:
            for key in (*CONTENT_ATTRS, LIKING, KIND):
                attrs.pop(key, None)
        store = copy.copy(self.store)
        store.content = {}
        store.columns = {
            k: x for k, x in store.columns.items() if k not in (LIKING, KIND)
        }
        link_store(data, store)
        return data

    @cached_property
    def ids(self) -> IdMaps:
        return ids_of(self.log)

    @cached_property
    def items(self) -> ItemViews:
        return ItemViews(self.log, self.store.catalogue)

    @cached_property
    def similarity(self) -> Similarity:
        return Similarity(self.store, self.network.table)

    @cached_property
    def usual_gap(self) -> int:
        """The time that is assumed between events without times: the log's median gap.

        It is taken from a sample. The network has not learnt gaps that its log lacks.
        """
        if not self.network.settings.time_gaps:
            return 1
        # Rounding keeps the sample, and so the lists, steady from append to append.
        limit = int(round_down(np.array(len(self.store) - 1))) + 1
        columns = self.store.columns
        index, time = self.store.public, columns['time']
        row = np.arange(0, limit, max(limit // 10_000, 1))
        user = columns['user'][row].astype(np.int64)
        slot = ends_below(index.user_ptr, index.row, user, row)
        slot = slot[slot > index.user_ptr[user]]
        gaps = np.sort(time[index.row[slot]] - time[index.row[slot - 1]])
        unit = self.network.settings.time_unit or 1
        longest = LONGEST_WAIT * unit  # The network does not tell longer gaps apart.
        return int(min(gaps[len(gaps) // 2], longest)) if len(gaps) else unit

    def completed(self, store: EventStore) -> EventStore:
        """A copy of another store, with the log's content, ratings and kinds added.

        It gets the last two only if its ordinals are rows of the log, as in a split.
        """
        store, log = copy.copy(store), self.log
        if not store.content and store.num_items == len(log.item_ids):
            store.content = content_arrays(log.items, log.words)
        if log.feedback.names and store.last_ordinal < len(log):
            rows = log[store.ordinal_of(np.arange(len(store)))].columns
            if all(np.array_equal(rows[x], store.columns[x]) for x in ('user', 'item')):
                feedback = log.feedback.store_columns(rows)
                feedback.pop(PREDICTED, None)  # The graph's targets were made without.
                store.columns = feedback | store.columns
        return store

    @cached_property
    def scorer(self) -> Scorers:
        """Called with `exclude_seen`, `min_support` and a limit, it gives a scorer."""
        common, self._common = self._common, {}
        return Scorers(self.network, self.store, common)
