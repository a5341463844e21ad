import pytest
import torch
from torch.testing import assert_close

from torch_geometric_hsal import CandidateSampler, Targets, build_graph
from torch_geometric_hsal.candidates.built_in import FIRST_FEATURES
from torch_geometric_hsal.candidates.cooccurrence import CoOccurrence
from torch_geometric_hsal.data.from_graph import store_of
from torch_geometric_hsal.events.histories import Histories

MEMORY, MAX_OWN_EVENTS = 1024, CoOccurrence.max_own_events
NUM_ITEMS = 4000


@pytest.fixture(scope='module')
def stage():
    """Three users with 3,500 events each, and targets on both sides of each jump."""
    generator = torch.Generator().manual_seed(0)
    item = torch.randint(NUM_ITEMS, (10_500,), generator=generator)
    data, _ = build_graph(
        {'user': torch.arange(len(item)).numpy() % 3, 'item': item.numpy()},
        {'item': range(NUM_ITEMS), 'series': [0] * NUM_ITEMS, 'position': range(4000)},
    )
    length = torch.tensor([n * MEMORY + k for n in (1, 2, 3) for k in range(-3, 4)])
    user = torch.arange(3).repeat_interleave(len(length))
    cutoff = 3 * (length.repeat(3) - 1) + user
    return data, Targets(user, cutoff, torch.zeros_like(user))


def test_all_of_a_long_history_counts_as_seen(stage):
    data, targets = stage
    seen = torch.zeros(len(targets), NUM_ITEMS, dtype=torch.bool)
    seen[Histories.of(store_of(data), targets).pairs()] = True
    sampler = CandidateSampler(data)
    assert sampler.catalogue(targets).blocked.equal(seen)
    pool = sampler.negatives(targets)
    assert pool.blocked.equal(seen[:, pool.item] | (pool.item == 0))
    item = sampler.propose(targets).item
    assert (item >= 0).any(dim=1).all()
    assert not (seen.gather(1, item.clamp(min=0)) & (item >= 0)).any()


def test_the_evidence_is_of_a_bounded_stretch(stage):
    data, targets = stage
    found = CandidateSampler(data).propose(targets)
    counted = (
        found.features[:, :, FIRST_FEATURES.index('series_count')]
        .amax(dim=1)
        .expm1()
        .round()
    )
    assert (counted.min(), counted.max()) == (MEMORY - 3, 2 * MEMORY - 1)


def test_a_run_across_a_jump_equals_its_targets_one_by_one(stage):
    data, targets = stage
    sampler = CandidateSampler(data)
    alone = [sampler.propose(targets[t]) for t in range(len(targets))]
    assert_close(sampler.propose(targets), [*map(torch.cat, zip(*alone))])


@pytest.mark.parametrize('repeats', [MAX_OWN_EVENTS - 1, 2 * MAX_OWN_EVENTS])
def test_the_search_for_other_users_ends_among_the_users_own_repeats(repeats):
    events = {'user': [0, 0] + [1] * repeats, 'item': [0, 1] + [0] * repeats}
    targets = Targets(torch.tensor([1]), torch.tensor([repeats + 1]))
    item = CandidateSampler(build_graph(events)[0]).propose(targets).item
    assert (1 in item) == (repeats < MAX_OWN_EVENTS)
