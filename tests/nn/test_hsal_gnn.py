import pytest
import torch
from checks import WIDTH, assert_same
from hypothesis import given
from hypothesis import strategies as st
from literal_network import literal_scores
from strategies import sequel_graphs
from torch.testing import assert_close
from torch_geometric.data import HeteroData

from torch_geometric_hsal import HSALGNN

both_paths = pytest.mark.parametrize('fused', [False, True])

OPTIONS = st.fixed_dictionaries(
    {
        'fusion': st.sampled_from(['sum', 'mean', 'concat', 'attention']),
        'positional': st.sampled_from(['sinusoidal', 'rotary', 'none']),
        'sequels': st.sampled_from([True, True, False]),
    }
)


def make(data, num_layers=3, **options):
    torch.manual_seed(0)
    sizes = (data['user'].num_nodes, data['item'].num_nodes, WIDTH, num_layers)
    model = HSALGNN(*sizes, num_ranks=3, **options).double().eval()
    for weight in model.parameters():  # Large enough for far nodes to matter.
        torch.nn.init.normal_(weight, std=0.5)
    return model


def scores(model, data):
    return model.score(
        model(model.embed(data), data.edge_index_dict, data.ordinal_dict)
    )


def batch_by_hops(data, seeds, num_hops):
    """One copy of the graph a seed, with nodes and edges in the order of their hops."""
    hops = [[('user', copy, user) for copy, user in enumerate(seeds)]]
    known, edges = set(hops[0]), {t: [] for t in data.edge_types}
    for hop in range(num_hops):
        hops.append([])
        for t in data.edge_types:
            edges[t].append([])
            for e, (j, i) in enumerate(data[t].edge_index.t().tolist()):
                for copy in range(len(seeds)):
                    src, dst = (t[0], copy, j), (t[2], copy, i)
                    if dst in hops[hop]:
                        edges[t][-1].append((src, dst, e))
                        if src not in known:
                            known.add(src)
                            hops[-1].append(src)

    batch, place = HeteroData(), {}
    for t in data.node_types:
        nodes = [node for hop in hops for node in hop if node[0] == t]
        place |= {node: k for k, node in enumerate(nodes)}
        batch[t].n_id = torch.tensor([node[2] for node in nodes], dtype=torch.long)
        batch[t].num_nodes = len(nodes)
        batch[t].num_sampled_nodes = [sum(n[0] == t for n in hop) for hop in hops]
    for t, by_hop in edges.items():
        rows = [(place[src], place[dst], e) for hop in by_hop for src, dst, e in hop]
        rows = torch.tensor(rows, dtype=torch.long).view(-1, 3).t()
        batch[t].edge_index, batch[t].ordinal = rows[:2], data[t].ordinal[rows[2]]
        batch[t].num_sampled_edges = [len(hop) for hop in by_hop]
    return batch


@both_paths
@given(graph=sequel_graphs(max_sequels=[-1]), depth=st.integers(1, 3), options=OPTIONS)
def test_equals_the_literal_network(graph, depth, options, fused):
    model = make(graph, depth, fused=fused, **options)
    expected = literal_scores(graph, model, **options)
    assert_same(scores(model, graph), expected, model.parameters())


@both_paths
@given(graph=sequel_graphs(), depth=st.integers(1, 3), residual=st.booleans())
def test_trimmed_equals_whole(graph, depth, residual, fused):
    model = make(graph, depth, residual=residual, fused=fused)
    seeds = [graph['user'].num_nodes - 1, 0, 0]
    out = model.score(model.encode(batch_by_hops(graph, seeds, num_hops=3)))
    assert_same(out, scores(model, graph)[seeds], model.parameters())


@pytest.mark.parametrize('spread', [1, 1000])
def test_encode_follows_n_id_and_target_mask(data, spread):
    batch = data.clone()
    batch['user'].n_id = spread * torch.tensor([2, 0, 2])
    batch['item'].n_id = spread * torch.tensor([4, 4, 1, 0, 1])
    batch['user'].target_mask = torch.tensor([True, False, True])
    model = HSALGNN(5 * spread, 5 * spread, WIDTH).double().eval()
    assert_close(model.score(model.encode(batch)), scores(model, batch)[[0, 2]])


def test_embed_may_add_features(data):
    class WithFeatures(HSALGNN):
        def embed(self, batch):
            x_dict = super().embed(batch)
            return x_dict | {'item': x_dict['item'] + batch['item'].x}

    data = data.clone()
    data['item'].x = torch.randn(5, WIDTH)
    batch = batch_by_hops(data, [1, 0], num_hops=3)
    batch['item'].x = data['item'].x[batch['item'].n_id]
    model = WithFeatures(3, 5, WIDTH).double().eval()
    assert_close(model.score(model.encode(batch)), scores(model, data)[[1, 0]])


def test_the_item_encoder_gives_the_inputs_and_what_is_scored(data):
    extra = torch.randn(5, WIDTH).double()

    class WithFeatures(HSALGNN):
        def encode_items(self, item=None):
            return super().encode_items(item) + (extra if item is None else extra[item])

    model, plain = (
        kind(3, 5, WIDTH).double().eval() for kind in (WithFeatures, HSALGNN)
    )
    plain.load_state_dict(model.state_dict())
    plain.item_embedding.weight.data += extra
    batch = batch_by_hops(data, [1, 0], num_hops=3)
    assert_close(model.score(model.encode(batch)), plain.score(plain.encode(batch)))


@pytest.mark.parametrize(
    ('options', 'changed'),
    [
        ({}, [True, True, False]),
        ({'residual': True}, [True, True, False]),
        ({'sequels': False}, [False] * 3),
        ({'num_layers': 1}, [False] * 3),
    ],
)
def test_sequel_edges_change_the_scores_of_series_readers(data, options, changed):
    model = make(data, **options)
    without = data.edge_subgraph({('item', 'sequel_of', 'item'): torch.arange(0)})
    change = (scores(model, data) - scores(model, without)).abs().amax(dim=1)
    assert (change > 1e-6).tolist() == changed


@pytest.mark.parametrize('residual', [False, True])
def test_one_seed_gives_one_dropout(data, residual):
    model = make(data, residual=residual).train()

    def run(seed):
        torch.manual_seed(seed)
        return scores(model, data)

    assert run(1).equal(run(1))
    assert not run(1).allclose(run(2))


def test_timeline_nodes_start_from_items_and_gaps(data):
    model = HSALGNN(3, 5, WIDTH, timeline=True, time_gaps=True)
    with pytest.raises(ValueError, match='TimelineSampler'):
        model.embed(data)
    batch = data.clone()
    batch['user'].item_id = torch.tensor([4, -1, 2])
    batch['user'].gap = torch.tensor([0, 0, 3])
    batch['item'].gap = torch.zeros(5, dtype=torch.long)
    items, gaps = model.item_embedding.weight, model.gap_embedding.weight
    users = torch.stack([items[4], torch.zeros(WIDTH), items[2] + gaps[3]])
    assert_close(model.embed(batch), {'user': users, 'item': items})


def test_bad_arguments(data):
    with pytest.raises(ValueError, match='num_layers'):
        HSALGNN(3, 5, num_layers=0)
    with pytest.raises(ValueError, match='time_gaps'):
        HSALGNN(3, 5, time_gaps=True)
    model = make(data)
    with pytest.raises(ValueError, match='both nodes and edges'):
        model(model.embed(data), data.edge_index_dict, data.ordinal_dict, {'user': [1]})
