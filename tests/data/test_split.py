from contextlib import nullcontext
from itertools import pairwise

import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from strategies import sequel_graphs

from torch_geometric_hsal import build_graph, leave_one_out, time_split
from torch_geometric_hsal.data.from_graph import store_of


def events_of(data):
    """Tuples of ordinal, user, item and time, oldest first."""
    edges = data['interacts']
    columns = (edges.ordinal, *edges.edge_index, edges.time)
    return sorted(zip(*(column.tolist() for column in columns)))


def histories(events):
    users = sorted({event[1] for event in events})
    return [[event for event in events if event[1] == user] for user in users]


def steps(events):
    return [pair for own in histories(events) for pair in pairwise(own)]


def check(split, data, train, test, val_steps, test_steps):
    """A step is the event at the cutoff, and the event to predict."""
    expected = [(train, steps(train)), (train, val_steps), (test, test_steps)]
    for (graph, t), (events, pairs) in zip(split, expected):
        assert events_of(graph) == events
        found = zip(*(x.tolist() for x in (t.cutoff, t.user, t.item, t.time)))
        assert list(found) == [(before[0], *event[1:]) for before, event in pairs]
        assert graph.num_nodes == data.num_nodes
        assert graph['sequel_of'].edge_index.equal(data['sequel_of'].edge_index)
        mirrored = graph['rev_interacts'].edge_index.flip(0)
        assert mirrored.equal(graph['interacts'].edge_index)
    for relation in ('interacts', 'rev_interacts'):
        edges = split.test.data[relation]
        private = set(edges.ordinal[edges.private].tolist())
        assert private == {event[0] for _, event in val_steps}
        assert 'private' not in data[relation]


@given(sequel_graphs(), st.booleans())
def test_leave_one_out_equals_loops(data, test):
    events = events_of(data)
    long = [own for own in histories(events) if len(own) >= 3]
    test_steps = [own[-2:] for own in long if test]
    val_steps = [own[-3:-1] if test else own[-2:] for own in long]
    in_test = sorted(set(events) - {event for _, event in test_steps})
    in_train = sorted(set(in_test) - {event for _, event in val_steps})
    with nullcontext() if long else pytest.warns(UserWarning, match='no targets'):
        split = leave_one_out(data, test=test)
    check(split, data, in_train, in_test, val_steps, test_steps)


@given(sequel_graphs(min_events=5), st.sampled_from([0, 0.2]))
def test_time_split_equals_loops(data, val_ratio):
    events = events_of(data)
    second = len(events) - round(0.4 * len(events))
    first = second - round(val_ratio * len(events))

    def across(cut, end):
        pairs = steps(events[:end])
        return [(events[cut - 1], b) for a, b in pairs if a[0] < cut <= b[0]]

    if not across(second, None):
        with pytest.raises(ValueError, match='no test targets'):
            time_split(data, val_ratio, test_ratio=0.4)
        return
    split = time_split(data, val_ratio, test_ratio=0.4)
    graphs = events[:first], events[:second]
    check(split, data, *graphs, across(first, second), across(second, None))


@pytest.fixture
def days():
    time = pd.date_range('2024-01-01', periods=6)
    return build_graph({'user': [0] * 6, 'item': range(6), 'time': time})[0]


@pytest.mark.parametrize(
    'at', ['2024-01-04', pd.Timestamp('2024-01-03 12:00'), 1_704_326_400]
)
def test_split_at_a_moment(days, at):
    assert time_split(days, at=at).test.targets.item.tolist() == [3]


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        ({'test_ratio': 0}, 'between 0 and 1'),
        ({'val_ratio': -0.1}, 'between 0 and 1'),
        ({'val_ratio': 0.5, 'test_ratio': 0.5}, '0 of 6 events to train on'),
        ({'at': '2023-01-01'}, '0 of 6 events to train on'),
        ({'at': '2025-01-01'}, '0 to test on'),
        ({'at': 'spring'}, "'spring'"),
    ],
)
def test_bad_time_split(days, options, message):
    with pytest.raises(ValueError, match=message):
        time_split(days, **options)


def test_edge_attributes_follow_their_events(days):
    days['interacts'].rating = torch.arange(6) * 10
    assert leave_one_out(days).train.data['interacts'].rating.tolist() == [
        0,
        10,
        20,
        30,
    ]


def test_a_private_event_stays_private_when_split_again(days):
    edges = leave_one_out(leave_one_out(days).test.data, test=False).test.data[
        'interacts'
    ]
    assert edges.private.tolist() == [False] * 4 + [True]


def test_a_test_graph_with_all_events_keeps_an_index_of_its_own():
    data, _ = build_graph({'user': [0] * 4, 'item': range(4)})
    graphs = (data, leave_one_out(data, test=False).test.data)
    indexes = [store_of(graph) for graph in graphs]
    assert [len(index.public.item) for index in indexes] == [4, 3]
    assert [store_of(graph) for graph in graphs] == indexes
