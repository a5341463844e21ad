"""A split leaves nothing of its held-out events in any relation."""

import math

import numpy as np
import pytest
import torch
from hypothesis import assume, given, settings
from literal_sampler import events_of
from relations import CLICKS, OTHERS, rich_graphs, time_of
from torch_geometric.loader import NodeLoader

from torch_geometric_hsal import SequelSampler, build_graph, leave_one_out, time_split


def assert_cut(data, graph, events_around):
    """An edge stays if it precedes the cut in each of `events_around(type, ends)`."""
    kept = set(graph['interacts'].ordinal.tolist())

    def precedes_cut(time, events):
        held_out = [e.time for e in events if e.ordinal not in kept]
        last = max([-math.inf] + [e.time for e in events if e.ordinal in kept])
        return not held_out or (time <= last and time < min(held_out))

    for t in OTHERS:
        time = time_of(data, t)
        if 'genre' in t:  # An edge is as late as its timed node.
            genre = data['genre'].time[data[t].edge_index[t[::2].index('genre')]]
            time = genre if time is None else time.maximum(genre)
        expected = [
            edge
            for edge, ends in enumerate(data[t].edge_index.t().tolist())
            if time is None
            or all(precedes_cut(time[edge].item(), x) for x in events_around(t, ends))
        ]
        assert graph[t].number.tolist() == expected
        assert graph[t].edge_index.equal(data[t].edge_index[:, expected])


@settings(max_examples=15)
@given(data=rich_graphs())
def test_time_split_cuts_every_timed_relation(data):
    events = events_of(data)
    assume(len(events) >= 4)
    cut = len(events) - round(0.25 * len(events))
    assume({e.user for e in events[:cut]} & {e.user for e in events[cut:]})
    for graph, _ in time_split(data, 0.25, 0.25)[1:]:
        assert_cut(data, graph, lambda t, ends: [events])


@pytest.mark.filterwarnings('ignore:The split holds out no')
@settings(max_examples=15)
@given(data=rich_graphs())
def test_leave_one_out_cuts_each_users_edges(data):
    events = events_of(data)

    def histories(t, ends):
        users = [node for node, kind in zip(ends, t[::2]) if kind == 'user']
        return [[e for e in events if e.user == user] for user in users]

    for graph, _ in leave_one_out(data)[1:]:
        assert_cut(data, graph, histories)


def test_lists_and_arrays_are_cut_too():
    data, _ = build_graph({'user': [0] * 4, 'item': range(4)})
    data[CLICKS].edge_index = data['interacts'].edge_index
    data[CLICKS].time = torch.tensor([3, 0, 2, 1])
    data[CLICKS].page, data[CLICKS].dwell = list('abcd'), np.arange(4)
    clicks = leave_one_out(data).train.data[CLICKS]
    assert (clicks.page, clicks.dwell.tolist()) == (['b', 'd'], [1, 3])
    assert data[CLICKS].num_edges == 4


def test_the_first_event_held_out_decides_among_other_kinds():
    kind = ['buy', 'buy', 'view', 'buy', 'view', 'view', 'buy']
    events = {'user': [0] * 7, 'item': range(7), 'kind': kind}
    data, _ = build_graph(events, predict='buy')
    data[CLICKS].edge_index = data['interacts'].edge_index
    data[CLICKS].time = torch.arange(7)
    split = leave_one_out(data)
    assert split.val.data[CLICKS].time.tolist() == [0, 1, 2]
    assert split.test.data[CLICKS].time.tolist() == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize('split', [leave_one_out, lambda x: time_split(x, 0.25, 0.25)])
@pytest.mark.parametrize('time', [list('abcd'), torch.tensor([0, 1, 2, math.nan])])
def test_a_relation_with_unusable_times_stays_with_a_warning(split, time):
    data, _ = build_graph({'user': [0] * 4, 'item': range(4)})
    data[CLICKS].edge_index, data[CLICKS].time = data['interacts'].edge_index, time
    with pytest.warns(UserWarning, match="is not cut.*'time' of"):
        graph = split(data).train.data
    assert (graph['interacts'].num_edges, graph[CLICKS].num_edges) == (2, 4)


def test_other_node_types_need_no_size():
    data, _ = build_graph({'user': [0] * 4, 'item': range(4)})
    data['user', 'joins', 'club'].edge_index = torch.tensor([[0, 0], [0, 1]])
    data['user', 'joins', 'club'].time = torch.tensor([1, 2])
    graph = leave_one_out(data).train.data
    assert graph['joins'].time.tolist() == [1]
    (batch,) = NodeLoader(graph, SequelSampler(graph, num_neighbors=0), 'user')
    assert sorted(batch['item'].n_id.tolist()) == [0, 1]
