"""A graph with its own names, stores and features, from transform to gradient."""

import pytest
import torch
from checks import WIDTH
from torch.testing import assert_close
from torch_geometric.data import HeteroData
from torch_geometric.loader import NodeLoader
from torch_geometric.transforms import ToUndirected

from torch_geometric_hsal import (
    HSALGNN,
    HSALConv,
    NextItemLoader,
    SequelSampler,
    SequelSubgraph,
    ToSequelGraph,
    leave_one_out,
)

RATES = ('fan', 'rates', 'movie')
ACTS_IN = ('actor', 'acts_in', 'movie')
SEQUEL_OF = ('movie', 'sequel_of', 'movie')


@pytest.fixture
def mine():
    data = HeteroData()
    data['fan'].x = torch.randn(2, 3).double()
    data['movie'].x = torch.randn(5, 7).double()
    data['actor'].x = torch.randn(2, 1).double()
    data['movie'].series = torch.tensor([4, 4, -1, -1, 4])
    data['movie'].position = torch.tensor([1977, 1980, 0, 0, 1983])
    data[RATES].edge_index = torch.tensor([[0, 0, 1, 0, 1, 0], [0, 2, 2, 3, 0, 1]])
    data[RATES].time = torch.tensor([0.5, 0.25, 0.5, 0.5, 0.75, 0.9])
    data[RATES].stars = torch.arange(6)
    data[ACTS_IN].edge_index = torch.tensor([[0, 1], [0, 3]])
    return data


def make(in_channels=-1):
    return HSALConv(in_channels, WIDTH, edge_type=RATES).double()


def run(conv, data):
    return conv(data.x_dict, data.edge_index_dict, data.ordinal_dict)


@pytest.mark.parametrize('in_channels', [-1, {'fan': 3, 'movie': 7}], ids=str)
@pytest.mark.parametrize('undirected', [False, True])
def test_other_stores_pass_through(mine, in_channels, undirected):
    data = ToSequelGraph()(ToUndirected()(mine) if undirected else mine)
    assert data[ACTS_IN].edge_index.equal(mine[ACTS_IN].edge_index)
    conv = make(in_channels)
    out = run(conv, data)
    assert out['actor'] is mine['actor'].x
    assert (out['fan'].shape, out['movie'].shape) == ((2, WIDTH), (5, WIDTH))

    without = run(conv, data.node_type_subgraph(['fan', 'movie']))
    assert_close(without, {t: out[t] for t in ('fan', 'movie')})
    (out['fan'].sum() + out['movie'].sum()).backward()
    assert all(weight.grad.any() for weight in conv.parameters())


def test_float_and_tied_times_count_by_their_order(mine):
    conv = make()
    out = run(conv, ToSequelGraph()(mine))
    mine[RATES].time = torch.tensor([1, 0, 2, 3, 4, 5])
    assert_close(run(conv, ToSequelGraph()(mine)), out)
    mine[RATES].time = torch.tensor([3, 0, 2, 1, 4, 5])
    assert not run(conv, ToSequelGraph()(mine))['fan'].allclose(out['fan'])


def test_no_sequel_edges(mine):
    conv = make()
    with_sequels = run(conv, ToSequelGraph()(mine))
    del mine['movie'].series, mine['movie'].position
    data = ToSequelGraph()(mine)
    out = run(conv, data)
    changed = (out['movie'] != with_sequels['movie']).any(dim=1)
    assert changed.tolist() == [True, True, False, False, False]
    del data[SEQUEL_OF]
    assert_close(run(conv, data), out)


def test_sampled_features_and_attributes(mine):
    data, conv = ToSequelGraph()(mine), make()
    seeds = {'input_nodes': ('fan', torch.tensor([0])), 'batch_size': 1}
    loader = NodeLoader(
        data, SequelSampler(data), input_time=torch.tensor([0.5]), **seeds
    )
    known = data.edge_subgraph(
        dict.fromkeys([RATES, ('movie', 'rev_rates', 'fan')], data[RATES].time <= 0.5)
    )
    for batch in (next(iter(loader)), SequelSubgraph(user=0, cutoff=3)(data)):
        assert batch['movie'].x.equal(mine['movie'].x[batch['movie'].n_id])
        assert sorted(batch[RATES].stars.tolist()) == [0, 1, 2, 3]
        assert batch.validate()
        assert_close(run(conv, batch)['fan'][0], run(conv, known)['fan'][0])


def test_the_network_takes_the_names(mine):
    data, targets = leave_one_out(ToSequelGraph()(mine)).train
    batch = next(iter(NextItemLoader(data, SequelSampler(data), targets)))
    model = HSALGNN(2, 5, WIDTH, edge_type=RATES).double()
    assert model.score(model.encode(batch)).shape == (len(targets), 5)


def test_other_names_need_the_edge_type(mine):
    with pytest.raises(ValueError, match=r"'x_dict' .*'fan'.*'edge_type'"):
        run(HSALConv(-1, WIDTH), ToSequelGraph()(mine))
    with pytest.raises(ValueError, match=r"'in_channels' .*'fan'.*'edge_type'"):
        HSALConv({'fan': 3, 'movie': 7}, WIDTH)
    with pytest.raises(ValueError, match=r"'batch' .*'fan'.*'edge_type'"):
        HSALGNN(2, 5).encode(ToSequelGraph()(mine))


@pytest.mark.parametrize(
    'edge_type', ['fan', ('fan', 'movie'), ('fan', 'follows', 'fan'), ([], [RATES])]
)
def test_malformed_edge_type(edge_type):
    with pytest.raises(ValueError, match="'edge_type' must name"):
        HSALConv(WIDTH, edge_type=edge_type)


def test_wrong_widths(mine):
    for in_channels in (WIDTH, 3):
        with pytest.raises(ValueError, match=f'Expected {in_channels} features for'):
            run(make(in_channels), ToSequelGraph()(mine))
    with pytest.raises(TypeError, match='an int, a pair or a dict'):
        make((-1, -1, -1))


def test_encode_on_a_whole_graph(mine):
    data = ToSequelGraph()(mine)
    model = HSALGNN(2, 5, WIDTH, edge_type=list(RATES)).double().eval()
    expected = model(model.embed(data), data.edge_index_dict, data.ordinal_dict)
    assert_close(model.encode(data), expected)
