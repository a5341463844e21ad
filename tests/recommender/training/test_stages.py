"""The stages of a log that is large enough to hold out targets for the head."""

import copy
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from shop import untrained
from torch.testing import assert_close

from torch_geometric_hsal import (
    Recommender,
    SyntheticSeries,
    build_graph,
    evaluate,
    leave_one_out,
)
from torch_geometric_hsal.data import Schema, Targets
from torch_geometric_hsal.events.hold_out import Examples
from torch_geometric_hsal.recommender import Settings
from torch_geometric_hsal.recommender.fitting import new_network, prepare_split
from torch_geometric_hsal.recommender.look_ahead import WEIGHTS
from torch_geometric_hsal.recommender.network import Network
from torch_geometric_hsal.recommender.scorer import Scorer
from torch_geometric_hsal.recommender.training import head
from torch_geometric_hsal.recommender.training.head import _with_arrivals
from torch_geometric_hsal.recommender.training.stages import (
    _sample_for_validation,
    with_small_head,
)

LOG = SyntheticSeries(num_users=500, num_items=400, num_events=9000)


@cache
def split():
    return leave_one_out(build_graph(LOG.events, LOG.items, content=True)[0])


@cache
def fitted():
    return untrained().fit(LOG.events, LOG.items)


def table_of(targets):
    return pd.DataFrame({k: x.numpy() for k, x in targets.tensors().items()})


@pytest.mark.parametrize('shuffled', [False, True])
def test_the_head_gets_each_users_latest_targets_and_the_encoder_all_others(shuffled):
    data, targets = split().train
    if shuffled:
        targets = targets[torch.randperm(len(targets))]
    given = split()._replace(train=split().train._replace(targets=targets))
    stages = prepare_split(given, Settings(idle_share=0))
    early, late = (table_of(x.targets) for x in stages[:2])
    assert len(late) == pytest.approx(0.15 * len(targets), abs=2)
    both = pd.concat([early, late]).sort_values(['user', 'cutoff'], ignore_index=True)
    assert both.equals(table_of(targets).sort_values([*both][:2], ignore_index=True))
    last_early = early.groupby('user')['cutoff'].max()
    assert not (late['cutoff'] <= late['user'].map(last_early)).any()
    assert late['user'].nunique() > 0.9 * data['user'].num_nodes


def test_a_small_log_or_a_model_without_a_head_holds_nothing_out():
    few = split()._replace(
        train=split().train._replace(targets=split().train.targets[:6000])
    )
    assert len(prepare_split(few, Settings()).latest.targets) == 0
    assert len(prepare_split(split(), Settings(head=False)).latest.targets) == 0


def test_the_head_learns_to_distrust_embeddings_that_have_memorised_noise():
    rng = np.random.default_rng(0)
    item = np.concatenate([rng.permutation(2000)[:20] for _ in range(450)])
    events = {'user': np.arange(450).repeat(20), 'item': item}
    model = untrained(max_epochs=6, dropout=0.0, lr=0.02).fit(events)
    assert model.training.query_scale < 0.5


def test_the_last_validation_is_of_the_real_head_and_scoring_draws_nothing():
    model = untrained().fit_split(split(), max_steps=5)  # So there is no closing pass.
    results = evaluate(model.score, split(), stage='val', baselines=False)
    (_, small), (_, real) = model.training.curve
    assert real == pytest.approx(results['hsal']['all']['ndcg@10']) != small
    assert not any(module.training for module in fitted().network.modules())


def test_scaling_multiplies_the_queries():
    network = copy.deepcopy(fitted().network)
    data, targets = prepare_split(split(), network.settings).train
    batch = next(iter(Scorer(network, data).loader(targets)))
    before = network.query(batch)
    network.scale_queries(0.3)
    assert batch.idle.any()
    assert_close(network.query(batch), 0.3 * before)


def test_the_loss_covers_the_next_items_of_the_same_user():
    settings = Settings(idle_share=0, batch_size=60, trend=False, num_negatives=400)
    stages = prepare_split(split(), settings)
    network = with_small_head(new_network(settings, stages, ())).eval()
    store, targets = stages.train
    batch = next(iter(Scorer(network, store).loader(targets)))
    own, query = targets[batch['user'].input_id], network.query(batch)
    inputs = (query, network.table, batch.candidates, batch.negatives, own.item)
    losses, score, _ = network.head.loss_terms(*inputs)
    total, weight = losses.sum(), len(own)
    for t in range(len(own)):
        for later, share in zip(range(t + 1, len(own)), WEIGHTS):
            if own.user[later] == own.user[t] and own.cutoff[later] > own.cutoff[t]:
                logit = query[t] @ network.table[own.item[later]]
                pair = torch.stack([logit, score[t] + losses[t]])
                total, weight = total - share * pair.log_softmax(0)[0], weight + share
    assert weight > 1.5 * len(own)
    assert_close(network(batch), total / weight)


