import numpy as np
import pytest
import torch
from batches import every_seed, graphs_with_private_events
from checks import threads
from hypothesis import given
from hypothesis import strategies as st
from literal_candidates import KIND, LiteralTarget, in_weight, literal_trend, rules_of
from literal_sampler import events_of, is_out
from strategies import MAX_TIME, large_graph
from torch.testing import assert_close

from torch_geometric_hsal import CandidateSampler, Targets, build_graph, leave_one_out
from torch_geometric_hsal.candidates.built_in import FIRST_FEATURES
from torch_geometric_hsal.candidates.cooccurrence import CoOccurrence
from torch_geometric_hsal.candidates.groups import Groups
from torch_geometric_hsal.candidates.series import Series
from torch_geometric_hsal.events import schema

LIST_SIZE, REACH = CoOccurrence.list_size, CoOccurrence.reach
SWITCHES = ['series', 'votes', 'groups', 'trend', 'exclude_seen']
OPTIONS = st.fixed_dictionaries(
    {
        'num_candidates': st.sampled_from([16, 1, 3, 8]),
        'max_takers': st.sampled_from([64, 1, 2]),
        **dict.fromkeys(SWITCHES, st.sampled_from([True, True, False])),
    }
)


@pytest.fixture(scope='module')
def stage():
    """A graph with groups, releases and private events, and some of its targets."""
    data = large_graph(num_users=25, num_items=60, num_events=700)
    item = torch.arange(60)
    data['item'].group = item % 7 - 1
    data['item'].release = torch.where(item % 4 == 1, 12 * item, schema.ALWAYS_OUT)
    split = leave_one_out(data)
    return split.test.data, split.train.targets[:160:3]


@pytest.fixture(scope='module')
def scale(stage):
    """The constant factor of each feature, which is a matter of tuning."""
    found, expected = compare(*stage, num_candidates=32, exclude_seen=False)
    assert (expected.amax(dim=0) == 0).nonzero().tolist() == []
    factor = found.sum(dim=0) / expected.sum(dim=0)
    assert (factor > 0).all()
    return factor


def assert_heaviest(chosen, weights, room):
    """Allows for ties, which rounding may break either way."""
    expected = sorted(weights.values(), reverse=True)[:room]
    found = sorted((weights[i] for i in set(chosen)), reverse=True)
    assert found == pytest.approx(expected, rel=1e-5)


def compare(data, targets, **options):
    """Checks the choice of candidates; returns their features and the literal ones."""
    sampler = CandidateSampler(data, **options)
    out, evidence = sampler.propose(targets), []
    labels = {key: options.get(key, True) for key in ('series', 'groups')}
    asked = zip(targets.user.tolist(), targets.cutoff.tolist(), targets.time.tolist())
    for t, question in enumerate(asked):
        target = LiteralTarget(data, *question, rules_of(sampler), **labels)
        columns = (x[t].tolist() for x in (out.item, out.kind, out.source))
        row = list(zip(*columns))
        first = dict(list(target.before_cooccurrence().items())[: len(row)])
        assert row[: len(first)] == [(i, *why[:2]) for i, why in first.items()]

        voted = [entry for entry in row[len(first) :] if entry[0] >= 0]
        totals = {i: target.total(i) for i in target.on_offer if i not in first}
        totals = {i: total for i, total in totals.items() if total > 0}
        assert_heaviest([i for i, _, _ in voted], totals, len(row) - len(first))
        for item, kind, source in voted:
            shares = target.sums_for(item).items()
            weights = [(target.latest[rank], in_weight(sums)) for rank, sums in shares]
            strongest = max(w for _, w in weights) * (1 - 1e-5)
            assert source in [i for i, w in weights if w >= strongest]
            assert kind == KIND['co-occurrence']

        roles = {i: why[2] for i, why in first.items()} | {i: None for i, _, _ in voted}
        assert set(row[len(roles) :]) <= {(-1, KIND['padding'], -1)}
        best = max(map(target.total, roles), default=0)
        evidence += [target.evidence(i, role, best) for i, role in roles.items()]
    assert not out.features[out.item < 0].any()
    expected = torch.tensor(evidence).view(-1, schema.NUM_FEATURES)
    return out.features[out.item >= 0].expm1(), expected


