"""A graph of one's own is checked before an index of it reaches compiled code."""

import pytest
import torch
from torch_geometric.data import Data, HeteroData
from torch_geometric.transforms import ToUndirected

from torch_geometric_hsal import build_graph
from torch_geometric_hsal.data.from_graph import store_of

RELATIONS = ['interacts', 'rev_interacts', 'sequel_of']
ATTRIBUTES = [
    *((relation, 'edge_index') for relation in RELATIONS),
    *((relation, 'ordinal') for relation in RELATIONS),
    ('item', 'series'),
    ('item', 'position'),
    ('item', 'group'),
]


@pytest.fixture
def data():
    events = {'user': [0, 1, 2, 0], 'item': [0, 1, 2, 1], 'time': [1, 2, 3, 4]}
    items = dict.fromkeys(['item', 'position', 'group', 'release'], (0, 1, 2))
    return build_graph(events, items | {'series': [0] * 3})[0].clone()


def refused(data, message):
    with pytest.raises(ValueError, match=message):
        store_of(data)


@pytest.mark.parametrize('relation', RELATIONS)
@pytest.mark.parametrize('row', [0, 1])
@pytest.mark.parametrize('index', [-1, 3, 2**32])
def test_index_out_of_range(data, relation, row, index):
    data[relation].edge_index[row, 1] = index
    refused(data, f"Row {row} of 'edge_index' .*'{relation}'.* has {index} at entry 1")


@pytest.mark.parametrize(('store', 'key'), ATTRIBUTES[3:])
def test_negative_value(data, store, key):
    data[store][key][2] = -2
    refused(data, 'mirror' if store.startswith('rev') else f'{key}.* -2 at entry 2')


@pytest.mark.parametrize(
    ('store', 'key'), [*ATTRIBUTES, ('interacts', 'time'), ('item', 'release')]
)
@pytest.mark.parametrize('change', [lambda x: x[:1], lambda x: x[None], list])
def test_wrong_shape(data, store, key, change):
    data[store][key] = change(data[store][key])
    refused(data, f'{key}.* must be a tensor of shape')


@pytest.mark.parametrize(('store', 'key'), ATTRIBUTES)
def test_fractions(data, store, key):
    data[store][key] = data[store][key] + 0.5
    refused(data, 'must hold integers|mirror')


def test_narrow_integers_work(data):
    expected = store_of(data)
    index = store_of(data.apply(lambda x: x.int()))
    assert index is not expected
    for one, other in zip(
        index.index + index.catalogue, expected.index + expected.catalogue
    ):
        assert (one.dtype, one.tolist()) == (other.dtype, other.tolist())


@pytest.mark.parametrize(
    ('key', 'values', 'message'),
    [
        ('ordinal', [0, 1, 1, 2], 'edges 1 and 2 .* same ordinal'),
        ('time', [1, 2, 4, 3], 'edges 2 and 3 .* against their times'),
        ('time', [1, torch.nan, 3, 4], 'nan at entry 1'),
        ('private', [True], r'shape \[4\]'),
    ],
)
def test_bad_events(data, key, values, message):
    data['interacts'][key] = data['rev_interacts'][key] = torch.tensor(values)
    refused(data, message)


def test_stale_reverse_edges(data):
    kept = {('user', 'interacts', 'item'): torch.tensor([0, 1])}
    refused(data.edge_subgraph(kept), 'must mirror')


def test_symmetric_sequel_edges(data):
    data['sequel_of'].update(ToUndirected()(data)['sequel_of'])
    refused(data, r'has \[0, 1\] at entry 0.*ToUndirected')


@pytest.mark.parametrize(
    ('key', 'values'),
    [('series', [0, 0, 1]), ('series', [-1, -1, -1]), ('position', [1, 1, 2])],
)
def test_sequel_edges_that_contradict_the_items(data, key, values):
    data['item'][key] = torch.tensor(values)
    refused(data, 'from a later to an earlier volume of one series')


@pytest.mark.filterwarnings('ignore:Unable to accurately infer')
def test_node_counts(data):
    data['user'].num_nodes = 2**31
    refused(data, 'has over')
    del data['user'].num_nodes
    refused(data, "'user' needs 'num_nodes'")


def test_not_a_sequel_graph():
    refused(HeteroData(), 'build_graph or ToSequelGraph')
    with pytest.raises(TypeError, match='HeteroData'):
        store_of(Data())
