"""Builds the sequel graph from tables."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import HeteroData, TemporalData
from torch_geometric.typing import EdgeType

from ..events.catalogue import catalogue_attrs
from ..events.content import content_arrays
from ..events.event_log import EventLog
from ..events.feedback import as_kinds
from ..events.ids import IdMap, IdMaps, number_ids
from ..events.schema import INTERACTS, Schema, with_two_roles
from ..events.seen_only import split_seen_only
from ..events.tables import Table, withdrawal_times
from ..events.targets import check_index
from ..events.timestamps import order_without_times
from ..events.words import Words
from .attributes import Columns, event_features, item_features
from .item_nodes import add_item_nodes
from .structure import (
    MAX_SIZE,
    add_reverse_edges,
    rank_events,
    set_arrays,
    share_event_attrs,
)


def build_graph(
    events: Table | TemporalData,
    series: Table | None = None,
    *,
    max_sequels: int = 16,
    edge_type: EdgeType = INTERACTS,
    edge_attr: Columns = (),
    x: Columns = (),
    nodes: Columns = (),
    content: bool = False,
    feedback: bool = False,
    predict: str | Sequence[str] | None = None,
) -> tuple[HeteroData, IdMaps]:
    """Builds the sequel graph of an event log.

    Args:
        events: A DataFrame or a dict of arrays with the columns `user`, `item`
            and optionally `time` (numbers or dates). Without times, and among
            equal ones, row order decides, but the histories of 50 users or more that
            follow each other end together. Ids may be of any hashable type. Of a
            `TemporalData`, `src` are the users, `dst` the items and `t` the times.
            Its `msg` becomes `edge_attr`, and other tensors keep their names.
        series: A table with the columns `item`, `series` and `position`, and
            optionally `group`, `release` and `withdrawn` (a time, or true). An item
            that it leaves out, or whose series is missing, is standalone. Items that
            only this table lists are part of the catalogue. (default: :obj:`None`)
        max_sequels: How many of its nearest later volumes link to an item, or
            -1 for all of them. (default: :obj:`16`)
        edge_type: The names of the user type, the relation and the item type. With
            one type at both ends, as in `('person', 'writes', 'person')`, `user` and
            `item` share their ids, and those of a `TemporalData` are the indices. The
            graph then has each node as a `'person'` and as a `'person_dst'`.
            (default: :obj:`('user', 'interacts', 'item')`)
        edge_attr: Columns of `events` to keep, side by side, as the `edge_attr` of
            the events and their reverse. Numbers and vectors stay as they are, labels
            become a column of 0 or 1 each, and a missing value gives zeros.
            (default: :obj:`()`)
        x: Columns of `series` to keep as the items' `x`, likewise. (default: :obj:`()`)
        nodes: What items have in common, to add as node types with edges to and from
            the items: `'author'` (the column `group`), `'tag'` (`tags`), `'word'`
            (the words that `content` reads, with TF-IDF weights as `edge_weight`), or
            any other column of `series`. Several labels stand in a list, or between
            semicolons. The edge types are `(item, 'by_author', 'author')` and
            `(item, 'has_NAME', NAME)`, with their `rev_` types. (default: :obj:`()`)
        content: Whether to keep the items' content for the candidate sources: the
            words of `title`, `group`, `tags` and `text`, and the vectors in `features`.
            (default: :obj:`False`)
        feedback: Whether to keep the events' `rating` and `kind` for them.
            (default: :obj:`False`)
        predict: The kinds of events to predict, such as `'buy'`. Events of other kinds
            are never targets, and leave their items eligible. It implies `feedback`.
            :obj:`None` predicts all. (default: :obj:`None`)

    Returns:
        The graph, whose edge `i` is row `i` of `events`, and its raw ids. Rows that
        a column `seen_only` marks are no events, and are left out first.

    Example:
        >>> data, ids = build_graph(
        ...     {'user': ['ann', 'ann'], 'item': ['dune', 'emma']},
        ...     {'item': ['dune', 'messiah'], 'series': ['Dune'] * 2,
        ...      'position': [1, 2]},
        ... )
        >>> ids.item.to_raw(data['sequel_of'].edge_index).tolist()
        ['messiah', 'dune']
    """
    schema, is_one_type = (
        Schema(with_two_roles(edge_type)),
        edge_type[0] == edge_type[2],
    )
    attrs: dict[str, torch.Tensor] = {}
    indices = range(0)
    if isinstance(events, TemporalData):
        if is_one_type and len(events):
            check_index(events.edge_index.reshape(-1), MAX_SIZE, "'src' and 'dst'")
            indices = range(events.num_nodes)
        events, attrs = _from_temporal(events)
    events = split_seen_only(events)[0]
    log = EventLog.of(
        events,
        series,
        content=content,
        words=content,
        feedback=('rating', 'kind') if feedback or predict else (),
        predict=as_kinds(predict),
    )
    if is_one_type:
        log = _with_one_numbering(log, indices)
    if log.time is None:
        rank = order_without_times(log.columns['user']).argsort(kind='stable')
        log = replace(log, columns=log.columns | {'time': rank})
    data = to_graph(log, max_sequels, schema)
    if len(edge_attr):
        attrs['edge_attr'] = event_features(events, edge_attr)
    if len(x):
        data[schema.item].x = item_features(series, x, log.item_ids)
        if is_one_type:
            data[schema.user].x = data[schema.item].x
    if len(nodes):
        names = [nodes] if isinstance(nodes, str) else nodes
        add_item_nodes(data, schema.item, names, series, log.item_ids)
    data[schema.interacts].update(attrs)
    share_event_attrs(data, schema)
    return data, ids_of(log)


def to_graph(log: EventLog, max_sequels: int, schema: Schema) -> HeteroData:
    """The graph of `build_graph`, for tables that are already checked and numbered."""
    data = HeteroData()
    data[schema.user].num_nodes = len(log.user_ids)
    data[schema.item].num_nodes = len(log.item_ids)
    time = torch.arange(len(log)) if log.time is None else torch.tensor(log.time)
    edges, ends = data[schema.interacts], [log.columns['user'], log.columns['item']]
    edges.edge_index = torch.from_numpy(np.stack(ends, dtype=np.int64))
    edges.time = _whole_if_exact(time)
    edges.ordinal = rank_events(time)
    set_arrays(data, schema.interacts, log.feedback.store_columns(log.columns))
    add_reverse_edges(data, schema)
    items, sequels = catalogue_attrs(log.items, max_sequels)
    set_arrays(data, schema.item, items)
    set_arrays(data, schema.sequel_of, sequels)
    if 'release' in items:
        data[schema.item].release = _whole_if_exact(data[schema.item].release)
    if (withdrawn := withdrawal_times(log.items)) is not None:
        data[schema.item].withdrawn = torch.from_numpy(withdrawn)
    for key, value in content_arrays(log.items, log.words).items():
        data[schema.item][key] = torch.tensor(value)
    return data


def ids_of(log: EventLog) -> IdMaps:
    """The raw ids behind the graph or the store of a log."""
    group = number_ids(log.items['group'])[1] if 'group' in log.items else IdMap([])
    return IdMaps(log.user_ids, log.item_ids, number_ids(log.items['series'])[1], group)


def _with_one_numbering(log: EventLog, more_ids: range) -> EventLog:
    """The log in which every id is both a user and an item, under one index."""
    users, items = pd.Series(log.user_ids.raw), pd.Series(log.item_ids.raw)
    if len({all(isinstance(x, str) for x in raw) for raw in (users, items)}) > 1:
        raise ValueError(
            "With one node type, the columns 'user' and 'item' share their ids, but "
            'one of them has text and the other numbers'
        )
    index, ids = number_ids(users, items, pd.Series(more_ids))
    user, item, _ = np.split(
        index.astype(np.int32), np.cumsum([len(users), len(items)])
    )
    ends = {'user': user[log.columns['user']], 'item': item[log.columns['item']]}
    table = log.items.set_axis(item).reindex(range(len(ids)))
    return replace(
        log,
        columns=log.columns | ends,
        items=table,
        user_ids=ids,
        item_ids=ids,
        words=log.words and Words.fit(table),
    )


def _whole_if_exact(time: torch.Tensor) -> torch.Tensor:
    """Integers, which PyG's own samplers need, unless that would drop a fraction."""
    return time if time.is_floating_point() and time.frac().any() else time.long()


def _from_temporal(events: TemporalData) -> tuple[Table, dict[str, torch.Tensor]]:
    """The table of the events, and their other tensors under a graph's names."""
    attrs = {
        'edge_attr' if key == 'msg' else key: value.cpu()
        for key, value in events.to_dict().items()
        if isinstance(value, torch.Tensor) and value.shape[:1] == (len(events),)
    }
    names = {'src': 'user', 'dst': 'item', 't': 'time'}
    return {names[key]: attrs.pop(key) for key in names if key in attrs}, attrs
