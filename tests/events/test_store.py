import gc
import pickle
import weakref
from multiprocessing.reduction import ForkingPickler

import numpy as np
import pytest
import torch
from hypothesis import given
from strategies import MAX_TIME, large_graph, sequel_graphs

from torch_geometric_hsal import build_graph, leave_one_out
from torch_geometric_hsal.data.from_graph import store_of
from torch_geometric_hsal.events.index import history_end, item_end
from torch_geometric_hsal.events.store import END


def small():
    return build_graph({'user': [0, 0, 1], 'item': [0, 1, 0]})[0]


@given(sequel_graphs())
def test_logs_equal_loops(data):
    data = leave_one_out(data).test.data
    store, events = store_of(data), data['interacts']
    columns = (*events.edge_index, events.ordinal, events.time, events.private)
    rows = [(*row, e) for e, row in enumerate(zip(*(x.tolist() for x in columns)))]
    rows.sort(key=lambda row: (row[0], row[2]))
    private = store.columns.get('private', np.zeros(len(rows), bool))
    for log, kept in [
        (store.index, rows),
        (store.public, [r for r in rows if not r[4]]),
    ]:
        ordinal, time = store.ordinal_of(log.row), store.columns['time'][log.row]
        found = (
            log.user,
            log.item,
            ordinal,
            time,
            private[log.row],
            store.edge_of(log.row),
        )
        assert list(zip(*found)) == kept
        cutoffs = np.array([-1, 3, 11, END])
        for cutoff, limit in zip(cutoffs, store.limit_of(cutoffs)):
            for user in range(store.num_users):
                slots = range(log.user_ptr[user], history_end(log, user, limit))
                assert [kept[slot] for slot in slots] == [
                    row for row in kept if row[0] == user and row[2] <= cutoff
                ]
            for item in range(store.num_items):
                at = slice(log.item_ptr[item], item_end(log, item, limit))
                ordinals = sorted(r[2] for r in kept if r[1] == item and r[2] <= cutoff)
                assert ordinal[log.item_slot[at]].tolist() == ordinals


@given(sequel_graphs())
def test_catalogue_equals_loops(data):
    items, edges = store_of(data).catalogue, data['sequel_of']
    for item in range(data['item'].num_nodes):
        at = slice(*items.sequel_ptr[item : item + 2])
        own = items.sequel_edge[at]
        assert sorted(own) == np.flatnonzero(edges.edge_index[1] == item).tolist()
        assert items.sequel_item[at].tolist() == edges.edge_index[0, own].tolist()
        assert items.edge_ordinal[own].tolist() == sorted(edges.ordinal[own].tolist())
        assert items.by_series[items.series_place[item]] == item
    order = [(items.series[item], items.position[item]) for item in items.by_series]
    assert order == sorted(order)


@given(sequel_graphs())
def test_times_and_ordinals(data):
    store, events = store_of(data), data['interacts']
    pairs = list(zip(events.time.tolist(), events.ordinal.tolist()))
    for times in (np.arange(-1, MAX_TIME + 2), np.arange(-1, MAX_TIME + 2, 0.5)):
        limits = store.limit_at(times), store.limit_at(times, inclusive=False)
        for time, last, before in zip(times, store.cutoff_of(limits[0]), limits[1]):
            assert last == max((o for t, o in pairs if t <= time), default=-1)
            assert before == sum(t < time for t, _ in pairs)
    limit = store.limit_of(events.ordinal.numpy())
    assert store.time_of(limit).tolist() == events.time.tolist()
    assert store.last_ordinal == len(pairs) - 1


def test_labels_are_numbered_without_gaps():
    data = small()
    data['item'].series = torch.tensor([10**12, 5])
    data['item'].group = torch.tensor([10**12, -1])
    items = store_of(data).catalogue
    assert (items.series.tolist(), items.group.tolist()) == ([1, 0], [0, -1])


def test_built_once_until_the_graph_changes():
    data = small()
    store = store_of(data)
    data['item'].x = torch.ones(2, 1)
    assert store_of(data) is store
    data['item'].release = torch.tensor([1, 2])
    assert store_of(data).catalogue.release.tolist() == [1, 2]
    data['user'].num_nodes = 5
    assert store_of(data).num_users == 5
    data['interacts'].edge_index[1, 0] = 9
    with pytest.raises(ValueError, match='has 9 at entry 0'):
        store_of(data)


def test_freed_with_its_graph():
    data = small()
    store = weakref.ref(store_of(data))
    assert store() is not None
    del data
    gc.collect()
    assert store() is None


def arrays(store):
    return [*store.index, *store.public, *store.catalogue, *store.columns.values()]


def test_every_receiver_reads_the_senders_memory():
    store = store_of(leave_one_out(large_graph(9, 20, 99)).test.data)
    before = [array.copy() for array in arrays(store)]
    received = [pickle.loads(ForkingPickler.dumps(store)) for _ in range(2)]
    for other in (store, *received):
        assert all(map(np.array_equal, arrays(other), before))
    for array in arrays(store):
        array[:] = 1
    assert all((array == 1).all() for other in received for array in arrays(other))
