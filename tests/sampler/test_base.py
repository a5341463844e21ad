"""The samplers inside PyG's own loaders."""

import pytest
import torch
from batches import (
    assert_equal_batches,
    assert_sorted_by_hops,
    every_seed,
    make_model,
    subgraphs,
    untrimmed,
)
from checks import assert_same
from hypothesis import given
from hypothesis import strategies as st
from lightning.pytorch import LightningModule, Trainer
from literal_sampler import (
    INTERACTS,
    REV_INTERACTS,
    events_of,
    literal_subgraph,
    view_of_link,
)
from strategies import large_graph, sequel_graphs
from torch.testing import assert_close
from torch_geometric.data.lightning import LightningNodeData
from torch_geometric.loader import LinkLoader, NodeLoader
from torch_geometric.sampler import NegativeSampling
from torch_geometric.utils import trim_to_layer

from torch_geometric_hsal import SequelSampler, TimelineSampler, build_graph
from torch_geometric_hsal.loader.next_item_loader import make_batch

both_samplers = pytest.mark.parametrize('kind', [SequelSampler, TimelineSampler])


@pytest.fixture(scope='module')
def data():
    return large_graph(num_users=8, num_items=30, num_events=80)


def link_batch(data, sampler, pairs, time, **kwargs):
    links = {'edge_label_index': (INTERACTS, pairs), 'edge_label_time': time}
    loader = LinkLoader(data, sampler, batch_size=pairs.size(1), **links, **kwargs)
    return next(iter(loader))


@both_samplers
def test_node_loader_gives_the_batches_of_next_item_loader(data, kind):
    seeds, sampler = every_seed(data, [20, 79]), kind(data, time_attr='ordinal')
    inputs = {'input_nodes': ('user', seeds.user), 'input_time': seeds.cutoff}
    batches = list(NodeLoader(data, sampler, batch_size=6, shuffle=True, **inputs))
    assert [batch['user'].batch_size for batch in batches] == [6, 6, 4]
    for batch in batches:
        own = seeds[batch['user'].input_id]
        assert batch['user'].seed_time.equal(own.cutoff)
        expected = make_batch(data, sampler, own)
        for key in ('n_id', 'e_id', 'edge_index', 'time', 'ordinal', 'position'):
            assert_close(batch.collect(key), expected.collect(key))
        for t in data.edge_types:
            assert batch[t].ordinal.equal(data[t].ordinal[batch[t].e_id])


def test_a_seed_without_a_time_sees_all_events(data):
    batch = next(iter(NodeLoader(data, SequelSampler(data), 'user', batch_size=8)))
    assert subgraphs(batch, 8) == [literal_subgraph(data, u, 80) for u in range(8)]


@both_samplers
def test_other_type_names(kind):
    rates = ('reader', 'rates', 'book')
    data, _ = build_graph({'user': [0, 0], 'item': [0, 1]}, edge_type=rates)
    batch = next(iter(NodeLoader(data, kind(data), 'reader')))
    assert sorted(batch['book'].n_id.tolist()) == [0, 1]
    links = {'edge_label_index': rates, 'edge_label_time': data[rates].time}
    batch = next(iter(LinkLoader(data, kind(data), batch_size=2, **links)))
    assert batch['rev_rates'].e_id.tolist() == [0]


@given(data=sequel_graphs(), time_attr=st.sampled_from(['time', 'ordinal', None]))
def test_link_loader_hides_the_labelled_event(data, time_attr):
    store, events = data[INTERACTS], sorted(events_of(data), key=lambda e: e.edge)
    options = {'max_items_per_user': 2, 'time_attr': time_attr or 'time'}
    sampler = SequelSampler(data, **options)
    batch = link_batch(data, sampler, store.edge_index, store.get(time_attr))
    user, item = batch[INTERACTS].edge_label_index
    pairs = torch.stack([batch['user'].n_id[user], batch['item'].n_id[item]])
    assert pairs.equal(store.edge_index)
    assert_sorted_by_hops(batch)

    for graph, label in zip(subgraphs(batch, len(events)), events):
        view = view_of_link(events, label, time_attr) | options
        expected = literal_subgraph(data, label.user, **view)
        assert graph == expected._replace(items=expected.items | {label.item})


