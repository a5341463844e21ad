"""Streaming evaluation and several labels a seed: their definitions, and no leaks."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from strategies import MAX_TIME, large_graph
from torch.testing import assert_close

from torch_geometric_hsal import (
    NextItemLoader,
    Recommender,
    SequelSampler,
    SubgraphHead,
    TimelineSampler,
    build_graph,
    evaluate,
    leave_one_out,
    time_split,
)
from torch_geometric_hsal.data import horizon_targets
from torch_geometric_hsal.evaluation import BASELINES, rank_targets
from torch_geometric_hsal.evaluation.baselines import recency
from torch_geometric_hsal.evaluation.pctm import PCTM
from torch_geometric_hsal.sampler import NegativeSampler

SIZE = 5
nodes, times = st.integers(0, SIZE - 1), st.integers(0, MAX_TIME)
#: Rows of a user, an item and a time. The last ones give every user an index.
logs = st.lists(st.tuples(nodes, nodes, times), min_size=12, max_size=24).map(
    lambda rows: rows + [(k, k, MAX_TIME + 1 + k) for k in range(SIZE)]
)
EDGE_TYPES = [('user', 'interacts', 'item'), ('user', 'writes', 'user')]


def graph_of(rows, edge_type=EDGE_TYPES[0]):
    events = pd.DataFrame(rows, columns=['user', 'item', 'time'])
    return build_graph(events, edge_type=edge_type)[0]


def stream_of(rows, edge_type=EDGE_TYPES[0]):
    return time_split(graph_of(rows, edge_type), 0.2, 0.5, targets='all')


def rows_of(targets):
    return list(zip(*(x.tolist() for x in (targets.user, targets.item, targets.time))))


def with_another_future(rows, now):
    """From `now` on, the same users take other items at the same times."""
    return [(user, (item + (time >= now)) % SIZE, time) for user, item, time in rows]


def make_head(data):
    torch.manual_seed(0)
    head = SubgraphHead(data.metadata(), 4).double()
    for weight in head.parameters():
        torch.nn.init.normal_(weight, std=0.3)
    return head


def batch_of(data, targets, **options):
    sampler = SequelSampler(data, num_neighbors=[3, 3, 3], around_shared=True)
    (batch,) = NextItemLoader(data, sampler, targets, len(targets), **options)
    return batch


@given(rows=logs)
def test_every_event_is_a_target_that_sees_all_before_its_time(rows):
    split, by_time = stream_of(rows), sorted(rows, key=lambda row: row[2])
    assert [row for stage in split for row in rows_of(stage.targets)] == by_time
    end = 0
    for data, targets in split:
        events, end = data['interacts'], end + len(targets)
        assert events.num_edges == end
        assert end == len(rows) or by_time[end - 1][2] < by_time[end][2]
        is_visible = events.ordinal <= targets.cutoff.view(-1, 1)
        assert is_visible.equal(events.time < targets.time.view(-1, 1))


@settings(max_examples=15)
@given(rows=logs, edge_type=st.sampled_from(EDGE_TYPES), place=st.integers(0, 99))
def test_no_score_depends_on_its_target_or_later_events(rows, edge_type, place):
    data, targets = stream_of(rows, edge_type).test
    now, head = int(targets.time[place % len(targets)]), make_head(data)
    assume(now <= MAX_TIME + 1)
    other = stream_of(with_another_future(rows, now), edge_type).test
    scores = [*BASELINES.values(), recency, PCTM(300, 0.1)]
    scores.append(lambda *stage: head(batch_of(*stage)))
    for score in scores:
        is_due = targets.time <= now
        assert_close(score(data, targets)[is_due], score(*other)[is_due])


def test_a_recommender_serves_new_users_from_the_past_alone():
    rng = np.random.default_rng(0)
    rows = [(k // 24, rng.integers(SIZE), k // 2) for k in range(120)]
    split, other = stream_of(rows), stream_of(with_another_future(rows, 48)).test
    model = Recommender(max_epochs=1, exclude_seen=False, progress=False)
    model.fit_split(split)
    is_due = other.targets.time <= 48  # The last user begins then.
    assert_close(model.score(*split.test)[is_due], model.score(*other)[is_due])
    results = evaluate(model.score, split, exclude_seen=False)
    assert results['hsal']['all']['count'] == results['recency']['all']['count'] == 60


def test_counting_baselines_count_the_events_before_the_stage():
    split = stream_of([(0, k // 4, k) for k in range(20)])
    again = leave_one_out(split.test.data).test
    counts = [BASELINES['popularity'](*x)[0].tolist() for x in (*split[1:], again)]
    assert counts == [[4, 2, 0, 0, 0], [4, 4, 2, 0, 0], [4, 4, 4, 4, 2]]


@given(rows=logs)
def test_recency_lists_own_items_and_then_everyones(rows):
    data, targets = stream_of(rows).test
    latest_first = sorted(rows, key=lambda row: row[2])[::-1]
    for (user, _, now), scores in zip(rows_of(targets), recency(data, targets)):
        past = [row for row in latest_first if row[2] < now]
        order = [i for u, i, _ in past if u == user] + [i for _, i, _ in past]
        order = list(dict.fromkeys(order))
        assert scores.argsort(descending=True)[: len(order)].tolist() == order
        assert (scores > -1).sum() == len(order)


@given(
    rows=logs,
    seed=st.integers(0, 99),
    form=st.sampled_from([None, 'lists', 'arrays', 'matrix']),
)
def test_ranks_count_half_of_the_ties_among_the_negatives(rows, seed, form):
    stage, rng = stream_of(rows).test, np.random.default_rng(seed)
    table = torch.tensor(rng.integers(3, size=(SIZE, SIZE)))
    matrix = rng.integers(-4, SIZE, (len(stage.targets), 3)).clip(min=-1)
    arrays = [row[row >= 0] for row in matrix]
    forms = {'lists': [x.tolist() for x in arrays], 'arrays': arrays, 'matrix': matrix}
    expected = []
    for (user, item, now), listed in zip(rows_of(stage.targets), forms['lists']):
        rivals = set(listed if form else range(SIZE))
        rivals -= {i for u, i, time in rows if (u, time) == (user, now)}
        lead = table[user, list(rivals)] - table[user, item]
        expected.append(float(1 + (lead > 0).sum() + (lead == 0).sum() / 2))

    def score(data, targets):
        return table[targets.user]

    options = {'negatives': forms[form]} if form else {'exclude_seen': False}
    assert rank_targets(score, stage, ties='half', **options).tolist() == expected
    results = evaluate(score, stream_of(rows), ties='half', baselines=False, **options)
    assert results['hsal']['all']['mrr'] == pytest.approx(np.mean(1 / np.r_[expected]))


@given(rows=logs, starts=st.sets(times, min_size=1), exclude_seen=st.booleans())
def test_horizon_targets_equal_sets(rows, starts, exclude_seen):
    data, start = graph_of(rows), torch.tensor(list(starts))
    targets = horizon_targets(data, start, start + 3, exclude_seen=exclude_seen)
    expected = {(u, i, at) for u, i, t in rows for at in starts if at <= t < at + 3}
    if exclude_seen:
        expected -= {(u, i, at) for u, i, t in rows for at in starts if t < at}
    assert sorted(rows_of(targets)) == sorted(expected)
    events = data['interacts']
    is_visible = events.ordinal <= targets.cutoff.view(-1, 1)
    assert is_visible.equal(events.time < targets.time.view(-1, 1))


def test_a_horizon_in_dates():
    dates = pd.to_datetime(['2024-05-01', '2024-06-02', '2024-06-08'])
    data, _ = build_graph({'user': [0] * 3, 'item': [0, 1, 2], 'time': dates})
    assert horizon_targets(data, '2024-06-01', '2024-06-08').item.tolist() == [1]
    for start, end in [('2024-06-08', '2024-06-01'), ([], []), (dates, dates[2])]:
        with pytest.raises(ValueError, match="later 'end'"):
            horizon_targets(data, start, end)


@settings(max_examples=10)
@given(rows=logs, edge_type=st.sampled_from(EDGE_TYPES), now=times)
def test_no_label_reaches_the_scores_of_its_seed(rows, edge_type, now):
    scores = []
    for log in (rows, with_another_future(rows, now)):
        data = graph_of(log, edge_type)
        targets = horizon_targets(data, now, 99, exclude_seen=False)
        scores.append(make_head(data)(batch_of(data, targets, multi_label=True)))
    assert len(scores[0]) == SIZE
    assert_close(*scores)


@pytest.fixture(scope='module')
def labelled():
    """Targets in no order, of which some are there twice."""
    data = large_graph(6, 20, 80)
    targets = horizon_targets(data, [0, 30, 50], [20, 60, 70])
    generator = torch.Generator().manual_seed(0)
    return data, targets[torch.randint(len(targets), (50,), generator=generator)]


@pytest.mark.parametrize('kind', [SequelSampler, TimelineSampler])
def test_a_seed_comes_once_with_all_its_labels(labelled, kind):
    (data, targets), seeds, found = labelled, [], []
    for batch in NextItemLoader(data, kind(data), targets, 4, True, multi_label=True):
        users = batch['user']
        seeds += targets.time[users.input_id].tolist()
        user, first = users.n_id[users.y_batch], targets[users.input_id[users.y_batch]]
        found += zip(user.tolist(), users.y.tolist(), first.time.tolist())
    assert sorted(found) == sorted(rows_of(targets))
    assert len(seeds) == len({(user, time) for user, _, time in found})


@pytest.mark.parametrize('sampled', [False, True])
def test_the_loss_is_the_mean_of_each_seeds_mean(labelled, sampled):
    data, targets = labelled
    head, seed = make_head(data), targets.user * 99 + targets.time
    negatives = NegativeSampler(data) if sampled else None
    parts = [targets[seed == k] for k in seed.unique()]
    losses = [head.loss(batch_of(data, x, negatives=negatives)) for x in parts]
    batch = batch_of(data, targets, negatives=negatives, multi_label=True)
    assert_close(head.loss(batch), torch.stack(losses).mean())
