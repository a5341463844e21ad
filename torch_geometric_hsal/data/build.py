import warnings

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import HeteroData
from torch_geometric.typing import EdgeType

from .ids import IdMap, IdMaps
from .schema import ALWAYS_OUT, INTERACTS, Schema
from .structure import add_reverse_edges, add_series, rank_events
from .tables import Table, check_events, check_items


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
    log = check_events(events)
    items = check_items({'item': []} if series is None else series)
    schema = Schema(edge_type)
    if schema.user == schema.item:
        raise ValueError(f"'edge_type' needs two different node types, got {edge_type}")

    user, user_ids = _number(log['user'])
    columns = [log['item']] if items.empty else [log['item'], items['item']]
    if len({column.dtype for column in columns}) > 1:
        # pandas would join int64 and uint64 as floats, which merges long ids.
        columns = [column.astype(object) for column in columns]
    item, item_ids = _number(pd.concat(columns))
    item, listed = item[: len(log)], item[len(log) :]
    if not items.empty and not np.isin(listed, item).any():
        _refuse_other_id_type(log['item'], items['item'])
    if 'release' in items and 'time' not in log:
        warnings.warn('Release times are ignored: the events have none', stacklevel=2)
        items = items.drop(columns='release')

    data = HeteroData()
    data[schema.user].num_nodes = len(user_ids)
    data[schema.item].num_nodes = len(item_ids)
    time = torch.tensor(
        log['time'].to_numpy() if 'time' in log else np.arange(len(log))
    )
    edges = data[schema.interacts]
    edges.edge_index = torch.from_numpy(np.stack([user, item]))
    edges.time = time.floor().long()
    edges.ordinal = rank_events(time)
    add_reverse_edges(data, schema)
    items = items.set_axis(listed).reindex(range(len(item_ids)))
    series_ids, group_ids = set_catalogue(data, schema, items, max_sequels)
    return data, IdMaps(user_ids, item_ids, series_ids, group_ids)


def set_catalogue(
    data: HeteroData, schema: Schema, items: pd.DataFrame, max_sequels: int
) -> tuple[IdMap, IdMap]:
    """Describes the items from a checked table whose row `i` is item `i`.

    Returns:
        The raw ids of the series and of the groups.
    """
    series, series_ids = _number(items['series'])
    add_series(data, schema, series, items['position'].to_numpy(float), max_sequels)
    group_ids = IdMap([])
    if 'group' in items:
        group, group_ids = _number(items['group'])
        data[schema.item].group = torch.from_numpy(group)
    if 'release' in items:
        release = items['release'].to_numpy(float, na_value=ALWAYS_OUT)
        data[schema.item].release = torch.tensor(release).floor().long()
    return series_ids, group_ids


def _number(column: pd.Series) -> tuple[np.ndarray, IdMap]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    try:  # Sorted ids make the indices independent of the order of the rows.
        codes, raw = pd.factorize(column, sort=True)
    except TypeError:
        codes, raw = pd.factorize(column)
    return codes.astype(np.int64), IdMap(raw.infer_objects())


def _refuse_other_id_type(taken: pd.Series, listed: pd.Series) -> None:
    one, other = taken.iloc[:1].tolist()[0], listed.iloc[:1].tolist()[0]
    if isinstance(one, str) != isinstance(other, str):
        raise ValueError(
            f"Column 'item' has text in one table and numbers in the other, so no "
            f'id matches: row 0 is {one!r} in the events and {other!r} in the series'
        )
