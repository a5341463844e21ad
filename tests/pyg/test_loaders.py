"""Timelines and feature stores in PyG's own loaders."""

import pytest
import torch
from batches import assert_equal_batches
from hypothesis import given
from hypothesis import strategies as st
from literal_sampler import INTERACTS, REV_INTERACTS
from relations import rich_graphs
from torch_geometric.data.lightning import LightningNodeData
from torch_geometric.loader import LinkLoader, NodeLoader
from torch_geometric.testing import MyFeatureStore, MyGraphStore

from torch_geometric_hsal import (
    HSALGNN,
    HSALConv,
    NextItemLoader,
    SequelSampler,
    SubgraphHead,
    TimelineSampler,
    build_graph,
    leave_one_out,
)

T = torch.tensor
KINDS = [SequelSampler, TimelineSampler]


@pytest.fixture
def data():
    events = {
        'user': [0, 1] * 6,
        'item': [0, 1, 1, 2, 2, 0, 3, 4, 4, 3, 0, 1],
        'time': [k * k for k in range(12)],
        'stars': range(12),
    }
    series = {'item': [0, 1, 2], 'series': [0] * 3, 'position': [1, 2, 3]}
    return build_graph(events, series, edge_attr='stars')[0]


def stores_of(data, edge_types, keys):
    """The features `x`, the attributes `keys` and the edges of `edge_types`."""
    features, edges = MyFeatureStore(), MyGraphStore()
    for t in (*data.node_types, *edge_types):
        for key in {'x', *keys} & set(data[t].keys()):
            features.put_tensor(data[t][key], group_name=t, attr_name=key, index=None)
    for t in edge_types:
        edges.put_edge_index(data[t].edge_index, t, 'coo', size=data[t].size())
    return features, edges


@pytest.mark.parametrize('options', [{}, {'filter_per_worker': False}])
def test_timelines_in_lightning_node_data_are_those_of_next_item_loader(data, options):
    data, targets = leave_one_out(data).train
    sampler = TimelineSampler(data, time_attr='ordinal')
    module = LightningNodeData(
        data,
        input_train_nodes=('user', targets.user),
        input_train_time=targets.cutoff,
        node_sampler=sampler,
        batch_size=len(targets),
        pin_memory=False,
        transform=lambda batch: (batch, batch['user'].item_id),
        **options,
    )
    model = HSALGNN(2, 5, 8, 2, dropout=0, timeline=True, time_gaps=True)
    expected = model.encode(*NextItemLoader(data, sampler, targets))
    loader = module.train_dataloader()
    for _ in range(2):
        ((batch, _),) = loader
        query = model.encode(batch)
        torch.testing.assert_close(query, expected[batch['user'].input_id])


def test_a_timeline_for_links_has_attributes_for_the_scored_items(data):
    links = (INTERACTS, T([[0], [3]]))
    (batch,) = LinkLoader(data, TimelineSampler(data), links, None, T([36]))
    assert batch['item'].item_id.equal(batch['item'].n_id)
    assert batch['item'].event_id[:4].tolist() == [-1, 0, 2, 4]


@pytest.mark.parametrize('from_stores', [False, True])
def test_layers_take_batches_from_a_feature_store(data, from_stores):
    x = {t: torch.randn(data[t].num_nodes, 8) for t in data.node_types}
    whole = data.clone().set_value_dict('x', x)
    keys = ['time', 'series', 'position', 'edge_attr'] * from_stores
    stores = stores_of(whole, [INTERACTS], keys)
    if from_stores:
        years = 1970 + 3 * data['item'].position
        stores[0].put_tensor(years, group_name='item', attr_name='position', index=None)
    sampler = SequelSampler(stores if from_stores else data)
    seeds = {'input_nodes': 'user', 'input_time': T([20, 50]), 'batch_size': 2}
    (batch,) = NodeLoader(stores, sampler, **seeds)
    (expected,) = NodeLoader(whole, SequelSampler(whole), **seeds)
    assert_equal_batches(batch, expected)
    out = HSALConv(8)(batch.x_dict, batch.edge_index_dict, batch.ordinal_dict)
    assert out['user'].shape == batch['user'].x.shape
    assert SubgraphHead(batch.metadata())(batch, num_items=5).shape == (2, 5)


def test_a_sampler_says_what_the_stores_lack(data):
    with pytest.raises(ValueError, match=r"interacts.*attr_name='time'"):
        SequelSampler(stores_of(data, data.edge_types, []))
    with pytest.raises(ValueError, match="'series' of 'item'"):
        SequelSampler(stores_of(data, data.edge_types, ['time']))


@given(data=rich_graphs(), kind=st.sampled_from(KINDS), event=st.integers(0, 15))
def test_a_link_from_stores_sees_only_its_past(data, kind, event):
    keys = ['time', 'series', 'position', 'release']
    stores, events = stores_of(data, data.edge_types, keys), data[INTERACTS]
    event = T([event % events.num_edges])
    links, now = (INTERACTS, events.edge_index[:, event]), events.time[event]
    sampler = kind(stores, num_hops=3, num_neighbors=3, edge_type=INTERACTS)
    (batch,) = LinkLoader(stores, sampler, links, edge_label_time=now)
    assert batch[REV_INTERACTS].time.equal(events.time[batch[REV_INTERACTS].e_id])
    for edges in batch.edge_stores:
        assert 'time' not in edges or (edges.time < now).all()
