import copy

import numpy as np
import pandas as pd
import pytest
import torch
from batches import assert_equal_batches
from lightning.pytorch.callbacks import Callback
from literal_sampler import INTERACTS, REV_INTERACTS
from torch.nn.functional import cross_entropy
from torch.testing import assert_close

from torch_geometric_hsal import (
    Recommender,
    Targets,
    build_graph,
    leave_one_out,
    time_split,
)
from torch_geometric_hsal.data.from_graph import store_of
from torch_geometric_hsal.events.hold_out import Examples
from torch_geometric_hsal.recommender.fitting import to_learn
from torch_geometric_hsal.recommender.scorer import Scorer

NUM_USERS, NUM_ITEMS, NUM_EVENTS = 20, 60, 400
ITEM = np.arange(NUM_ITEMS)
SERIES = {
    'item': ITEM,
    'series': np.where(ITEM < 40, ITEM // 5, np.nan),
    'position': ITEM,
    'group': ITEM % 7,
    'title': [f'word{k % 4} word{k % 9}' for k in ITEM],
    'features': np.random.default_rng(0).normal(size=(NUM_ITEMS, 3)),
    'release': np.where(ITEM % 5 == 4, 10 * ITEM, np.nan),
}
MODELS = {
    'timeline': {},
    'sequels and repeats': {'sequels': True, 'num_layers': 3, 'exclude_seen': False},
    'paper': {'preset': 'paper'},
    'window': {'preset': 'paper', 'order': 1, 'window': 300, 'max_new_users': 3},
}


def make_events(seed=0):
    """Row `k` has the ordinal `k`. Times tie, and the first rows hold all users."""
    rng = np.random.default_rng(seed)
    user = rng.integers(NUM_USERS, size=NUM_EVENTS)
    user[:NUM_USERS] = range(NUM_USERS)
    time = np.sort(rng.integers(NUM_EVENTS, size=NUM_EVENTS)) * 3
    events = pd.DataFrame({'user': user, 'time': time})
    item = rng.integers(NUM_ITEMS, size=NUM_EVENTS)
    is_out = ~(SERIES['release'][item] > time)
    return events.assign(item=np.where(is_out, item, item - 1))


def graph(events):
    return build_graph(events, SERIES, content=True)[0]


def make(name, **settings):
    return Recommender(progress=False, max_epochs=1, **MODELS[name], **settings)


@pytest.fixture(scope='module', params=MODELS)
def recommender(request):
    return make(request.param).fit(make_events(), SERIES)


@pytest.mark.parametrize('cutoff', [NUM_USERS, 151, 301])
def test_events_after_the_cutoff_change_no_score(recommender, cutoff):
    events, user = make_events(), torch.arange(NUM_USERS)
    past, future = events[: cutoff + 1], events[cutoff + 1 :]
    targets = Targets(user, torch.full_like(user, cutoff))

    def scores(*parts):
        return recommender.score(graph(pd.concat(parts)), targets)

    expected = scores(events)
    for other in [
        future[:0],
        future[1:],
        future[::2],
        future.assign(item=future.item.to_numpy()[::-1]),
        future.assign(user=future.user.to_numpy()[::-1]),
        future.assign(time=past.time.max()),
        future.assign(item=past.item.iloc[-1]),
        future.assign(time=future.time + 10**6),
        pd.concat([future] * 3),
    ]:
        assert scores(past, other).equal(expected)

    # The event at the cutoff does count, even where no seen item is concerned.
    last = past[-1:]
    changed = scores(past[:-1], last.assign(item=(last.item + 5) % NUM_ITEMS), future)
    on_offer = changed.isfinite() & expected.isfinite()
    assert not changed[on_offer].allclose(expected[on_offer])


def test_the_very_next_event_changes_no_score(recommender):
    events, user = make_events(), torch.arange(NUM_USERS)
    targets = Targets(user, torch.full_like(user, NUM_EVENTS - 1))
    expected = recommender.score(graph(events), targets)
    for other in range(0, NUM_USERS, 4):
        for item in (events.item.iloc[-1], other):
            longer = pd.concat([events, events[-1:].assign(user=other, item=item)])
            assert recommender.score(graph(longer), targets).equal(expected)


def test_later_targets_of_a_batch_change_no_score(recommender):
    events = make_events()
    data, targets = leave_one_out(graph(events)).train
    early = targets.cutoff <= 200
    expected = recommender.score(graph(events[:201]), targets[early])
    train_only = events.iloc[data[INTERACTS].ordinal.numpy()]
    assert train_only.index[:201].tolist() == list(range(201))
    assert_close(recommender.score(data, targets)[early], expected, atol=1e-4, rtol=0)


def test_a_validation_event_is_seen_by_its_own_user_only(recommender):
    events = make_events()
    split = leave_one_out(graph(events))
    rows = split.test.targets.cutoff[1:].numpy()  # Of all users but the first.
    changed = events.copy()
    changed.loc[rows, 'item'] = (changed.item[rows] + 5) % NUM_ITEMS
    targets = Targets(torch.arange(2), torch.full((2,), NUM_EVENTS))
    one, other = (
        recommender.score(leave_one_out(graph(x)).test.data, targets)
        for x in (events, changed)
    )
    assert_close(one[0], other[0], atol=1e-5, rtol=0)
    assert not one[1].allclose(other[1], atol=1e-3)


class KeepBatches(Callback):
    def __init__(self):
        self.batches = []

    def on_train_batch_start(self, trainer, module, batch, batch_idx):
        self.batches.append(copy.deepcopy(batch))


@pytest.mark.parametrize(
    'name, split',
    [
        ('timeline', leave_one_out),
        ('sequels and repeats', time_split),
        ('paper', leave_one_out),
    ],
)
def test_a_held_out_event_is_in_no_training_batch(name, split):
    events = make_events()
    kept = split(graph(events)).train.data[INTERACTS].ordinal
    changed = events.assign(item=events.item.where(events.index.isin(kept.tolist()), 7))
    assert (changed.item != events.item).sum() > 30

    runs = []
    for log in (events, changed):
        keep = KeepBatches()
        recommender = make(name, num_negatives=20)
        recommender.fit_split(split(graph(log)), callbacks=[keep])
        runs.append((keep.batches, recommender.network.state_dict()))
    (batches, weights), (other_batches, other_weights) = runs
    assert len(batches) > 1
    for one, other in zip(batches, other_batches, strict=True):
        for t in (INTERACTS, REV_INTERACTS):
            assert torch.isin(one[t].ordinal, kept).all()
        assert_equal_batches(one, other)
    assert_close(weights, other_weights, rtol=0, atol=0)


@pytest.mark.parametrize('name', ['timeline', 'paper'])
def test_one_seed_gives_one_result(name):
    def run(seed):
        torch.rand(1)  # Whatever the caller has drawn.
        state = torch.get_rng_state()
        recommender = make(name, seed=seed, num_negatives=20).fit(make_events(), SERIES)
        assert torch.get_rng_state().equal(state)
        return recommender.recommend()

    first = run(1)
    assert first.equals(run(1))
    assert not first.equals(run(2))


def training_scores(network, batch):
    query = network.eval().query(batch)
    if network.head is None:
        return network.encoder.score(query)
    return network.head(query, network.table, batch.candidates, batch.negatives)


@torch.no_grad()
def test_training_batches_give_the_scores_of_score(recommender):
    data, targets = leave_one_out(graph(make_events())).train
    network = recommender.network
    targets = to_learn(Examples(store_of(data), targets), network.settings)
    loader = Scorer(network, data).loader(targets)
    for batch in loader:
        own = loader.dataset.targets[batch['user'].input_id]  # Some are asked later.
        expected = recommender.score(data, Targets(own.user, own.cutoff, time=own.time))
        same = expected.isfinite()
        same[torch.arange(len(own)), own.item] = False  # It is no negative.
        assert_close(
            training_scores(network, batch)[same], expected[same], atol=1e-4, rtol=0
        )
        if not network.settings.exclude_seen:
            assert_close(network(batch), cross_entropy(expected, own.item))


@torch.no_grad()
def test_training_batches_give_the_scores_of_recommend(recommender):
    events = make_events()
    last = events[-1:]
    advice = recommender.recommend(last.user.tolist(), k=20, min_support=1)
    item, score = (
        torch.tensor(advice.item.tolist()),
        torch.tensor(advice.score.tolist()),
    )

    data = graph(pd.concat([events, last.assign(item=int(item[0]))]))
    target = Targets(*torch.tensor([[last.user.item()], [NUM_EVENTS - 1], [item[0]]]))
    (batch,) = Scorer(recommender.network, data).loader(target)
    scores = training_scores(recommender.network, batch)[0]
    assert_close(scores[item[1:]], score[1:], atol=1e-4, rtol=0)