def assert_literal(data, targets, scale, **options):
    found, expected = compare(data, targets, **options)
    assert_close(found, expected * scale, rtol=1e-4, atol=1e-6)
    return found


def asked_at(targets, time):
    return Targets(
        targets.user, targets.cutoff, time=torch.full_like(targets.user, time)
    )


@given(
    data=graphs_with_private_events(), options=OPTIONS, time=st.integers(0, MAX_TIME)
)
def test_equals_the_literal_version_on_small_graphs(data, options, time, scale):
    targets = every_seed(data, [-1, 3, 9, 10, 17, 23])
    assert_literal(data, asked_at(targets, time), scale, **options)


@pytest.mark.parametrize('off', [None, *SWITCHES])
def test_each_switch(stage, scale, off):
    data, targets = stage
    options = {'num_candidates': 32} | ({} if off is None else {off: False})
    features = assert_literal(data, targets[::2], scale, **options)
    kinds = CandidateSampler(data, **options).propose(targets).kind
    for switch, kind, column in [
        ('series', KIND['next volume'], 'series_count'),
        ('votes', KIND['co-occurrence'], 'cooccurrence_total'),
        ('groups', KIND['same group'], 'group_count'),
    ]:
        assert (
            (kind in kinds)
            == features[:, FIRST_FEATURES.index(column)].any()
            == (off != switch)
        )
    assert features[:, FIRST_FEATURES.index('trend_all')].any() == (off != 'trend')
    assert (KIND['repeat'] in kinds) == (off == 'exclude_seen')


@pytest.mark.parametrize('exclude_seen', [False, True])
def test_order_batching_and_threads_change_nothing(exclude_seen):
    data = large_graph(num_users=30, num_items=200, num_events=2000)
    data['item'].group = torch.arange(200) % 9
    data, targets = leave_one_out(data).train
    targets = targets[:300]
    sampler = CandidateSampler(data, 32, exclude_seen=exclude_seen)

    def run(order, size):
        parts = []
        for rows in order.split(size):
            pool = sampler.catalogue(targets[rows])
            parts.append(
                [*sampler.propose(targets[rows]), pool.blocked, pool.trend[pool.step]]
            )
        return [torch.cat(column)[order.argsort()] for column in zip(*parts)]

    torch.manual_seed(0)
    forward = torch.arange(300)
    with threads(1):
        expected = run(forward, 300)
        assert_close(run(forward, 1), expected, rtol=1e-6, atol=0)
        assert_close(run(forward.flip(0), 70), expected, rtol=1e-6, atol=0)
        assert_close(run(torch.randperm(300), 300), expected, rtol=1e-6, atol=0)
    with threads(3):
        assert_close(run(forward, 300), expected, rtol=1e-6, atol=0)


def shelf(size, **columns):
    return {
        'item': range(size),
        'series': [0] * size,
        'position': range(size),
        **columns,
    }


def proposed(events, series, time=None, untaken=True, **options):
    """The candidates of user 0 at the end of the log."""
    data, _ = build_graph(events, series)
    targets = every_seed(data, [len(events['user']) - 1])[:1]
    targets = targets if time is None else asked_at(targets, time)
    item = CandidateSampler(data, **options).propose(targets, untaken).item
    return item[item >= 0].tolist()


def test_volumes_skip_what_is_seen_or_not_out():
    events = {'user': [0] * 3, 'item': [4, 2, 3], 'time': [1, 2, 3]}
    series = shelf(9, release=[0, 0, 0, 0, 0, 0, 8, 0, 0])
    assert proposed(events, series) == [5, 7, 1]
    assert proposed(events, series, time=8) == [5, 6, 1]
    assert proposed(events, series, exclude_seen=False) == [4, 5, 2, 3]


def test_training_leaves_out_what_nobody_takes():
    events = {'user': [0, 1], 'item': [0, 2]}
    assert proposed(events, shelf(3)) == [1, 2]
    assert proposed(events, shelf(3), untaken=False) == [2]