def test_a_stored_model_keeps_its_head_and_its_scale_in_a_warm_start(tmp_path):
    fitted().save(tmp_path / 'model')
    model = Recommender.load(tmp_path / 'model')
    assert_frame_equal(model.recommend([1, 2]), fitted().recommend([1, 2]))
    model.progress, old = False, fitted().network
    model.fit(LOG.events, LOG.items, warm_start=True)
    assert model.training.query_scale == fitted().training.query_scale != 1
    assert_close(model.network.head.state_dict(), old.head.state_dict(), atol=0, rtol=0)
    assert not model.network.table.equal(old.table)
    before, model.settings = model.network, replace(model.settings, lr=0)
    model.fit(LOG.events, LOG.items, warm_start=True)
    assert_close(model.network.encoder.readout.weight, before.encoder.readout.weight)


@pytest.mark.parametrize('change', ['series', 'repeats', 'cut short'])
def test_a_warm_start_fits_again_a_head_that_no_longer_suits(change):
    items = LOG.items[['item', 'title']] if change == 'series' else LOG.items
    limit = {'max_steps': 2} if change == 'cut short' else {}
    model = untrained(max_epochs=1).fit(LOG.events, items, **limit)
    before = model.network.head.lin_features.weight
    model.settings = replace(model.settings, exclude_seen=change != 'repeats')
    model.fit(LOG.events, LOG.items, warm_start=True)
    assert not model.network.head.lin_features.weight.equal(before)


def test_a_resumed_training_ends_as_the_unbroken_one(tmp_path):
    arguments = {'checkpoint': tmp_path / 'run', 'keep_checkpoint': True}
    for _ in range(2):
        model = untrained().fit(LOG.events, LOG.items, **arguments)
        assert_close(model.network.state_dict(), fitted().network.state_dict())


@pytest.mark.parametrize(
    ('settings', 'arguments'),
    [
        ({'row_wise': True, 'heads': 2}, {}),
        ({'exclude_seen': False, 'idle_share': 0.0}, {'precision': 64}),
        ({'residual': False, 'series': False}, {'precision': 'bf16-mixed'}),
        ({'graph': 'subgraph', 'time_gaps': False}, {'num_workers': 1}),
    ],
)
def test_other_settings_go_through_all_stages(settings, arguments):
    model = untrained(max_epochs=1, **settings).fit(LOG.events, LOG.items, **arguments)
    assert model.training.query_scale > 0
    assert np.isfinite(model.recommend([1])['score']).sum() == 10


def test_the_head_meets_some_items_as_it_will_meet_new_ones():
    torch.manual_seed(0)
    stages = prepare_split(split(), Settings())
    network, (store, targets) = new_network(Settings(), stages, ()), stages.latest
    first_row, trained = store.first_row.copy(), network.table.clone()
    seeming, table = _with_arrivals(network, store)
    assert (store.first_row == first_row).all() and network.table.equal(trained)
    is_new = torch.from_numpy(seeming.first_row != first_row)
    assert 0.03 < is_new[store.columns['item']].float().mean() < 0.2
    assert (table != trained).any(dim=1)[is_new].all()
    found = Scorer(network, seeming).candidates.propose(targets, untaken=False)
    is_arrival = is_new[found.item] & (found.item >= 0)
    assert (is_arrival & (found.item == targets.item.view(-1, 1))).any()
    shown = found.features[is_arrival].any(dim=0)
    names = {name for name, x in zip(network.feature_names, shown) if x}
    assert 'next_volume' in names
    assert not names & {'warm', 'trend_all', 'cooccurrence_total'}


def test_arrivals_leave_the_trust_in_trends_as_it_is(monkeypatch):
    """Items are taken by popularity alone, and an arrival is seldom a candidate."""
    rng = np.random.default_rng(0)
    chance = 1 / np.arange(5, 505)
    events = {
        'user': np.arange(1200).repeat(10),
        'item': np.concatenate(
            [rng.choice(500, 10, False, chance / chance.sum()) for _ in range(1200)]
        ),
    }
    data, _ = build_graph(events, {'item': range(500), 'group': np.arange(500) // 2})
    given, trust = leave_one_out(data), []
    for share in (0, 1):
        monkeypatch.setattr(head, 'ARRIVING_SHARE', share)
        model = untrained(new_items=True, max_epochs=1).fit_split(given)
        query = Scorer(model.network, given.val.data)(given.val.targets).query
        trust.append(model.network.head.gate(query).sum(dim=1).mean().item())
    assert trust[1] > 0.8 * trust[0] > 0


@pytest.mark.parametrize(
    ('num_items', 'size'), [(100, 10_000), (100_000, 5_000), (1_000_000, 1_000)]
)
def test_validation_takes_fewer_users_as_the_catalogue_grows(num_items, size):
    network = Network(Settings(hidden_channels=1), Schema(), 1, num_items)
    user = torch.arange(20_000)
    sample = _sample_for_validation(
        Examples(None, Targets(user, user)), network
    ).targets
    assert len(sample) == len(sample.user.unique()) == size
    assert sample.user.max() > 19_000
