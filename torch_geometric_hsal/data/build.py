import numpy as np
import pandas as pd
import torch
from torch_geometric.data import HeteroData
from torch_geometric.typing import EdgeType

from .catalogue import Catalogue
from .event_log import EventLog
from .ids import IdMap, IdMaps, number_ids
from .schema import ALWAYS_OUT, INTERACTS, Schema
from .store import EventStore
from .structure import add_reverse_edges, add_series, rank_events
from .tables import Table


def build_graph(
    events: Table,
    series: Table | None = None,
    *,
    max_sequels: int = 16,
    edge_type: EdgeType = INTERACTS,
) -> tuple[HeteroData, IdMaps]:
    """Builds the sequel graph of an event log.

    Args:
        events: A DataFrame or a dict of arrays with the columns `user`, `item`
            and optionally `time` (numbers or dates). Without times, and among
            equal ones, row order decides. Ids may be of any hashable type.
        series: A table with the columns `item`, `series` and `position`, and
            optionally `group` and `release`. An item that it leaves out, or
            whose series is missing, is standalone. Items that only this table
            lists are part of the catalogue.
        max_sequels: How many of its nearest later volumes link to an item, or
            -1 for all of them.
        edge_type: The names of the user type, the relation and the item type.

    Returns:
        The graph, whose edge `i` is row `i` of `events`, and its raw ids.

    Example:
        >>> data, ids = build_graph(
        ...     {'user': ['ann', 'ann'], 'item': ['dune', 'emma']},
        ...     {'item': ['dune', 'messiah'], 'series': ['Dune'] * 2,
        ...      'position': [1, 2]},
        ... )
        >>> ids.item.to_raw(data['sequel_of'].edge_index).tolist()
        ['messiah', 'dune']
    """
    schema = Schema(edge_type)
    if schema.user == schema.item:
        raise ValueError(f"'edge_type' needs two different node types, got {edge_type}")
    log = EventLog.of(events, series)
    return to_graph(log, max_sequels, schema), ids_of(log)


def to_graph(log: EventLog, max_sequels: int, schema: Schema) -> HeteroData:
    """The graph of `build_graph`, for tables that are already checked and numbered."""
    data = HeteroData()
    data[schema.user].num_nodes = len(log.user_ids)
    data[schema.item].num_nodes = len(log.item_ids)
    time = torch.arange(len(log)) if log.time is None else torch.tensor(log.time)
    edges, ends = data[schema.interacts], [log.columns['user'], log.columns['item']]
    edges.edge_index = torch.from_numpy(np.stack(ends, dtype=np.int64))
    edges.time = time.floor().long()
    edges.ordinal = rank_events(time)
    add_reverse_edges(data, schema)
    _set_catalogue(data, schema, log.items, max_sequels)
    return data


def to_store(log: EventLog, max_sequels: int, schema: Schema) -> EventStore:
    """The store of a log that runs oldest first. It shares the log's columns."""
    items = HeteroData()
    items[schema.item].num_nodes = len(log.item_ids)
    _set_catalogue(items, schema, log.items, max_sequels)
    time = np.arange(len(log)) if log.time is None else log.time
    if time.dtype.kind == 'f' and (time % 1).any():
        time = np.floor(time)  # Models count in whole units; the order is exact.
    columns = log.columns | {'time': time}
    return EventStore(columns, len(log.user_ids), Catalogue.of(items, schema), schema)


def ids_of(log: EventLog) -> IdMaps:
    """The raw ids behind the graph or the store of a log."""
    group = number_ids(log.items['group'])[1] if 'group' in log.items else IdMap([])
    return IdMaps(log.user_ids, log.item_ids, number_ids(log.items['series'])[1], group)


def _set_catalogue(
    data: HeteroData, schema: Schema, items: pd.DataFrame, max_sequels: int
) -> None:
    series = number_ids(items['series'])[0]
    number = items['position'].to_numpy(float)
    add_series(data, schema, series, number, max_sequels)
    if (number < 1).any():  # Prequels stand before the volume that most begin with.
        first = pd.Series(number).where(number >= 1).groupby(series).transform('min')
        data[schema.item].opens_series = torch.tensor(
            (number == first.to_numpy()) & (number < 2)
        )
    if 'group' in items:
        data[schema.item].group = torch.from_numpy(number_ids(items['group'])[0])
    if 'release' in items:
        release = items['release'].to_numpy(float, na_value=ALWAYS_OUT)
        data[schema.item].release = torch.tensor(release).floor().long()
