import numpy as np
import pandas as pd
import pytest
import torch

from torch_geometric_hsal import Recommender, build_graph, evaluate, leave_one_out
from torch_geometric_hsal.data.from_graph import store_of
from torch_geometric_hsal.events.histories import Histories

both_presets = pytest.mark.parametrize('preset', ['timeline', 'paper'])


def make(preset='timeline', **settings):
    return Recommender(preset, progress=False, **settings)


def interleave(histories, rng):
    """A log in which the users' histories overlap in time."""
    rows = [
        (user, item, time)
        for user, items in enumerate(histories)
        for item, time in zip(items, np.sort(rng.integers(10**6, size=len(items))))
    ]
    return pd.DataFrame(rows, columns=['user', 'item', 'time'])


@pytest.fixture(scope='module')
def ring():
    """Users walk along a ring of 40 standalone items, so chance ranks 20th."""
    rng = np.random.default_rng(0)
    histories = [(rng.integers(40) + np.arange(8)) % 40 for _ in range(60)]
    return leave_one_out(build_graph(interleave(histories, rng))[0])


def ndcg(score, split, **kwargs):
    return evaluate(score, split, baselines=False, **kwargs)['hsal']['all']['ndcg@10']


def test_a_volume_that_nobody_has_taken_comes_first():
    rng = np.random.default_rng(0)
    item = np.arange(124)
    series = {'item': item, 'series': item // 4, 'position': item % 4}
    histories = [
        [4 * s + k for s in rng.permutation(30)[:3] for k in range(4)]
        for _ in range(80)
    ]
    events = interleave(histories, rng)
    reader = pd.DataFrame({'user': 80, 'item': [120, 121, 122], 'time': 10**6})
    recommender = make().fit(pd.concat([events, reader]), series)
    assert recommender.recommend([80], k=1).item.tolist() == [123]


def test_with_no_series_it_learns_as_with_them_switched_off(ring):
    on, off = (make(series=x, max_epochs=4).fit_split(ring) for x in (True, False))
    assert ndcg(on.score, ring) > 0.9
    assert on.score(*ring.test).equal(off.score(*ring.test))


def test_where_people_come_back_it_beats_their_most_frequent_items():
    rng = np.random.default_rng(0)
    histories = []
    for _ in range(100):  # Each has favourites, and is slow to change among them.
        favourites = rng.permutation(200)[:8]
        draws = rng.choice(favourites, 25, p=np.arange(1, 9) / 36)
        histories.append(draws[np.cumsum(rng.random(25) < 0.5) - 1])
    split = leave_one_out(build_graph(interleave(histories, rng))[0])

    def most_frequent(data, targets):
        row, item = Histories.of(store_of(data), targets).pairs()
        count = torch.rand(len(targets), data['item'].num_nodes) / 2  # No ties.
        return count.index_put_((row, item), torch.tensor(1.0), accumulate=True)

    torch.manual_seed(0)
    recommender = make(exclude_seen=False, max_epochs=3).fit_split(split)
    theirs = ndcg(most_frequent, split, exclude_seen=False)
    assert ndcg(recommender.score, split, exclude_seen=False) > theirs > 0.5


@pytest.mark.parametrize(
    'preset, loss',
    [('timeline', 'softmax'), ('timeline', 'sampled_softmax'), ('paper', 'bpr')],
)
def test_every_loss_trains(ring, preset, loss):
    settings = {'head': False, 'loss': loss, 'num_negatives': 20, 'max_new_users': 2}
    settings |= {'lr': 0.01, 'batch_size': 32, 'max_epochs': 8, 'dropout': 0.1}
    assert ndcg(make(preset, **settings).fit_split(ring).score, ring) > 0.5


def test_the_weights_that_validated_best_are_kept(ring):
    settings = {'head': False, 'lr': 0.3, 'schedule': 'constant'}  # It goes astray.
    recommender = make(max_epochs=30, patience=2, **settings).fit_split(ring)
    curve = [value for _, value in recommender.training.curve]
    assert recommender.training.epochs == len(curve) == np.argmax(curve) + 3 < 30
    assert ndcg(recommender.score, ring, stage='val') == pytest.approx(max(curve))
    assert curve[-1] < max(curve)


def test_max_time_ends_training(ring):
    training = make(max_time=1e-6, max_epochs=100).fit_split(ring).training
    assert 0 < training.epochs < 1
    assert len(training.curve) == 1


EVENTS = {'user': [0] * 4 + [1] * 4, 'item': [0, 1, 2, 3, 1, 2, 3, 4]}
EPISODES = np.arange(10_000)
EDGE_CASES = {
    'no series': (EVENTS, None),
    'a user with one event': ({k: [*v, 2] for k, v in EVENTS.items()}, None),
    'an item nobody took': (
        EVENTS,
        {'item': [9], 'series': [None], 'position': [None]},
    ),
    'a long series': (
        EVENTS,
        {'item': EPISODES, 'series': 0 * EPISODES, 'position': EPISODES},
    ),
    'all times equal': (EVENTS | {'time': [5] * 8}, None),
    'nothing to validate on': ({'user': [0, 0, 1, 1], 'item': [0, 1, 1, 2]}, None),
}


@both_presets
@pytest.mark.parametrize('case', EDGE_CASES)
def test_edge_cases(preset, case):
    events, series = EDGE_CASES[case]
    recommender = make(preset, max_epochs=2).fit(events, series)
    assert recommender.training.epochs == 2
    assert np.isfinite(recommender.recommend().score).all()
    rules = {'skip_unbegun': False, 'max_per_series': None, 'min_support': 1}
    advice = recommender.recommend(k=10_000, **rules)
    assert np.isfinite(advice.score).all()
    items = {*events['item'], *(series or events)['item']}
    taken = set(zip(events['user'], events['item']))
    expected = {(user, item) for user in events['user'] for item in items} - taken
    assert sorted(zip(advice.user, advice.item)) == sorted(expected)


@both_presets
def test_a_log_with_nothing_to_learn_warns(preset):
    with pytest.warns(UserWarning, match='nothing to learn'):
        recommender = make(preset).fit({'user': [0, 1], 'item': [0, 1]})
    assert recommender.recommend(min_support=1).item.tolist() == [1, 0]