@pytest.mark.parametrize('time_attr', ['time', 'ordinal'])
def test_a_timeline_ends_before_its_link(time_attr):
    data, _ = build_graph({'user': [0] * 4, 'item': range(4), 'time': [1, 2, 2, 3]})
    store, sampler = data[INTERACTS], TimelineSampler(data, time_attr=time_attr)
    batch = link_batch(data, sampler, store.edge_index, store[time_attr])
    receiver = batch[REV_INTERACTS].edge_index[1]
    heard = receiver.bincount(minlength=4).tolist()
    assert heard == ([0, 1, 1, 3] if time_attr == 'time' else [0, 1, 2, 3])
    with pytest.raises(ValueError, match='edge_label_time'):
        link_batch(data, sampler, store.edge_index, None)


@both_samplers
def test_the_target_never_changes_the_sub_graph(data, kind):
    user = torch.arange(8)
    time = torch.full((8,), 60.5)  # Between events, so that no label hides one.
    model, sampler = make_model(data, 3), kind(data, num_hops=3)
    loader = NodeLoader(data, sampler, ('user', user), time, batch_size=8)
    expected = model.encode(next(iter(loader)))
    for item, negatives in [(0, None), (13, 'binary'), (29, 'triplet')]:
        pairs = torch.stack([user, torch.full((8,), item)])
        batch = link_batch(data, sampler, pairs, time, neg_sampling=negatives)
        assert_close(model.encode(batch), expected)
        assert_close(untrimmed(model, batch)[:8], expected)


@both_samplers
@pytest.mark.parametrize('label', [None, torch.tensor([0, 1, 2, 0])])
def test_binary_negatives(data, kind, label):
    pairs, time = (
        torch.tensor([[1, 1, 1, 5], [2, 3, 4, 5]]),
        torch.tensor([20, 50, 79, 9]),
    )
    only_last = torch.arange(30).eq(29).float()
    negatives = NegativeSampling('binary', amount=1.5, dst_weight=only_last)
    batch = link_batch(
        data, kind(data), pairs, time, edge_label=label, neg_sampling=negatives
    )
    links = batch[INTERACTS]
    user, item = links.edge_label_index
    assert batch['user'].n_id[user].tolist() == [1, 1, 1, 5] * 2 + [1, 1]
    assert batch['item'].n_id[item].tolist() == [2, 3, 4, 5] + [29] * 6
    positive = [1] * 4 if label is None else [1, 2, 3, 1]  # PyG keeps 0 for negatives.
    assert links.edge_label.tolist() == positive + [0] * 6
    assert links.edge_label_time.equal(time[user])
    assert batch['user'].batch[user].equal(batch['item'].batch[item])


@both_samplers
@pytest.mark.parametrize(('amount', 'shape'), [(1, (4,)), (3, (4, 3))])
def test_triplet_negatives(data, kind, amount, shape):
    pairs, time = (
        torch.tensor([[1, 1, 1, 5], [2, 3, 4, 5]]),
        torch.tensor([20, 50, 79, 9]),
    )
    only_last = torch.arange(30).eq(29).float()
    negatives = NegativeSampling('triplet', amount, dst_weight=only_last)
    batch = link_batch(data, kind(data), pairs, time, neg_sampling=negatives)
    users, items = batch['user'], batch['item']
    assert users.n_id[users.src_index].equal(pairs[0])
    assert items.n_id[items.dst_pos_index].equal(pairs[1])
    assert items.n_id[items.dst_neg_index].equal(torch.full(shape, 29))
    graph = users.batch[users.src_index].view(4, 1)
    assert items.batch[items.dst_neg_index].view(4, -1).eq(graph).all()


