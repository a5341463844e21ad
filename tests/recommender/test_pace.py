import numpy as np
import torch
from shop import tables

from torch_geometric_hsal import Targets, build_graph, leave_one_out
from torch_geometric_hsal.data.from_graph import store_of
from torch_geometric_hsal.events.histories import Histories
from torch_geometric_hsal.recommender.pace import asked_later, idle_times


def test_a_target_that_is_asked_later_keeps_its_history_and_hides_its_answer():
    data, targets = leave_one_out(build_graph(*tables())[0]).train
    store = store_of(data)
    before, after = (
        Histories.of(store, x) for x in (targets, asked_later(store, targets, 0.5, 0))
    )
    assert np.array_equal(after.end, before.end)
    assert (after.limit <= store.index.row[after.end]).all()
    assert 0.3 < (after.cutoff > before.cutoff).mean() < 0.55
    assert not idle_times(before).any() and idle_times(after).any()


def test_a_target_beyond_the_graph_keeps_its_cutoff():
    data, targets = leave_one_out(build_graph(*tables())[0]).val
    assert asked_later(store_of(data), targets, 0.99, 0).cutoff.equal(targets.cutoff)


def test_idle_times_run_from_the_last_event_to_the_cutoff():
    log = {'user': [0, 1, 1, 2], 'item': range(4), 'time': [10, 17, 1033, 2**40]}
    store = store_of(build_graph(log)[0])
    targets = Targets(torch.tensor([0, 0, 0, 0, 2]), torch.tensor([0, 1, 2, 3, 2]))
    assert idle_times(Histories.of(store, targets)).tolist() == [0, 3, 10, 31, 0]
    assert idle_times(Histories.bare(store, np.array([1, 2]), 4, 0, 99)).tolist() == [0]


def test_idle_times_neither_round_nor_overflow():
    time = [-(2**62) - 9, 2**62, 2**62, 2**62 + 7]
    store = store_of(build_graph({'user': range(4), 'item': range(4), 'time': time})[0])
    targets = Targets(torch.tensor([0, 1, 1]), torch.tensor([1, 2, 3]))
    assert idle_times(Histories.of(store, targets)).tolist() == [31, 0, 3]
