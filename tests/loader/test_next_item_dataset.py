import pickle
from dataclasses import replace
from multiprocessing.reduction import ForkingPickler

import pytest
import torch
from batches import make_model, subgraphs
from checks import assert_same
from hypothesis import given, settings
from strategies import large_graph, sequel_graphs
from torch_geometric.loader import DataLoader
from torch_geometric.transforms import Compose, Constant

from torch_geometric_hsal import (
    NextItemDataset,
    NextItemLoader,
    SequelSampler,
    SequelSubgraph,
    leave_one_out,
)
from torch_geometric_hsal.data.from_graph import store_of


@pytest.fixture(scope='module')
def stage():
    return leave_one_out(large_graph(num_users=4, num_items=30, num_events=24)).train


def assert_agrees(data, targets, transform, options, **kwargs):
    model = make_model(data, 3)
    collated = DataLoader(NextItemDataset(data, targets, transform), 5, **kwargs)
    sampled = NextItemLoader(data, SequelSampler(data, **options), targets, 5)
    for one, other in zip(collated, sampled, strict=True):
        assert one['user'].y.equal(other['user'].y)
        assert subgraphs(one, one.num_graphs) == subgraphs(other, one.num_graphs)
        assert_same(model.encode(one), model.encode(other), model.parameters())


@settings(max_examples=10)
@given(data=sequel_graphs(min_events=8, max_events=14, max_users=3))
def test_agrees_with_next_item_loader(data):
    options = {'order': 1, 'max_items_per_user': 2}
    split = leave_one_out(data)
    for stage in (split.train, split.test):
        assert_agrees(*stage, SequelSubgraph(**options), options)


def test_workers(stage):
    transform = SequelSubgraph()
    NextItemDataset(*stage, transform)[0]  # It then has a sampler to hand over.
    workers = {'num_workers': 1, 'multiprocessing_context': 'fork', 'timeout': 240}
    assert_agrees(*stage, transform, {}, **workers)
    # This is how a spawned worker gets it.
    sent = pickle.loads(ForkingPickler.dumps(NextItemDataset(*stage, transform)))
    assert_agrees(sent.data, sent.targets, sent.transform, {})


def test_compose(stage):
    transform = Compose([SequelSubgraph(), Constant(node_types='item')])
    assert_agrees(*stage, transform, {})
    sub = NextItemDataset(*stage, transform)[3]
    assert sub['item'].x.equal(torch.ones(len(sub['item'].n_id), 1))


def test_examples_share_the_graph_and_its_index(stage):
    dataset = NextItemDataset(*stage)
    assert store_of(dataset[0]) is store_of(dataset[1]) is store_of(stage.data)
    assert 'seed_user' not in stage.data


def test_indexing_and_shuffling(stage):
    dataset, items = NextItemDataset(*stage), stage.targets.item.tolist()
    assert dataset[-1].seed_item.item() == items[-1]
    assert [x.seed_item.item() for x in dataset[2:5]] == items[2:5]
    assert sorted(x.seed_item.item() for x in dataset.shuffle()) == sorted(items)


def test_targets_without_items(stage):
    targets = replace(stage.targets, item=None)
    assert 'y' not in NextItemDataset(stage.data, targets, SequelSubgraph())[0]['user']


def test_wrong_targets(stage):
    with pytest.raises(ValueError, match='user'):
        NextItemDataset(stage.data, replace(stage.targets, user=stage.targets.user + 4))
