"""The ways that save time give the scores of the network's own modules."""

import copy

import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from shop import KINDS, tables, trained

from torch_geometric_hsal import Recommender, build_graph, leave_one_out
from torch_geometric_hsal.data import Stage
from torch_geometric_hsal.evaluation import rank_targets
from torch_geometric_hsal.events import eligibility
from torch_geometric_hsal.events.histories import Histories
from torch_geometric_hsal.recommender import scorer as scorer_module
from torch_geometric_hsal.recommender import scores
from torch_geometric_hsal.recommender.scorer import Scorer
from torch_geometric_hsal.recommender.serving import answer

EVENTS, ITEMS = tables()
STAGE = leave_one_out(build_graph(EVENTS, ITEMS, content=True)[0]).train


@torch.no_grad()
def plain_scores(scorer, targets):
    network, histories = scorer.network.eval(), Histories.of(scorer.store, targets)
    query = network.query(scorer._batch(histories))
    if network.head is None:
        blocked = eligibility.blocked_items(histories, scorer.exclude_seen)
        return network.encoder.score(query).masked_fill(
            torch.tensor(blocked), -torch.inf
        )
    pool = scorer.candidates.catalogue(histories)
    return network.head(query, network.table, scorer.candidates.propose(targets), pool)


@pytest.mark.parametrize('kind', KINDS)
@pytest.mark.parametrize('exclude_seen', [True, False])
@pytest.mark.parametrize('walked', [2, 1024])
def test_tiles_are_the_heads_scores(monkeypatch, kind, exclude_seen, walked):
    scorer = Scorer(trained(kind).network, STAGE.data, exclude_seen)
    targets = STAGE.targets[::9]
    expected = plain_scores(scorer, targets)
    monkeypatch.setattr(scores, 'TILE_SCORES', 37 * len(targets))
    monkeypatch.setattr(eligibility, 'WALKED', walked)
    for found in (np.hstack([*scorer(targets).tiles()]), scorer(targets).dense()):
        np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize('kind', KINDS)
@pytest.mark.parametrize('is_fused', [True, False])
def test_some_items_have_the_heads_scores(monkeypatch, kind, is_fused):
    scorer, targets = Scorer(trained(kind).network, STAGE.data), STAGE.targets[::9]
    expected = plain_scores(scorer, targets)
    is_asked = (
        torch.rand(expected.shape, generator=torch.Generator().manual_seed(0)) < 0.6
    )
    item = torch.arange(len(ITEMS)).where(is_asked & expected.isfinite(), -1).sort()[0]
    expected = expected.gather(1, item.clamp(min=0)).where(item >= 0, -torch.inf)
    monkeypatch.setattr(scores, 'can_fuse', lambda _: is_fused)
    np.testing.assert_allclose(
        scorer(targets).of_items(item.numpy()), expected, atol=1e-4
    )


@pytest.mark.parametrize('are_tied', [False, True])
def test_validation_ranks_as_the_protocol_does(monkeypatch, are_tied):
    network = copy.deepcopy(trained('paper' if are_tied else 'timeline').network)
    if are_tied:
        with torch.no_grad():
            network.table[:] = 0
            network.table[:6, 0], network.table[6:12, 0] = 1, -1
    scorer, targets = Scorer(network, STAGE.data), STAGE.targets[::3]
    monkeypatch.setattr(scorer_module, 'MAX_BLOCK_SCORES', 20 * len(ITEMS))
    rank = rank_targets(
        lambda _, x: plain_scores(scorer, x), Stage(STAGE.data, targets)
    )
    assert (rank <= 10).any() and (rank > 10).any()
    assert scorer.ranks(targets, 10).equal(rank.where(rank <= 10, torch.inf))


def test_requests_follow_changes_to_the_weights(tmp_path):
    model = copy.deepcopy(trained())
    before = model.recommend(min_support=1)  # Above 1, requests use a copy of them.
    model.network.encoder.readout.bias.data += 0.1
    model.save(tmp_path / 'model')
    after = Recommender.load(tmp_path / 'model').recommend(min_support=1)
    assert_frame_equal(model.recommend(min_support=1), after, check_exact=True)
    assert not before.equals(after)


def test_lists_that_the_rules_leave_short_are_filled_from_further_down(monkeypatch):
    model = copy.deepcopy(trained())
    best = model.recommend(k=1)[['user', 'item']]
    model.append(best.assign(time=EVENTS['time'].max(), seen_only=True))
    options = {'k': 5, 'max_per_series': 1, 'max_per_group': 1, 'novelty': 0.5}
    options['exclude'] = pd.DataFrame({'user': EVENTS['user'], 'item': 'i7'})[:20]
    monkeypatch.setattr(answer, '_FIRST_DEPTH', len(ITEMS))
    expected = model.recommend(**options)
    monkeypatch.setattr(answer, '_FIRST_DEPTH', 1)
    monkeypatch.setattr(answer, '_DEPTH_GROWTH', 2)
    assert_frame_equal(model.recommend(**options), expected, atol=1e-4)
