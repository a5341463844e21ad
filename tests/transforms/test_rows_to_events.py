import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import HeteroData
from torch_geometric.loader import LinkLoader
from torch_geometric.transforms import ToUndirected

from torch_geometric_hsal import SequelSampler, leave_one_out, time_split
from torch_geometric_hsal.data import Schema
from torch_geometric_hsal.transforms import RowsToEvents

T = torch.tensor
BY, OF, AT = ('sale', 'by', 'fan'), ('sale', 'of', 'film'), ('sale', 'at', 'shop')


def tables(time, keys):
    data = HeteroData({t[2]: {'num_nodes': 3} for t in keys})
    data['sale'].time, data['sale'].x = T(time), T(time).float().view(-1, 1)
    for t, node in keys.items():
        data[t].edge_index = torch.stack([torch.arange(len(node)), T(node)])
    return ToUndirected()(data)


@pytest.mark.parametrize('item_key', [OF, ('film', 'rev_of', 'sale')])
def test_rows_with_both_keys_become_events(item_key):
    data = tables([30, 10, 20], {BY: [0, 1, 2], OF: [0]})
    data[OF].edge_index = T([[2, 0], [1, 2]])
    data['rev_of'].edge_index = data[OF].edge_index.flip(0)
    out = RowsToEvents(BY, item_key)(data)
    assert out.node_types == ['fan', 'film'] and len(out.edge_types) == 3
    events = out['fan', 'interacts', 'film']
    assert events.edge_index.tolist() == [[0, 2], [2, 1]]
    assert events.row_id.tolist() == [0, 2]
    assert events.ordinal.tolist() == [1, 0]
    assert out['rev_interacts'].edge_attr.tolist() == [[30], [20]]
    assert len(data.node_types) == 3 and len(data.edge_types) == 4


def test_bad_keys():
    data = tables([10], {BY: [0], OF: [0]})
    with pytest.raises(ValueError, match='is none of'):
        RowsToEvents(BY, AT)(data)
    with pytest.raises(ValueError, match='two keys of one table'):
        RowsToEvents(BY, BY)(data)
    del data['sale'].time
    with pytest.raises(ValueError, match="'time' of 'sale'"):
        RowsToEvents(BY, OF)(data)


@given(
    rows=st.lists(st.tuples(*[st.integers(0, 2)] * 3, st.integers(0, 5)), max_size=9),
    item_key=st.sampled_from([OF, ('sale', 'for', 'fan')]),
    split=st.sampled_from([leave_one_out, time_split]),
)
def test_rows_that_stay_give_no_event_away(rows, item_key, split):
    *ends, time = zip(*rows, *[(0, 1, 0, 6 + k // 2) for k in range(9)])
    data = RowsToEvents(BY, item_key)(tables(time, dict(zip((BY, item_key, AT), ends))))
    edge_type = Schema.of(data).interacts
    for graph, _ in split(data):
        kept = set(graph[edge_type].row_id.tolist())
        of_rows = [t for t in graph.edge_types if t[0] == 'sale']
        assert len(of_rows) == 3 and len(kept) < len(time)
        for t in of_rows:
            assert set(graph[t].edge_index[0].tolist()) <= kept

    links = (edge_type, data[edge_type].edge_index[:, :1])
    sampler = SequelSampler(data, num_neighbors=[9] * 4)
    (batch,) = LinkLoader(data, sampler, links, edge_label_time=T(time[:1]))
    assert (batch['sale'].time < time[0]).all()
