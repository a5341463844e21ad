import copy
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from lightning.pytorch.callbacks import Callback
from pandas.testing import assert_frame_equal
from shop import untrained

from torch_geometric_hsal import (
    CandidateSampler,
    Recommender,
    Targets,
    build_graph,
    leave_one_out,
)
from torch_geometric_hsal.recommender import fitting
from torch_geometric_hsal.recommender.network import Network

DAY, NUM_TOPICS = 86_400, 30
ITEMS = pd.DataFrame(
    {
        'item': range(8 * NUM_TOPICS),
        'title': [f'topic{k // 8} book{k}' for k in range(8 * NUM_TOPICS)],
        'series': [k // 2 for k in range(8 * NUM_TOPICS)],
        'position': [1, 2] * 4 * NUM_TOPICS,
        'tags': [['fiction']] * 8 * NUM_TOPICS,
        'features': list(np.random.default_rng(0).normal(size=(8 * NUM_TOPICS, 3))),
    }
)


def make_events():
    """A reader keeps to a topic, may view a first volume, and goes on if liked."""
    rng, rows = np.random.default_rng(0), []
    for user in range(150):
        topic, day = rng.integers(NUM_TOPICS), rng.integers(100)
        for first in 8 * topic + 2 * rng.permutation(4)[:3]:
            rating = rng.choice([1, 5])
            steps = [
                (first, 'view', None),
                (first, 'loan', rating),
                (first + 1, 'loan', 4),
            ]
            for item, kind, stars in steps[rng.integers(2) : 2 + (rating == 5)]:
                day += 1
                rows.append((user, item, day * DAY, stars, kind))
    columns = ['user', 'item', 'time', 'rating', 'kind']
    return pd.DataFrame(rows, columns=columns).sort_values(
        'time', kind='stable', ignore_index=True
    )


EVENTS = make_events()
END = EVENTS['time'].max()


@cache
def trained(**settings):
    return untrained(predict='loan', max_epochs=8, hidden_channels=16, **settings).fit(
        EVENTS, ITEMS
    )


def after(*steps):
    """The model once a new user has taken such items, kinds and ratings."""
    rows = pd.DataFrame(steps, columns=['item', 'kind', 'rating'])
    rows = rows.assign(user=-1, time=END + DAY * (1 + rows.index))
    return copy.deepcopy(trained()).append(rows)


def test_all_that_the_tables_hold_is_used_and_stored(tmp_path):
    model = after((0, 'Reserve', None), (0, 'loan', 4.5))
    names = {source.name for source in model.network.sources}
    assert names >= {'words', 'vectors', 'ratings', 'kinds', 'new in group'}
    assert model.events[-2:]['kind'].tolist() == ['reserve', 'loan']
    assert_frame_equal(model.events[:-2], EVENTS, check_dtype=False)
    model.save(tmp_path / 'one')
    loaded = Recommender.load(tmp_path / 'one')
    assert loaded.settings.predict == ('loan',)
    for table in ('events', 'items'):
        assert_frame_equal(getattr(loaded, table), getattr(model, table))
    assert_frame_equal(loaded.recommend(), model.recommend(), check_exact=True)
    loaded.save(tmp_path / 'two')
    assert (tmp_path / 'one').read_bytes() == (tmp_path / 'two').read_bytes()
    loaded.progress = False
    loaded.fit(loaded.events, loaded.items, warm_start=True, max_steps=1)
    assert loaded.network.sources == model.network.sources


def test_the_next_volume_ranks_lower_after_a_dislike_and_is_not_explained_by_it():
    liked, disliked = (
        after((0, 'view', None), (0, 'loan', stars))
        .recommend([-1], k=300, skip_unbegun=False)  # Or one star closes the series.
        .set_index('item')
        for stars in (5, 1)
    )
    assert liked['rank'][1] == 1 < disliked['rank'][1]
    assert liked['reason'][1] == 'next in 0 after topic0 book0'
    assert 0 not in disliked.index
    assert set(disliked['reason']) - {'popular'} == {'fits your history'}


def test_what_was_only_viewed_is_on_offer():
    top = after((16, 'view', None)).recommend([-1]).iloc[0]
    assert (top['item'], top['reason']) == (16, 'you showed interest in it')


def test_a_new_item_is_ranked_by_its_title_and_moves_no_other_score():
    model = after((8, 'view', None), (8, 'loan', 5), (9, 'loan', 4))
    others = EVENTS['user'][EVENTS['item'] // 8 == 20].unique()[:2]
    before = model.recommend(others, k=3)
    new = {'item': [998, 999], 'title': ['unheard of', 'more on Topic1']}
    model.append(EVENTS[:0], new)
    lists = model.recommend([-1], k=300, among=model.ids.item.raw).set_index('item')
    assert lists['rank'][999] <= 10 < lists['rank'][998]
    assert lists['reason'][999].startswith('shares a word with topic1 book')
    assert_frame_equal(model.recommend(others, k=3), before, atol=0.05)


def test_no_later_rating_kind_or_item_reaches_a_score():
    """Not even that of an event at the very time of the cutoff."""
    cutoff = int(np.flatnonzero(EVENTS['time'].diff() == 0)[400]) - 1
    user = torch.arange(150)
    targets = Targets(user, torch.full_like(user, cutoff))

    def scores(first, **changes):
        events = pd.concat([EVENTS[:first], EVENTS[first:].assign(**changes)])
        data, _ = build_graph(events, ITEMS, content=True, predict='loan')
        return trained().score(data, targets)

    expected = scores(0)
    for change in [{'rating': 2}, {'kind': 'loan'}, {'kind': 'view'}, {'item': 7}]:
        assert scores(cutoff + 1, **change).equal(expected)
        assert not scores(cutoff - 30, **change).equal(expected)


def test_its_graph_gives_a_sampler_the_usual_features_and_itself_all():
    model = trained()
    assert len(CandidateSampler(model.data).feature_names) == 52
    full, _ = build_graph(EVENTS, ITEMS, content=True, predict='loan')
    for own, expected in zip(leave_one_out(model.data), leave_one_out(full)):
        assert len(CandidateSampler(own.data).feature_names) == 52
        scores = [model.score(x.data, x.targets) for x in (own, expected)]
        assert scores[0].equal(scores[1])


@pytest.mark.parametrize(
    ('settings', 'bare'), [({}, {0}), ({'gap_dropout': 0}, {0, 17})]
)
def test_a_bare_history_has_only_gaps_that_were_trained(settings, bare):
    model, gaps = copy.deepcopy(trained(**settings)), []
    embedding = model.network.encoder.gap_embedding
    with embedding.register_forward_pre_hook(
        lambda _, args: gaps.extend(args[0].tolist())
    ):
        model.recommend([0])
        known = set(gaps)
        gaps.clear()
        model.recommend(history=[0, 1, 2])
    assert (known, set(gaps)) == ({0, 17}, bare)


def test_fit_learns_from_every_event(monkeypatch):
    seen, forward = [], Network.forward

    class InTraining(Callback):
        def on_train_batch_start(self, trainer, module, batch, batch_idx):
            seen.append('main')

    def watched(network, batch):
        seen.extend(batch['user'].y.tolist())
        return forward(network, batch)

    monkeypatch.setattr(Network, 'forward', watched)
    monkeypatch.setattr(fitting, 'MIN_VALIDATING', 2)
    events = {'user': np.arange(30) // 3, 'item': range(30)}
    untrained(max_epochs=1).fit(events, callbacks=[InTraining()])
    learnt = seen[seen.index('main') + 1 :]
    assert sorted(learnt) == [item for item in range(30) if item % 3]
    assert [item % 3 for item in learnt[-2:]] == [2, 2]


@pytest.mark.parametrize('change', ['title', 'features', 'rating', 'kind'])
def test_a_checkpoint_is_of_one_content_and_one_set_of_ratings(change, tmp_path):
    events, items, path = EVENTS[:200].copy(), ITEMS.copy(), tmp_path / 'checkpoint'
    options = {'checkpoint': path, 'keep_checkpoint': True}
    untrained(max_epochs=1).fit(events, items, **options)
    table = events if change in events else items
    table[change] = np.roll(table[change].to_numpy(), 1)
    with pytest.warns(UserWarning, match='checkpoint of another log'):
        untrained(max_epochs=1).fit(events, items, **options)


def test_an_unusable_column_changes_nothing():
    events = EVENTS[:200][['user', 'item', 'time']]
    with pytest.warns(UserWarning, match="'rating' is ignored: 'PG' is no finite"):
        model = untrained(max_epochs=1).fit(events.assign(rating='PG'))
    assert_frame_equal(
        model.recommend(), untrained(max_epochs=1).fit(events).recommend()
    )


def test_a_split_needs_the_predicted_kinds_from_its_graph():
    with pytest.raises(ValueError, match="give 'predict' to build_graph"):
        untrained(predict='loan').fit_split(leave_one_out(build_graph(EVENTS)[0]))
