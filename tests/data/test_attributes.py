"""Columns as `edge_attr` and `x`, and what the reverse edges carry."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import TemporalData

from torch_geometric_hsal import ToSequelGraph, build_graph, leave_one_out, time_split

EVENTS = {'user': ['ann', 'bob', 'ann'], 'item': ['y', 'x', 'z'], 'time': [3, 1, 2]}


@pytest.mark.parametrize(
    ('column', 'expected'),
    [
        ([4.5, None, 1], [[4.5], [0], [1]]),
        (['4.5', ' ', '1'], [[4.5], [0], [1]]),
        (pd.array([4, None, 1], 'Int64'), [[4], [0], [1]]),
        ([True, False, True], [[1], [0], [1]]),
        ([None] * 3, [[0]] * 3),
        (['view', 'buy', None], [[0, 1], [1, 0], [0, 0]]),
        (pd.Categorical(['view', 'buy', 'buy']), [[0, 1], [1, 0], [1, 0]]),
        (['b; a', 'b;', ''], [[1, 1], [0, 1], [0, 0]]),
        ([['b', 'a'], [], ('b',)], [[1, 1], [0, 0], [0, 1]]),
        ([[1, 2], None, np.array([5, 6])], [[1, 2], [0, 0], [5, 6]]),
        (torch.arange(6).view(3, 2), [[0, 1], [2, 3], [4, 5]]),
    ],
)
def test_a_column_becomes_features(column, expected):
    data, _ = build_graph(EVENTS | {'c': column}, edge_attr='c')
    assert data['interacts'].edge_attr.tolist() == expected
    assert data['interacts'].edge_attr.dtype == torch.float32
    assert data['rev_interacts'].edge_attr is data['interacts'].edge_attr


def test_item_columns_stand_side_by_side_and_follow_the_ids():
    items = pd.DataFrame(
        {'item': ['z', 'z', 'w', 'x'], 'pages': [3, 3, 4, 5], 'tags': [*'aaba']},
        index=[7, 7, 2, 1],
    )
    data, ids = build_graph(EVENTS, items, x=['tags', 'pages'])
    rows = dict(zip(ids.item.raw, data['item'].x.tolist()))
    assert rows == {'w': [0, 1, 4], 'x': [1, 0, 5], 'y': [0, 0, 0], 'z': [1, 0, 3]}


@pytest.mark.parametrize(
    ('column', 'message'),
    [
        ([1, float('inf'), 2], 'not a finite number'),
        ([1, 1e300, 2], 'not a finite number'),
        (['4', 'n/a', '5'], "'n/a' among numbers"),
        ([[1], [1, 2], [3]], 'differ in length'),
        (pd.to_datetime([1, 2, 3]), 'dates'),
        ([[f'w{k}' for k in range(1001)], [], []], '1,001 labels'),
    ],
)
def test_a_column_that_gives_no_features(column, message):
    with pytest.raises(ValueError, match=f"Column 'c' of the events .*{message}"):
        build_graph(EVENTS | {'c': column}, edge_attr=['c'])


def test_missing_columns():
    with pytest.raises(ValueError, match="no column 'stars'"):
        build_graph(EVENTS, edge_attr='stars')
    with pytest.raises(ValueError, match='there is none'):
        build_graph(EVENTS, x='pages')


def test_temporal_data():
    src, dst, t = torch.tensor([[0, 1, 0], [7, 5, 5], [30, 10, 20]])
    temporal = TemporalData(src, dst, t, msg=torch.randn(3, 4), y=torch.arange(3))
    series = {'item': [5, 7], 'series': ['a', 'a'], 'position': [1, 2]}
    data, ids = build_graph(temporal, series)
    assert ids.item.to_raw(data['interacts'].edge_index[1]).tolist() == [7, 5, 5]
    assert data['sequel_of'].edge_index.tolist() == [[1], [0]]
    for edges in (data['interacts'], data['rev_interacts']):
        assert edges.edge_attr.equal(temporal.msg)
        assert (edges.y.tolist(), edges.ordinal.tolist()) == ([0, 1, 2], [2, 0, 1])


def test_reverse_edges_get_what_they_lack():
    data, _ = build_graph(EVENTS)
    events = data['interacts']
    events.edge_attr, events.weight = torch.randn(3, 2), torch.ones(3)
    events.edge_label, events.edge_label_index = torch.ones(3), events.edge_index
    data['rev_interacts'].weight = torch.zeros(3)
    reverse = ToSequelGraph()(data)['rev_interacts']
    assert reverse.edge_attr is events.edge_attr
    assert reverse.weight.tolist() == [0, 0, 0]
    assert not any(key.startswith('edge_label') for key in reverse)


@pytest.mark.parametrize('split', [leave_one_out, lambda x: time_split(x, 0.2, 0.2)])
def test_splits_carry_any_edge_tensor(split):
    row = [4, 0, 3, 1, 2]
    events = {'user': [0] * 5, 'item': row, 'time': row, 'stars': row}
    data, _ = build_graph(events, edge_attr='stars')
    data['interacts'].late = torch.tensor(row)
    for graph, _ in split(data):
        events, reverse = graph['interacts'], graph['rev_interacts']
        assert events.num_edges < 5
        assert events.edge_attr.view(-1).tolist() == events.time.tolist()
        assert events.late.equal(events.time)
        assert reverse.edge_attr is events.edge_attr
        assert reverse.late is events.late
