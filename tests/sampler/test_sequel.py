from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from batches import (
    CAPS,
    assert_equal_batches,
    assert_sorted_by_hops,
    every_seed,
    graphs_with_private_events,
    make_model,
    subgraphs,
    untrimmed,
)
from checks import assert_same, threads
from hypothesis import given
from hypothesis import strategies as st
from literal_network import literal_scores
from literal_sampler import (
    INTERACTS,
    SEQUEL_OF,
    events_of,
    literal_subgraph,
    nodes_to_the_letter,
)
from strategies import MAX_TIME, large_graph, sequel_graphs, tables
from torch_geometric.loader import NodeLoader

from torch_geometric_hsal import SequelSampler, Targets, build_graph
from torch_geometric_hsal.loader.next_item_loader import make_batch

CAP_NAMES = ['max_items_per_user', 'max_users_per_item', 'max_new_users']
NO_CAPS = dict.fromkeys(CAP_NAMES, -1)
OPTIONS = st.fixed_dictionaries(
    {
        'order': st.integers(0, 2),
        **dict.fromkeys(CAP_NAMES, CAPS),
        'window': st.sampled_from([None, None, 0, 2.5, 6]),
        'time_attr': st.sampled_from(['time', 'ordinal']),
    }
)


def sample(data, user, when, **options):
    seeds = {'input_nodes': ('user', user), 'input_time': when, 'batch_size': len(user)}
    return next(iter(NodeLoader(data, SequelSampler(data, **options), **seeds)))


def assert_literal(data, seeds, **options):
    batch = sample(data, seeds.user, seeds.cutoff, **options)
    pairs = zip(seeds.user.tolist(), seeds.cutoff.tolist())
    expected = [literal_subgraph(data, *pair, **options) for pair in pairs]
    assert subgraphs(batch, len(seeds)) == expected
    assert batch.num_nodes == sum(len(g.users) + len(g.items) for g in expected)
    assert batch['user'].n_id[: len(seeds)].equal(seeds.user)
    assert_sorted_by_hops(batch)
    return expected


@pytest.mark.parametrize('time_attr', ['time', 'ordinal'])
@given(data=graphs_with_private_events(), options=OPTIONS)
def test_equals_the_literal_algorithm(data, options, time_attr):
    moments = [-1, 0, 4, 7, MAX_TIME + 1] if time_attr == 'time' else [-1, 0, 9, 17, 30]
    options |= {'time_attr': time_attr}
    assert_literal(data, every_seed(data, moments), **options)


@pytest.mark.parametrize('order', [0, 1, 2])
@pytest.mark.parametrize('on', range(8), ids='{:03b}'.format)
def test_each_cap_on_and_off(order, on):
    # So sparse that every round and every cap makes a difference.
    data = large_graph(num_users=60, num_items=400, num_events=300)
    seeds = every_seed(data, [280])[:4]
    caps = {name: 2 if on >> k & 1 else -1 for k, name in enumerate(CAP_NAMES)}
    graphs = assert_literal(data, seeds, order=order, **caps)
    free = [literal_subgraph(data, user, 280, order) for user in range(4)]
    assert (graphs == free) == (on == 0)


@given(data=sequel_graphs(max_items=12, max_events=12), order=st.integers(0, 2))
def test_departs_from_the_paper_only_where_no_other_user_is_found(data, order):
    seeds = every_seed(data, [2, 5, MAX_TIME])
    batch = sample(data, seeds.user, seeds.cutoff, order=order, **NO_CAPS)
    pairs = zip(seeds.user.tolist(), seeds.cutoff.tolist())
    for graph, pair in zip(subgraphs(batch, len(seeds)), pairs):
        users, items = nodes_to_the_letter(data, *pair, order)
        if len(users) == 1:
            edges = [e for e in graph.edges if e[0] == SEQUEL_OF and e[2] in items]
            items |= {sequel for _, sequel, _, _ in edges}
        assert (graph.users, graph.items) == (users, items)


def test_a_lone_reader_keeps_the_sequels_that_the_paper_loses():
    series = {'item': [0, 1, 2], 'series': ['a'] * 3, 'position': [1, 2, 3]}
    data, _ = build_graph({'user': [0], 'item': [0]}, series)
    assert nodes_to_the_letter(data, user=0, time=0, order=0) == ({0}, {0})
    batch = sample(data, torch.tensor([0]), torch.tensor([0]))
    assert batch['item'].n_id.tolist() == [0, 1, 2]


@pytest.mark.parametrize('fused', [False, True])
@given(table=tables(max_events=12), depth=st.integers(1, 3))
def test_scores_equal_the_literal_network_on_the_whole_graph(table, depth, fused):
    events, series = table
    series.pop('release', None)
    data, _ = build_graph(events, series, max_sequels=-1)
    model = make_model(data, depth, fused=fused)
    seeds = every_seed(data, [data[INTERACTS].num_edges - 1])
    for num_hops in (None, depth):
        sampler = SequelSampler(data, order=1, num_hops=num_hops, **NO_CAPS)
        batch = make_batch(data, sampler, seeds)
        out = torch.cat([model.encode(batch), untrimmed(model, batch)[: len(seeds)]])
        expected = literal_scores(data, model).repeat(2, 1)
        assert_same(model.score(out), expected, model.parameters())


