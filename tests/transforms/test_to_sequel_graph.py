import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from strategies import tables
from torch.testing import assert_close
from torch_geometric.data import HeteroData, TemporalData
from torch_geometric.transforms import ToUndirected

from torch_geometric_hsal import ToSequelGraph, build_graph, evaluate, leave_one_out

RATES = ('fan', 'rates', 'film')
SEQUEL_OF = ('film', 'sequel_of', 'film')


@pytest.fixture
def mine():
    data = HeteroData()
    data['fan'].x = torch.ones(2, 1)
    data['film'].x = torch.ones(4, 1)
    data['film'].series = torch.tensor([7, -1, 7, 7])
    data['film'].position = torch.tensor([1983, torch.nan, 1977, 1980])
    data[RATES].edge_index = torch.tensor([[0, 0, 1, 0], [3, 2, 2, 0]], dtype=torch.int)
    data[RATES].time = torch.tensor([0.7, 0.2, 0.7, 0.9])
    return data


def test_by_hand(mine):
    data = ToSequelGraph()(mine)
    assert data[RATES].ordinal.tolist() == [1, 0, 2, 3]
    assert data['rev_rates'].edge_index.tolist() == [[3, 2, 2, 0], [0, 0, 1, 0]]
    assert data['film'].position.tolist() == [3, 0, 1, 2]
    assert data[SEQUEL_OF].edge_index.tolist() == [[3, 0, 0], [2, 2, 3]]
    assert data['film'].x is mine['film'].x
    assert evaluate({}, leave_one_out(data))['rules']['continuation']['mrr@5'] == 1

    assert mine.edge_types == [RATES]
    assert 'ordinal' not in mine[RATES]
    assert mine['film'].position[0] == 1983


@given(tables(), st.sampled_from([-1, 0, 1]))
def test_equals_build_graph(pair, max_sequels):
    built, _ = build_graph(*pair, max_sequels=max_sequels)
    data = built.clone()
    del data['rev_interacts'], data['sequel_of'], data['interacts'].ordinal
    data['item'].position = torch.tensor(pair[1]['position'])
    transform = ToSequelGraph(max_sequels=max_sequels)
    assert_close(transform(data).to_dict(), built.to_dict())
    assert_close(transform(built).to_dict(), built.to_dict())


def test_no_times_and_no_series(mine):
    del mine[RATES].time, mine['film'].series, mine['film'].position
    data = ToSequelGraph()(mine)
    assert data[RATES].ordinal.tolist() == [0, 1, 2, 3]
    assert data['film'].series.tolist() == [-1] * 4
    assert data[SEQUEL_OF].edge_index.shape == (2, 0)


@pytest.mark.parametrize('dtype', [torch.uint8, torch.half, torch.bfloat16])
def test_times_and_positions_of_any_numeric_type(mine, dtype):
    mine[RATES].time = torch.tensor([7, 2, 7, 9], dtype=dtype)
    mine['film'].position = torch.tensor([3, 0, 1, 2], dtype=dtype)
    data = ToSequelGraph()(mine)
    assert evaluate({}, leave_one_out(data))['rules']['continuation']['mrr@5'] == 1


def test_no_events(mine):
    data = ToSequelGraph()(mine.edge_subgraph({RATES: torch.arange(0)}))
    assert [len(stage.targets) for stage in leave_one_out(data)] == [0, 0, 0]


def test_finds_the_events(mine):
    mine['film', 'rated_by', 'fan'].edge_index = mine[RATES].edge_index.flip(0)
    mine['fan', 'follows', 'fan'].edge_index = torch.tensor([[0], [1]])
    assert 'ordinal' in ToSequelGraph()(mine)[RATES]

    mine['fan', 'buys', 'film'].update(mine[RATES])
    with pytest.raises(ValueError, match="Set 'edge_type'"):
        ToSequelGraph()(mine)
    assert 'ordinal' not in ToSequelGraph(RATES)(mine)['buys']
    with pytest.raises(ValueError, match="Set 'edge_type'"):
        ToSequelGraph(('fan', 'likes', 'film'))(mine)
    with pytest.raises(TypeError, match='HeteroData'):
        ToSequelGraph()(TemporalData())


def test_reverse_edges_are_kept_only_if_they_mirror(mine):
    mine[RATES].stars = torch.arange(4)
    data = ToSequelGraph()(ToUndirected()(mine))
    assert data['rev_rates'].stars.tolist() == [0, 1, 2, 3]
    data = ToSequelGraph()(data.edge_subgraph({RATES: torch.tensor([3, 0])}))
    assert data['rev_rates'].ordinal.tolist() == [1, 0]
    assert data['rev_rates'].stars.tolist() == [3, 0]


def test_given_sequel_edges_are_kept(mine):
    mine[SEQUEL_OF].edge_index = torch.tensor([[0], [2]])
    edges = ToSequelGraph()(mine)[SEQUEL_OF]
    assert (edges.edge_index.tolist(), edges.ordinal.tolist()) == ([[0], [2]], [3])


def test_symmetric_sequel_edges_are_refused(mine):
    with pytest.raises(ValueError, match='ToUndirected'):
        ToSequelGraph()(ToUndirected()(ToSequelGraph()(mine)))


@pytest.mark.parametrize(
    ('store', 'key', 'values', 'message'),
    [
        (RATES, 'edge_index', [[0, 0, 0, 2], [0] * 4], 'Row 0 .* 2 at entry 3'),
        (RATES, 'edge_index', [[0] * 4, [0, -1, 0, 0]], 'Row 1 .* -1 at entry 1'),
        (RATES, 'edge_index', [[0.5] * 4] * 2, 'must hold integers'),
        (RATES, 'time', [1, 2], r"'time' .* shape \[4\]"),
        (RATES, 'time', [1, 2, torch.nan, 3], "'time' .* nan at entry 2"),
        (SEQUEL_OF, 'edge_index', [[4], [0]], 'Row 0 .* 4 at entry 0'),
        (SEQUEL_OF, 'edge_index', [[2], [0]], 'from a later to an earlier'),
        ('film', 'series', [0, -2, 0, 0], "'series' .* -2 at entry 1"),
        ('film', 'position', [1, 2, 3, torch.nan], "'position' .* nan at entry 3"),
        ('film', 'position', [1, 2], r"'position' .* shape \[4\]"),
    ],
)
def test_bad_graph(mine, store, key, values, message):
    mine[store][key] = torch.tensor(values)
    with pytest.raises(ValueError, match=message):
        ToSequelGraph()(mine)
