import gc
import weakref

import numpy as np
import pytest
import torch
from hypothesis import given
from strategies import MAX_TIME, sequel_graphs

from torch_geometric_hsal import build_graph, leave_one_out
from torch_geometric_hsal.data.index import END, GraphIndex, history_end, takers_end


def small():
    return build_graph({'user': [0, 0, 1], 'item': [0, 1, 0]})[0]


@given(sequel_graphs())
def test_logs_equal_loops(data):
    data = leave_one_out(data).test.data
    index, events = GraphIndex.of(data), data['interacts']
    columns = (*events.edge_index, events.ordinal, events.time, events.private)
    rows = [(*row, e) for e, row in enumerate(zip(*(x.tolist() for x in columns)))]
    rows.sort(key=lambda row: (row[0], row[2]))
    for log, kept in [(index.log, rows), (index.public, [r for r in rows if not r[4]])]:
        found = (log.user, log.item, log.ordinal, log.time, log.private, log.edge)
        assert list(zip(*found)) == kept
        for cutoff in (-1, 3, 11, END):
            for user in range(index.num_users):
                slots = range(log.user_ptr[user], history_end(log, user, cutoff))
                assert [kept[slot] for slot in slots] == [
                    row for row in kept if row[0] == user and row[2] <= cutoff
                ]
            for item in range(index.num_items):
                at = slice(log.item_ptr[item], takers_end(log, item, cutoff))
                ordinals = sorted(r[2] for r in kept if r[1] == item and r[2] <= cutoff)
                assert log.ordinal[log.taker_slot[at]].tolist() == ordinals


@given(sequel_graphs())
def test_catalogue_equals_loops(data):
    items, edges = GraphIndex.of(data).catalogue, data['sequel_of']
    for item in range(data['item'].num_nodes):
        at = slice(*items.sequel_ptr[item : item + 2])
        own = items.sequel_edge[at]
        assert sorted(own) == np.flatnonzero(edges.edge_index[1] == item).tolist()
        assert items.sequel_item[at].tolist() == edges.edge_index[0, own].tolist()
        assert items.sequel_ordinal[at].tolist() == sorted(edges.ordinal[own].tolist())
        assert items.shelf[items.shelf_place[item]] == item
    shelf = [(items.series[item], items.position[item]) for item in items.shelf]
    assert shelf == sorted(shelf)


@given(sequel_graphs())
def test_times_and_ordinals(data):
    index, events = GraphIndex.of(data), data['interacts']
    pairs = list(zip(events.time.tolist(), events.ordinal.tolist()))
    times = np.arange(-1, MAX_TIME + 2)
    for time, last, first in zip(
        times, index.cutoff_at(times), index.first_since(times)
    ):
        assert last == max((o for t, o in pairs if t <= time), default=-1)
        assert first == min((o for t, o in pairs if t >= time), default=END)
    assert index.time_at(events.ordinal.numpy()).tolist() == events.time.tolist()
    assert index.last_ordinal == len(pairs) - 1


def test_labels_are_numbered_without_gaps():
    data = small()
    data['item'].series = torch.tensor([10**12, 5])
    data['item'].group = torch.tensor([10**12, -1])
    items = GraphIndex.of(data).catalogue
    assert (items.series.tolist(), items.group.tolist()) == ([1, 0], [0, -1])


def test_built_once_until_the_graph_changes():
    data = small()
    index = GraphIndex.of(data)
    data['item'].x = torch.ones(2, 1)
    assert GraphIndex.of(data) is index
    data['item'].release = torch.tensor([1, 2])
    assert GraphIndex.of(data).catalogue.release.tolist() == [1, 2]
    data['user'].num_nodes = 5
    assert GraphIndex.of(data).num_users == 5
    data['interacts'].edge_index[1, 0] = 9
    with pytest.raises(ValueError, match='has 9 at entry 0'):
        GraphIndex.of(data)


def test_freed_with_its_graph():
    data = small()
    index = weakref.ref(GraphIndex.of(data))
    assert index() is not None
    del data
    gc.collect()
    assert index() is None
