"""`SubgraphHead` on graphs that `build_graph` did not make, or under other names."""

import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import HeteroData, TemporalData
from torch_geometric.loader import (
    LinkLoader,
    LinkNeighborLoader,
    NeighborLoader,
    NodeLoader,
)
from torch_geometric.transforms import ToUndirected
from torch_geometric.typing import WITH_EDGE_TIME_NEIGHBOR_SAMPLE

from torch_geometric_hsal import (
    RowsToEvents,
    SequelSampler,
    SubgraphHead,
    ToSequelGraph,
    build_graph,
    leave_one_out,
)

T = torch.tensor
BY, OF, AT = ('sale', 'by', 'fan'), ('sale', 'of', 'film'), ('sale', 'at', 'shop')
EVENTS = ('fan', 'interacts', 'film')
needs_pyg_lib = pytest.mark.skipif(
    not WITH_EDGE_TIME_NEIGHBOR_SAMPLE, reason='pyg-lib is not installed'
)


def tables(time=(10, 20, 30, 40, 50, 60)):
    """Fan 1 took the films 0, 1 and 2, and fan 0 the films 0, 3 and 4."""
    data = HeteroData({t[2]: {'num_nodes': 5} for t in (BY, OF, AT)})
    data['sale'].num_nodes, data['sale'].time = 6, T(time)
    for t, node in {
        BY: [1, 1, 1, 0, 0, 0],
        OF: [0, 1, 2, 0, 3, 4],
        AT: [0] * 6,
    }.items():
        data[t].edge_index = T([range(6), node])
    return ToUndirected()(data)


def batch_of(data, user, **options):
    return next(iter(NodeLoader(data, SequelSampler(data, **options), (user, T([0])))))


def test_it_finds_the_events_beside_rows_that_stay():
    data = RowsToEvents(BY, OF)(tables())
    links = {'edge_label_index': (EVENTS, T([[0], [3]])), 'edge_label_time': T([50])}
    (batch,) = LinkLoader(data, SequelSampler(data, num_neighbors=[9] * 3), **links)
    scores = SubgraphHead(data.metadata())(batch, num_items=5)
    assert (scores > 0).tolist() == [[1, 1, 1, 0, 0]]
    with pytest.raises(ValueError, match="no seeds of the type 'sale'"):
        SubgraphHead(data.metadata(), edge_type=OF)(batch)


def test_it_asks_where_several_types_could_be_the_items():
    with pytest.raises(ValueError, match="Set 'edge_type'"):
        SubgraphHead(tables().metadata())
    edge_types = [('fan', 'knows', 'fan'), ('fan', 'likes', 'film')]
    assert SubgraphHead((['fan', 'film'], edge_types)).item == 'film'


def test_it_takes_the_edge_type_that_made_a_graph_of_one_node_type():
    writes = ('db.person', 'writes', 'db.person')
    data, _ = build_graph(
        TemporalData(T([0, 2]), T([1, 0]), T([1, 2])), edge_type=writes
    )
    batch = batch_of(data, 'db.person', num_neighbors=[9])
    scores = SubgraphHead(data.metadata(), edge_type=writes)(batch)
    assert (scores > 0).tolist() == [[0, 1, 1]]


def test_it_tells_of_what_it_cannot_read(data):
    batch = batch_of(data, 'user')
    with pytest.warns(UserWarning, match='sequel_of.*takes no part'):
        SubgraphHead((data.node_types, data.edge_types[:2]))(batch)
    with pytest.raises(ValueError, match='The head is for the edge types'):
        SubgraphHead((data.node_types, [('user', 'rates', 'item')]))(batch)
    batch['user'].seed_time = T([99])
    del batch['interacts'].time, batch['rev_interacts'].time
    with pytest.raises(ValueError, match="the attribute 'time'"):
        SubgraphHead(data.metadata())(batch)


def test_edges_are_contiguous_as_pyg_lib_needs(data):
    data['interacts'].edge_index = data['interacts'].edge_index.t().contiguous().t()
    data = ToSequelGraph()(data)
    for graph in (data, *(stage.data for stage in leave_one_out(data))):
        assert all(x.is_contiguous() for x in graph.edge_index_dict.values())


@needs_pyg_lib
@pytest.mark.parametrize(('time', 'first'), [((10, 20, 30), 1), ((10, 30, 20), 2)])
def test_timed_rows_are_events(time, first):
    """The film that followed the shared one ranks first. Later rows lead nowhere."""
    data = tables((*time, 40, 50, 60))
    del data[AT], data['rev_at']
    head = SubgraphHead(data.metadata(), num_layers=6, edge_type=EVENTS)
    for lin in (head.lin_out, *head.layers[-1]['read'].values()):
        torch.nn.init.constant_(lin.weight, 0.1)
    torch.nn.init.zeros_(head.lin_features.bias)
    seeds = {'input_nodes': ('fan', T([0])), 'input_time': T([45]), 'time_attr': 'time'}
    (batch,) = NeighborLoader(data, [-1] * 6, **seeds)
    (scores,) = head(batch, num_items=5)
    assert scores[first] > scores[3 - first] > scores[3] == scores[4] == 0


@needs_pyg_lib
def test_link_neighbor_loader(data):
    user, time, head = T([0, 1, 0]), T([40, 80, 70]), SubgraphHead(data.metadata())
    options = {'num_neighbors': [-1] * 3, 'time_attr': 'time', 'batch_size': 3}
    (nodes,) = NeighborLoader(
        data, input_nodes=('user', user), input_time=time, **options
    )
    (links,) = LinkNeighborLoader(
        data,
        edge_label_index=(data.edge_types[0], torch.stack([user, T([1, 2, 3])])),
        edge_label_time=time,
        neg_sampling='binary',
        **options,
    )
    assert_close(head(links, num_items=5), head(nodes, num_items=5))
