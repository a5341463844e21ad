import pytest
import torch
from batches import (
    CAPS,
    assert_equal_batches,
    assert_sorted_by_hops,
    every_seed,
    graphs_with_private_events,
    make_model,
    untrimmed,
)
from checks import assert_same, threads
from hypothesis import given
from hypothesis import strategies as st
from literal_sampler import literal_timeline
from strategies import large_graph
from torch.nn.functional import cross_entropy
from torch_geometric.nn import HeteroConv, SAGEConv

from torch_geometric_hsal import (
    NextItemLoader,
    TimelineSampler,
    build_graph,
    leave_one_out,
)
from torch_geometric_hsal.events.schema import NUM_GAPS
from torch_geometric_hsal.loader.next_item_loader import make_batch


def unfold(node, into, describe, hops):
    """All that can reach a node within some hops, as a tree."""
    sources = into.get(node, []) if hops else []
    branches = [(t, e, unfold(src, into, describe, hops - 1)) for t, src, e in sources]
    return describe(node), sorted(branches)


def assert_literal(data, seeds, cap, num_hops):
    batch = make_batch(data, TimelineSampler(data, cap, num_hops=num_hops), seeds)
    assert_sorted_by_hops(batch)
    into, columns = {}, {}
    for t in batch.edge_types:
        for j, i, edge in zip(*batch[t].edge_index.tolist(), batch[t].e_id.tolist()):
            into.setdefault((t[2], i), []).append((t, (t[0], j), edge))
    for t in batch.node_types:
        values = (batch[t][key].tolist() for key in ('n_id', 'item_id', 'gap'))
        columns |= {(t, k): (t, *row) for k, row in enumerate(zip(*values))}
    for k, pair in enumerate(zip(seeds.user.tolist(), seeds.cutoff.tolist())):
        expected = unfold(
            *literal_timeline(data, *pair, cap), lambda n: n[:4], num_hops
        )
        assert unfold(('user', k), into, columns.get, num_hops) == expected
    return batch


@given(data=graphs_with_private_events(), cap=CAPS, hops=st.integers(1, 4))
def test_equals_the_literal_timeline(data, cap, hops):
    assert_literal(data, every_seed(data), cap, hops)


def test_runs_larger_than_the_working_memory():
    data, targets = leave_one_out(large_graph(3, 30, 240)).train
    assert assert_literal(data, targets, 30, num_hops=2).num_edges > 5000


@pytest.mark.parametrize('depth', [1, 2, 3, 4])
@pytest.mark.parametrize('fused', [False, True])
def test_a_score_is_the_same_alone_in_a_run_and_in_a_cut_run(depth, fused):
    data, targets = leave_one_out(large_graph(3, 24, 60)).train
    options = {'timeline': True, 'time_gaps': True, 'residual': True, 'fused': fused}
    model = make_model(data, depth, **options)

    def queries(size, num_hops=depth, shuffle=False):
        sampler = TimelineSampler(data, 3, num_hops=num_hops, run_length=5)
        batches = list(NextItemLoader(data, sampler, targets, size, shuffle))
        place = torch.cat([batch['user'].input_id for batch in batches]).argsort()
        return torch.cat([model.encode(batch) for batch in batches])[place]

    whole = make_batch(data, TimelineSampler(data, 3, num_hops=100), targets)
    outs = [queries(1), queries(1000), queries(7), queries(8, depth + 1, shuffle=True)]
    expected = untrimmed(model, whole)[: len(targets)].repeat(len(outs), 1)
    assert_same(torch.cat(outs), expected, model.parameters())
    if depth > 1:
        with pytest.raises(ValueError, match=f'num_hops={depth}'):
            queries(7, depth - 1)


def test_a_run_has_two_nodes_an_event():
    data, targets = leave_one_out(
        build_graph({'user': [0] * 103, 'item': range(103)})[0]
    ).train
    batch = make_batch(data, TimelineSampler(data, max_items_per_user=1), targets)
    assert batch.num_nodes_dict == {'user': 100, 'item': 100}
    assert batch.num_edges == 200


def test_gaps():
    time = [0, 0, 1, 4, 1028, 2**60]
    data, _ = build_graph({'user': [0] * 6, 'item': range(6), 'time': time})
    batch = make_batch(data, TimelineSampler(data), every_seed(data))
    assert batch['user'].gap.tolist() == [0, 0, 1, 2, 3, 11, NUM_GAPS - 1]
    assert batch['user'].item_id.tolist() == [-1, 0, 1, 2, 3, 4, 5]


def test_threads_and_earlier_calls_change_nothing():
    data, targets = leave_one_out(large_graph(40, 100, 2000)).train
    with threads(1):
        expected = make_batch(data, TimelineSampler(data), targets)
    sampler = TimelineSampler(data)
    with threads(3):
        make_batch(data, sampler, targets[torch.randperm(len(targets))])
        assert_equal_batches(make_batch(data, sampler, targets), expected)


def test_a_model_of_stock_layers_trains_on_it():
    torch.manual_seed(0)
    user, step = torch.cartesian_prod(torch.arange(20), torch.arange(10)).t().numpy()
    data, _ = build_graph({'user': user, 'item': (user + step) % 12})
    data, targets = leave_one_out(data).train
    embedding, out = torch.nn.Embedding(13, 16), torch.nn.Linear(16, 12)
    conv = HeteroConv({t: SAGEConv(16, 16) for t in data.edge_types})
    model = torch.nn.ModuleList([embedding, conv, out])
    optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
    loader = NextItemLoader(data, TimelineSampler(data, num_hops=1), targets, 50, True)
    for _ in range(8):
        for batch in loader:
            x_dict = {t: embedding(batch[t].item_id + 1) for t in batch.node_types}
            x = conv(x_dict, batch.edge_index_dict)['user'][batch['user'].target_mask]
            optimizer.zero_grad()
            cross_entropy(out(x), batch['user'].y).backward()
            optimizer.step()
    assert out(x).argmax(dim=1).equal(batch['user'].y)


@pytest.mark.parametrize('name', ['max_items_per_user', 'num_hops', 'run_length'])
@pytest.mark.parametrize('value', [-2, 2.5, None])
def test_bad_arguments(name, value):
    with pytest.raises(ValueError, match=name):
        TimelineSampler(large_graph(3, 3, 9), **{name: value})


@pytest.mark.parametrize('ticks', [1, 10**3, 10**9])
def test_gaps_of_unix_times_count_in_seconds(ticks):
    time = [(1_700_000_000 + x) * ticks for x in (0, 0, 3, 86_403)]
    data, _ = build_graph({'user': [0] * 4, 'item': range(4), 'time': time})

    def gaps(**options):
        sampler = TimelineSampler(data, **options)
        out = sampler.sample(torch.tensor([0]), torch.tensor([3]))
        return out.node_attrs['gap']['item'].tolist()

    assert gaps() == [0, 1, 3, 17]
    assert (gaps(time_unit=1) == gaps()) == (ticks == 1)