@given(data=graphs_with_private_events(), options=OPTIONS, depth=st.integers(1, 4))
def test_num_hops_and_trimming_change_no_output_or_gradient(data, options, depth):
    plain, fused = (make_model(data, depth, fused=on) for on in (False, True))
    fused.load_state_dict(dict(plain.named_parameters()), assign=True)
    seeds = every_seed(data, [5, 30])
    whole = make_batch(data, SequelSampler(data, **options), seeds)
    near = make_batch(data, SequelSampler(data, num_hops=depth, **options), seeds)
    assert len(near['user'].num_sampled_nodes) == depth + 1
    outs = [
        out
        for model in (plain, fused)
        for batch in (whole, near)
        for out in (untrimmed(model, batch)[: len(seeds)], model.encode(batch))
    ]
    expected = untrimmed(plain, whole)[: len(seeds)].repeat(len(outs), 1)
    assert_same(torch.cat(outs), expected, plain.parameters())


def test_threads_and_earlier_calls_change_nothing():
    data = large_graph(num_users=100, num_items=200, num_events=2000)
    seeds = every_seed(data, [1500])
    with threads(1):
        expected = make_batch(data, SequelSampler(data), seeds)
    sampler = SequelSampler(data)
    with threads(3), ThreadPoolExecutor(2) as pool:
        make_batch(data, sampler, every_seed(data, [700]))
        for batch in pool.map(lambda _: make_batch(data, sampler, seeds), range(4)):
            assert_equal_batches(batch, expected)


def test_sub_graphs_larger_than_the_working_memory():
    data = large_graph(num_users=30, num_items=60, num_events=3000)
    graphs = assert_literal(data, every_seed(data, [3000])[:2], **NO_CAPS)
    assert len(graphs[0].edges) > 6000


def test_a_series_of_10000_episodes_stays_small():
    episodes = range(10_000)
    series = {'item': episodes, 'series': [0] * 10_000, 'position': episodes}
    data, _ = build_graph({'user': [0, 0], 'item': [0, 9_999]}, series)
    batch = make_batch(data, SequelSampler(data), every_seed(data, [1]))
    assert sorted(batch['item'].n_id.tolist()) == [*range(17), 9_999]


def test_ordinals_tell_equal_times_apart():
    data, _ = build_graph({'user': [0] * 3, 'item': [0, 1, 2], 'time': [7] * 3})
    user = torch.tensor([0])
    by_time = sample(data, user, torch.tensor([7]))
    by_ordinal = sample(data, user, torch.tensor([1]), time_attr='ordinal')
    assert by_time['item'].n_id.tolist() == [2, 1, 0]
    assert by_ordinal['item'].n_id.tolist() == [1, 0]


@pytest.mark.parametrize('time_attr', ['time', 'ordinal'])
@pytest.mark.parametrize(
    'when',
    [
        torch.tensor([-torch.inf, -0.5, 0.5, 2.9, 1e30, torch.inf]),
        torch.tensor([0, 1, 3], dtype=torch.uint8),
        torch.tensor([1, 2.5], dtype=torch.bfloat16),
        torch.tensor([-(2**63), 1 - 2**63, 2**63 - 1]),
    ],
)
@pytest.mark.parametrize('window', [None, 2])
def test_seed_times_of_any_type_and_size(when, time_attr, window):
    data, _ = build_graph({'user': [0] * 4, 'item': range(4)})
    user = torch.zeros(len(when), dtype=torch.int32)
    batch = sample(data, user, when, time_attr=time_attr, window=window)
    for graph, moment in zip(subgraphs(batch, len(when)), when.tolist()):
        if time_attr == 'ordinal':  # An ordinal is whole, and a huge one is the end.
            moment = 3 if moment >= 2**62 else max(moment, -1) // 1
        oldest = -1 if window is None else moment - window
        assert graph.items == {
            e.item for e in events_of(data) if oldest <= e.time <= moment
        }


def test_no_seeds_give_an_empty_batch():
    data = large_graph(num_users=3, num_items=3, num_events=9)
    none = torch.arange(0)
    batch = make_batch(data, SequelSampler(data), Targets(none, none))
    assert (batch.num_nodes, batch.num_edges) == (0, 0)
    assert batch.edge_types == data.edge_types


@pytest.mark.parametrize(
    ('name', 'value'),
    [
        ('order', -1),
        ('order', 1.5),
        ('max_items_per_user', -2),
        ('max_users_per_item', None),
        ('max_new_users', 2**40),
        ('window', -1),
        ('window', float('nan')),
        ('time_attr', 'date'),
        ('num_hops', 0),
    ],
)
def test_bad_arguments(name, value):
    with pytest.raises(ValueError, match=name):
        SequelSampler(large_graph(3, 3, 9), **{name: value})