@both_samplers
@pytest.mark.parametrize('num_hops', [3, 5])
def test_trim_to_layer(data, kind, num_hops):
    model = make_model(data, 3)
    sampler = kind(data, max_items_per_user=3, num_hops=num_hops)
    batch = next(iter(NodeLoader(data, sampler, 'user', batch_size=8)))
    counts = (batch.num_sampled_nodes_dict, batch.num_sampled_edges_dict)
    whole, x = model.embed(batch), model.embed(batch)
    edges = (batch.edge_index_dict, batch.ordinal_dict)
    for layer, conv in enumerate(model.convs):
        x, *edges = trim_to_layer(layer, *counts, x, *edges)
        x = conv(x, *edges)
        whole = conv(whole, batch.edge_index_dict, batch.ordinal_dict)
    assert_same(x['user'][:8], whole['user'][:8], model.parameters())


@pytest.mark.parametrize(
    ('kind', 'filter_per_worker', 'context'),
    [
        (SequelSampler, False, 'fork'),
        (SequelSampler, True, 'spawn'),
        (TimelineSampler, False, 'fork'),
        (TimelineSampler, True, 'fork'),
    ],
)
@pytest.mark.slow
def test_node_loader_with_a_worker(data, kind, filter_per_worker, context):
    sampler = kind(data)
    workers = {'num_workers': 1, 'timeout': 120, 'multiprocessing_context': context}
    loaders = (
        NodeLoader(
            data,
            sampler,
            'user',
            batch_size=3,
            filter_per_worker=filter_per_worker,
            **more,
        )
        for more in ({}, workers)
    )
    for one, other in zip(*map(list, loaders), strict=True):
        if not filter_per_worker:  # Only workers can add a timeline's attributes.
            for nodes in one.node_stores:
                del nodes.item_id, nodes.event_id, nodes.gap
        assert_equal_batches(one, other)


@pytest.mark.filterwarnings('ignore::UserWarning')
def test_lightning_node_data(data):
    class Task(LightningModule):
        def __init__(self):
            super().__init__()
            self.model, self.seeds = make_model(data, 2).train(), []

        def training_step(self, batch):
            self.seeds += batch['user'].n_id[: batch['user'].batch_size].tolist()
            assert batch[INTERACTS].time.max() <= 50
            return self.model.encode(batch).square().mean()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    module = LightningNodeData(
        data,
        input_train_nodes=('user', torch.arange(8)),
        input_train_time=torch.full((8,), 50),
        node_sampler=SequelSampler(data),
        batch_size=3,
    )
    task = Task()
    Trainer(accelerator='cpu', max_epochs=1, barebones=True).fit(task, module)
    assert sorted(task.seeds) == list(range(8))
    assert not task.model.readout.weight.equal(make_model(data, 2).readout.weight)


@both_samplers
@pytest.mark.parametrize(
    ('user', 'cutoff', 'message'),
    [
        ([8], [0], 'users has 8 at entry 0'),
        ([0, -1], [0, 0], 'users has -1 at entry 1'),
        ([2**32], [0], 'from 0 to 7'),
        ([0.0], [0], 'integers'),
        ([True], [0], 'integers'),
        ([0, 1], [0], 'one time a seed'),
        ([[0]], [[0]], 'one time a seed'),
        ([[0, 9]], [[0, 0]], 'one time a seed'),
        ([0], [float('nan')], 'not a number'),
    ],
)
def test_wrong_seeds(data, kind, user, cutoff, message):
    with pytest.raises(ValueError, match=message):
        kind(data).sample(torch.tensor(user), torch.tensor(cutoff))


@both_samplers
def test_wrong_seeds_in_loaders(data, kind):
    with pytest.raises(ValueError, match="type 'user', got 'item'"):
        next(iter(NodeLoader(data, TimelineSampler(data), 'item')))
    with pytest.raises(ValueError, match='items has 30'):
        next(iter(NodeLoader(data, kind(data), ('item', torch.tensor([30])))))
    with pytest.raises(ValueError, match='links must be of the type'):
        next(iter(LinkLoader(data, kind(data), REV_INTERACTS)))
    for pair, message in [([8, 0], 'users has 8'), ([0, 30], 'items has 30')]:
        with pytest.raises(ValueError, match=message):
            link_batch(data, kind(data), torch.tensor([pair]).t(), torch.tensor([5]))