@pytest.mark.parametrize('beyond', [0, 1])
def test_searches_have_their_limits(beyond):
    size = Series.look_along + beyond  # The volumes between are all seen.
    events = {'user': [0] * size, 'item': range(size)[::-1]}
    assert proposed(events, shelf(10_000)) == ([] if beyond else [size])

    size = Series.look_back + beyond
    events = {'user': [0] * size, 'item': [0] + [2] * (size - 1)}
    assert proposed(events, shelf(2)) == ([] if beyond else [1])

    size = Groups.max_size + beyond
    group = shelf(size, group=[0] * size, series=[None] * size, position=[None] * size)
    assert bool(proposed({'user': [0], 'item': [0]}, group)) != beyond


def test_a_list_of_neighbours_keeps_its_heaviest_items():
    rng = np.random.default_rng(0)
    histories = rng.integers(1, 4 * LIST_SIZE, size=(LIST_SIZE, 2 * REACH + 1))
    histories[:, REACH] = 0
    user = np.arange(1, LIST_SIZE + 1).repeat(2 * REACH + 1)
    data, _ = build_graph({'user': [*user, 0], 'item': [*histories.flat, 0]})
    sampler = CandidateSampler(data, 4 * LIST_SIZE, max_takers=LIST_SIZE)
    item = sampler.propose(every_seed(data, [len(user)])[:1]).item
    target = LiteralTarget(data, 0, len(user), 0, rules_of(sampler))
    weights = {i: in_weight(sums) for i, sums in target.lists[0][1].items()}
    assert len(weights) > LIST_SIZE
    assert_heaviest(item[item >= 0].tolist(), weights, LIST_SIZE)


def assert_literal_pool(data, targets, pool, exclude_seen=True, trend=True):
    events, items = events_of(data), pool.item.tolist()
    for t, (user, cutoff) in enumerate(
        zip(targets.user.tolist(), targets.cutoff.tolist())
    ):
        hidden = {
            e.item
            for e in events
            if e.user == user and e.ordinal <= cutoff and exclude_seen
        }
        hidden |= {i for i in items if not is_out(data, i, targets.time[t])}
        found = pool.trend[pool.step[t]].t()
        described = items
        if pool.target_trend is not None:
            hidden.add(targets.item[t].item())
            found = torch.cat([found, pool.target_trend[t : t + 1]])
            described = [*items, targets.item[t].item()]
        assert pool.blocked[t].tolist() == [i in hidden for i in items]
        counts = torch.tensor([literal_trend(events, i, cutoff) for i in described])
        assert_close(found, (counts * trend).log1p())


@pytest.mark.parametrize('options', [{}, {'exclude_seen': False}, {'trend': False}])
def test_the_catalogue_and_the_negatives(stage, options):
    data, targets = stage
    torch.manual_seed(0)
    sampler = CandidateSampler(data, num_negatives=20, **options)
    catalogue, negatives = sampler.catalogue(targets), sampler.negatives(targets)
    assert catalogue.item.tolist() == list(range(60))
    assert 5 < len(negatives.item.unique()) == len(negatives.item) <= 20
    for pool in (catalogue, negatives):
        assert_literal_pool(data, targets, pool, **options)


def test_the_trend_of_busy_items():
    data = large_graph(num_users=2, num_items=3, num_events=3000)
    targets = asked_at(every_seed(data, [-1, 0, 255, 257, 300, 1031, 1033, 2999]), 0)
    assert_literal_pool(data, targets, CandidateSampler(data).catalogue(targets))


def test_no_targets(stage):
    sampler, none = CandidateSampler(stage[0], num_candidates=4), stage[1][:0]
    assert sampler.propose(none).features.shape == (0, 4, schema.NUM_FEATURES)
    assert sampler.catalogue(none).blocked.shape == (0, 60)
    assert sampler.negatives(none).target_trend.shape == (0, schema.NUM_TRENDS)


def test_bad_arguments(stage):
    data, targets = stage
    for name in ('num_candidates', 'max_takers', 'num_negatives'):
        with pytest.raises(ValueError, match=name):
            CandidateSampler(data, **{name: 0})
    sampler = CandidateSampler(data)
    for method in (sampler.propose, sampler.catalogue, sampler.negatives):
        for name, wrong in [('user', 25), ('cutoff', -2), ('item', 60)]:
            columns = vars(targets[:1]) | {name: torch.tensor([wrong])}
            with pytest.raises(ValueError, match=name):
                method(Targets(**columns))
    with pytest.raises(ValueError, match='have their items'):
        sampler.negatives(Targets(targets.user, targets.cutoff))
