import math

import pytest
import torch
from checks import WIDTH, assert_same, leaf
from strategies import large_graph
from torch.nn.functional import cross_entropy
from torch.testing import assert_close

from torch_geometric_hsal import CandidateSampler, ContinuationHead, leave_one_out
from torch_geometric_hsal.evaluation.protocol import without_repeats
from torch_geometric_hsal.events.schema import WARM

both_paths = pytest.mark.parametrize('fused', [False, True])
NUM_ITEMS = 40


@pytest.fixture(scope='module')
def stage():
    return without_repeats(leave_one_out(large_graph(12, NUM_ITEMS, 120)).train)


def make(stage, **options):
    head = ContinuationHead(WIDTH, WIDTH, **options).double()
    for weight in head.parameters():
        torch.nn.init.normal_(weight, std=0.3)
    return head, leaf(len(stage.targets), WIDTH), leaf(NUM_ITEMS, WIDTH)


def finite(scores):
    return scores.nan_to_num(nan=1e9, neginf=-1e3)


@both_paths
def test_an_items_probability_is_the_sum_over_its_entries(stage, fused):
    head, query, table = make(stage, fused=fused)
    sampler = CandidateSampler(stage.data, num_candidates=16)
    found, pool = sampler.propose(stage.targets), sampler.catalogue(stage.targets)
    assert (found.item == -1).any() and (found.features[..., WARM] == 0).any()

    trend = pool.trend.double()[pool.step]
    base = query @ table.t() + torch.einsum('tw,twn->tn', head.gate(query), trend)
    mass = base.exp().detach()
    for t, k in (found.item >= 0).nonzero().tolist():
        item, features = found.item[t, k], found.features[t, k].double()
        match = (query[t] @ table[item]) * (features[WARM] > 0)
        hidden = head.lin_features(torch.cat([features, match.view(1)]))
        out = head.lin_out((hidden + head.lin_query(query[t])).relu())
        mass[t, item] += math.exp((head.alpha * match + out).item())
    expected = mass.masked_fill(pool.blocked, 0).log()
    assert_close(head(query, table, found, pool), expected)


def test_fused_equals_plain(stage):
    head, query, table = make(stage)
    sampler, targets = CandidateSampler(stage.data, 16, num_negatives=10), stage.targets
    found, pool = sampler.propose(targets), sampler.catalogue(targets)
    negatives = sampler.negatives(targets)

    def run(fused):
        head.fused = fused
        loss = head.loss(query, table, found, negatives, targets.item)
        return torch.cat(
            [finite(head(query, table, found, pool)).view(-1), loss.view(1)]
        )

    assert_same(run(True), run(False), [query, table, *head.parameters()])


@both_paths
@pytest.mark.parametrize('exclude_seen', [False, True])
def test_with_all_items_as_negatives_the_loss_is_the_full_softmax(
    stage, fused, exclude_seen
):
    head, query, table = make(stage, fused=fused)
    sampler = CandidateSampler(stage.data, 16, exclude_seen=exclude_seen)
    targets = stage.targets
    found, negatives = sampler.propose(targets), sampler.negatives(targets)
    assert len(negatives.item) == NUM_ITEMS
    scores = head(query, table, found, sampler.catalogue(targets))
    assert_same(
        head.loss(query, table, found, negatives, targets.item),
        cross_entropy(scores, targets.item),
        [query, table, *head.parameters()],
    )


def test_the_log_q_correction_recovers_the_full_loss_from_a_sample(stage):
    head, query, table = make(stage)
    query, targets = 0.1 * query, stage.targets
    few, every = (CandidateSampler(stage.data, 1, num_negatives=n) for n in (25, 40))
    found = every.propose(targets)
    found.item.fill_(-1)

    def loss(negatives):
        return head.loss(query, table, found, negatives, targets.item).item()

    full = loss(every.negatives(targets))
    draws = [few.negatives(targets) for _ in range(40)]
    assert sum(map(loss, draws)) / 40 == pytest.approx(full, abs=0.05)
    assert sum(loss(x._replace(log_q=0 * x.log_q)) for x in draws) / 40 < full - 0.3


def test_reset_parameters_reaches_every_weight():
    head = ContinuationHead(WIDTH)
    for weight in head.parameters():
        torch.nn.init.constant_(weight, torch.nan)
    head.reset_parameters()
    assert all(weight.isfinite().all() for weight in head.parameters())


def test_the_pools_cannot_be_swapped(stage):
    head, query, table = make(stage)
    sampler, targets = CandidateSampler(stage.data, num_negatives=5), stage.targets
    found = sampler.propose(targets)
    with pytest.raises(ValueError, match='all 40 items'):
        head(query, table, found, sampler.negatives(targets))
    with pytest.raises(ValueError, match='have their items'):
        head.loss(query, table, found, sampler.catalogue(targets), targets.item)
