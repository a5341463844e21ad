import numpy as np
import pytest
import torch
from hypothesis import given
from strategies import sequel_graphs

from torch_geometric_hsal import Targets, build_graph
from torch_geometric_hsal.data.from_graph import store_of
from torch_geometric_hsal.events.eligibility import is_repeat
from torch_geometric_hsal.events.histories import Histories


@pytest.mark.parametrize(
    'index',
    [1, np.int64(1), torch.tensor(1), [1], slice(1, 2), torch.tensor([False, True])],
)
def test_subset(index):
    targets = Targets(*torch.arange(6).view(3, 2))[index]
    assert torch.cat([targets.user, targets.cutoff, targets.item]).tolist() == [1, 3, 5]
    assert (len(targets), targets.time) == (1, None)


@pytest.mark.parametrize(
    'user', [torch.arange(3), torch.ones(2, 1), torch.tensor(0), [0, 1], 0]
)
def test_bad_shape(user):
    with pytest.raises(ValueError, match='1-D tensors of one length'):
        Targets(user, torch.arange(2))


@pytest.mark.parametrize(
    ('key', 'value'),
    [('user', -1), ('user', 1), ('user', 0.0), ('cutoff', -2), ('item', 2)],
)
def test_bad_index(key, value):
    store = store_of(build_graph({'user': [0, 0], 'item': [0, 1]})[0])
    values = {'user': 0, 'cutoff': 0, 'item': 0, key: value}
    targets = Targets(**{name: torch.tensor([x]) for name, x in values.items()})
    for function in (Histories.of, is_repeat):
        with pytest.raises(ValueError, match=f"The targets' '{key}'"):
            function(store, targets)


@given(sequel_graphs())
def test_histories_equal_loops(data):
    store, events = store_of(data), data['interacts']
    log = list(zip(*events.edge_index.tolist(), events.ordinal.tolist()))
    cutoffs = torch.tensor([-1, 0, 9, 99])
    asked = torch.cartesian_prod(
        torch.arange(store.num_users), cutoffs, torch.arange(store.num_items)
    )
    targets = Targets(*asked.t())
    row, taken = Histories.of(store, targets).pairs()
    repeat = is_repeat(store, targets)
    for t, (user, cutoff, item) in enumerate(asked.tolist()):
        history = [i for u, i, ordinal in log if u == user and ordinal <= cutoff]
        assert sorted(taken[row == t].tolist()) == sorted(history)
        assert repeat[t] == (item in history)


def test_asked_at_the_cutoff_by_default():
    store = store_of(build_graph({'user': [0, 0], 'item': [0, 1], 'time': [5, 8]})[0])
    user, cutoff = torch.tensor([0, 0]), torch.tensor([0, 7])
    assert Histories.of(store, Targets(user, cutoff)).asked_at.tolist() == [5, 8]
    targets = Targets(user, cutoff, time=cutoff)
    assert Histories.of(store, targets).asked_at.tolist() == [0, 7]
