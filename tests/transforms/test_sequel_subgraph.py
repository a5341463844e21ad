import pytest
import torch
from batches import CAPS, graphs_with_private_events, subgraphs
from hypothesis import given
from hypothesis import strategies as st
from literal_sampler import literal_subgraph
from torch_geometric.data import Batch, HeteroData
from torch_geometric.transforms import Compose

from torch_geometric_hsal import SequelSubgraph, ToSequelGraph, build_graph


@pytest.fixture
def data():
    return build_graph({'user': [0, 1, 1, 0], 'item': [0, 1, 2, 3]})[0]


@given(
    data=graphs_with_private_events(),
    order=st.integers(0, 2),
    cap=CAPS,
    cutoff=st.integers(-1, 24),
)
def test_equals_the_literal_algorithm(data, order, cap, cutoff):
    users, options = range(data['user'].num_nodes), {'max_users_per_item': cap}
    subs = [SequelSubgraph(order, u, cutoff, **options)(data) for u in users]
    assert subgraphs(Batch.from_data_list(subs), len(subs)) == [
        literal_subgraph(data, u, cutoff, order, time_attr='ordinal', **options)
        for u in users
    ]
    for user, sub in enumerate(subs):
        assert sub['user'].n_id[sub['user'].target_mask].tolist() == [user]
        assert sub.validate()


def test_the_seed_comes_from_the_arguments_or_the_graph(data):
    def items(**seed):
        return sorted(SequelSubgraph(**seed)(data)['item'].n_id.tolist())

    assert items(user=0) == [0, 3]
    data.seed_user, data.seed_cutoff = 1, 1
    assert items() == [1]
    assert items(user=0) == [0]
    assert items(cutoff=2) == [1, 2]
    assert items(cutoff=0) == []


def test_features_are_cut_along_and_the_graph_is_left_alone(data):
    data['item'].x = torch.arange(4.0).view(4, 1)
    data['rev_interacts'].rating = torch.arange(4) * 10
    keys = set(data.keys())
    sub = SequelSubgraph(user=1)(data)
    assert sub['item'].x.view(-1).tolist() == sub['item'].n_id.tolist() == [2, 1]
    assert sub['rev_interacts'].rating.tolist() == [20, 10]
    assert (set(data.keys()), data.num_nodes) == (keys, 6)


def test_one_transform_serves_many_graphs(data):
    transform = SequelSubgraph(user=0)
    other, _ = build_graph({'user': [0], 'item': [0]})
    assert [transform(x)['item'].num_nodes for x in (data, other, data)] == [2, 1, 2]


def test_after_to_sequel_graph_on_a_graph_with_more_types():
    mine = HeteroData()
    mine['user'].num_nodes, mine['item'].num_nodes, mine['tag'].x = (
        2,
        3,
        torch.ones(2, 1),
    )
    mine['user', 'interacts', 'item'].edge_index = torch.tensor([[0, 1], [2, 0]])
    mine['user', 'interacts', 'item'].time = torch.tensor([5, 3])
    mine['tag', 'marks', 'item'].edge_index = torch.tensor([[0, 1], [1, 2]])
    sub = Compose([ToSequelGraph(), SequelSubgraph(user=0)])(mine)
    assert sub['item'].n_id.tolist() == [2]
    assert sub.validate()


def test_wrong_seeds(data):
    with pytest.raises(ValueError, match='seed_user'):
        SequelSubgraph()(data)
    for user, message in [(2, 'from 0 to 1'), (-1, 'from 0 to 1'), (0.5, 'integers')]:
        with pytest.raises(ValueError, match=message):
            SequelSubgraph(user=user)(data)
    with pytest.raises(ValueError, match='one user and one cutoff'):
        SequelSubgraph(user=[0, 1])(data)
