import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import tables

from torch_geometric_hsal import leave_one_out
from torch_geometric_hsal.data import Schema
from torch_geometric_hsal.data.build import to_graph
from torch_geometric_hsal.data.from_graph import store_of
from torch_geometric_hsal.events import hold_out
from torch_geometric_hsal.events.event_log import EventLog


@pytest.mark.filterwarnings('ignore:The split holds out no')
@given(tables(), st.booleans(), st.booleans(), st.integers(1, 30))
def test_the_stages_are_those_of_leave_one_out(tables, has_times, has_kinds, piece):
    events, items = tables
    if not has_times:
        del events['time']
        items.pop('release', None)
    events['kind'] = [
        'view' if k % 3 == 1 else 'buy' for k in range(len(events['user']))
    ]
    options = {'feedback': ['kind'], 'predict': ('buy',)} if has_kinds else {}
    log = EventLog.of(events, items, **options).oldest_first()
    split = leave_one_out(to_graph(log, 16, Schema()), test=False)
    expected = store_of(split.train.data)

    store, val = hold_out.hold_out_last(log, lambda rows: rows, 16)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hold_out, 'CHUNK', piece)
        train = hold_out.all_targets(store, lambda stage: stage.targets)
    for name, column in store.columns.items():
        np.testing.assert_array_equal(column, expected.columns[name])
    for got, (_, targets) in [(train, split.train), (val, split.val)]:
        for name in ('user', 'item', 'time'):
            assert getattr(got, name).tolist() == getattr(targets, name).tolist()
        limit = expected.limit_of(targets.cutoff.numpy())
        assert store.limit_of(got.cutoff.numpy()).tolist() == limit.tolist()


def test_only_the_chosen_are_held_out_and_dropped_targets_leave_no_gap(monkeypatch):
    monkeypatch.setattr(hold_out, 'CHUNK', 3)
    log = EventLog.of({'user': [0, 1] * 4, 'item': range(8)})
    store, val = hold_out.hold_out_last(log, lambda rows: rows[1:], 16)
    train = hold_out.all_targets(store, lambda x: x.targets[x.targets.item != 4])
    assert (val.item.tolist(), train.item.tolist()) == ([7], [2, 6, 3, 5])
