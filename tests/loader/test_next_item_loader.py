from dataclasses import replace

import pytest
import torch
from batches import assert_equal_batches
from checks import threads
from literal_sampler import INTERACTS
from strategies import large_graph
from torch.testing import assert_close

from torch_geometric_hsal import (
    CandidateSampler,
    NextItemLoader,
    SequelSampler,
    Targets,
    TimelineSampler,
    build_graph,
    leave_one_out,
)
from torch_geometric_hsal.data.from_graph import store_of
from torch_geometric_hsal.events.histories import Histories

both_samplers = pytest.mark.parametrize('kind', [SequelSampler, TimelineSampler])


@pytest.fixture(scope='module')
def stage():
    return leave_one_out(large_graph(num_users=8, num_items=30, num_events=100)).train


def order_of(loader):
    return torch.cat([batch['user'].input_id for batch in loader]).tolist()


@both_samplers
@pytest.mark.parametrize('shuffle', [False, True])
def test_each_target_comes_once(stage, kind, shuffle):
    data, targets = stage
    loader = NextItemLoader(data, kind(data), targets, batch_size=30, shuffle=shuffle)
    assert (len(targets), len(loader)) == (76, 3)
    assert [batch['user'].batch_size for batch in loader] == [30, 30, 16]
    order = order_of(loader)
    assert sorted(order) == list(range(76))
    assert (order != sorted(order)) == (order != order_of(loader)) == shuffle
    for batch in loader:
        users = batch['user']
        assert users.n_id[users.target_mask].equal(targets.user[users.input_id])
        assert users.y.equal(targets.item[users.input_id])


def test_the_generator_decides_the_order(stage):
    data, targets = stage

    def order(seed):
        options = {'shuffle': True, 'generator': torch.Generator().manual_seed(seed)}
        return order_of(NextItemLoader(data, SequelSampler(data), targets, **options))

    assert order(1) == order(1) != order(2)


def test_shuffling_keeps_runs_together():
    data, _ = build_graph({'user': [0] * 14, 'item': range(14)})
    data, targets = leave_one_out(data).train
    sampler = TimelineSampler(data, run_length=4)
    mixed = targets[torch.randperm(len(targets))]
    for _ in range(5):
        (batch,) = NextItemLoader(data, sampler, mixed, shuffle=True)
        items = batch['user'].y.tolist()
        for run in ([1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]):
            assert items[items.index(run[0]) :][: len(run)] == run


@both_samplers
def test_targets_without_items_and_no_targets(stage, kind):
    data, targets = stage
    (batch,) = NextItemLoader(data, kind(data), replace(targets, item=None))
    assert 'y' not in batch['user']
    assert list(NextItemLoader(data, kind(data), targets[:0], shuffle=True)) == []


def test_candidates_belong_to_the_batch(stage):
    data, targets = stage
    candidates = CandidateSampler(data, num_candidates=8)
    sampler = TimelineSampler(data, run_length=3)
    for batch in NextItemLoader(
        data, sampler, targets, 30, True, candidates=candidates
    ):
        own = targets[batch['user'].input_id]
        assert_close(batch.candidates, candidates.propose(own, untaken=False))
        assert_close(batch.negatives, candidates.negatives(own))


@pytest.mark.parametrize(
    ('kind', 'context'),
    [(SequelSampler, 'fork'), (TimelineSampler, 'fork'), (TimelineSampler, 'spawn')],
)
@pytest.mark.slow
def test_workers_give_the_same_batches(stage, kind, context):
    data, targets = stage
    args = (data, kind(data), targets, 40)
    options = {'candidates': CandidateSampler(data, num_candidates=8)}
    with threads(2):  # A process that has used threads is the hard one to fork.
        expected = list(NextItemLoader(*args, **options))
        options |= {
            'num_workers': 1,
            'multiprocessing_context': context,
            'timeout': 240,
        }
        batches = list(NextItemLoader(*args, **options))
    for one, other in zip(batches, expected, strict=True):
        assert_equal_batches(one, other)


@pytest.mark.parametrize(
    'change',
    [
        {'item': [1, 0, 2]},
        {'time': [0, 5, 6]},
        {'user': [0, 0, 1]},
        {'position': [2, 1]},
    ],
)
def test_samplers_of_another_graph_are_refused(change):
    def graph(user=(0, 0, 0), item=(0, 1, 2), time=(0, 1, 2), position=(1, 2)):
        series = {'item': [0, 1], 'series': [0, 0], 'position': position}
        return build_graph({'user': user, 'item': item, 'time': time}, series)[0]

    data, other = graph(), graph(**change)
    targets = Targets(torch.tensor([0]), torch.tensor([1]))
    (batch,) = NextItemLoader(data, SequelSampler(graph()), targets)
    assert batch[INTERACTS].num_edges == 2
    with pytest.raises(ValueError, match='SequelSampler is of another graph'):
        NextItemLoader(data, SequelSampler(other), targets)
    with pytest.raises(ValueError, match='CandidateSampler is of another graph'):
        NextItemLoader(
            data, SequelSampler(data), targets, candidates=CandidateSampler(other)
        )


def test_bad_arguments(stage):
    data, targets = stage
    for name in ('user', 'item'):
        wrong = replace(targets, **{name: getattr(targets, name) + 30})
        with pytest.raises(ValueError, match=name):
            NextItemLoader(data, SequelSampler(data), wrong)
    for size in (0, 2.5, None):
        with pytest.raises(ValueError, match='batch_size'):
            NextItemLoader(data, SequelSampler(data), targets, size)


def test_a_batch_looks_its_targets_up_once(stage, monkeypatch):
    store, targets, find, calls = (
        store_of(stage.data),
        stage.targets,
        Histories.find,
        [],
    )
    monkeypatch.setattr(Histories, 'find', lambda *x: calls.append(x) or find(*x))

    def annotate(batch, own):
        batch.end = Histories.of(store, own).end
        batch.earlier = replace(own, cutoff=own.cutoff - 1)
        return batch

    options = {'candidates': CandidateSampler(store), 'annotate': annotate}
    (batch,) = NextItemLoader(store, TimelineSampler(store), targets, **options)
    assert len(calls) == 1
    assert (batch.end == Histories.of(store, targets).end).all()
    assert (batch.end == Histories.of(store, batch.earlier).end + 1).all()
