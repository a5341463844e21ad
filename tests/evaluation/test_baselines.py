from collections import Counter
from itertools import pairwise

import pytest
import torch
from hypothesis import given
from strategies import sequel_graphs

from torch_geometric_hsal import (
    Targets,
    build_graph,
    evaluate,
    leave_one_out,
    read_events,
    read_items,
    time_split,
)
from torch_geometric_hsal.evaluation import BASELINES, transitions


def sequence(data, user, keep):
    """The items of a user's events among those marked in `keep`, oldest first."""
    edges = data['interacts']
    rows = zip(edges.ordinal.tolist(), *edges.edge_index.tolist(), keep.tolist())
    return [item for _, u, item, kept in sorted(rows) if kept and u == user]


def popularity(data, public, history):
    return Counter(item for items in public for item in items)


def markov(data, public, history):
    pairs = [pair for items in public for pair in pairwise(items)]
    return Counter(second for first, second in pairs if [first] == history[-1:])


def rules(data, public, history):
    score = Counter()
    for rank, item in enumerate(history[::-1][:10]):
        row = Counter()
        for items in public:
            for a in range(len(items)):
                for b in range(len(items)):
                    if items[a] == item and 1 <= abs(a - b) <= 10:
                        row[items[b]] += 1 / abs(a - b)
        for other, weight in row.items():
            score[other] += 0.6**rank * weight / row.total()

    series, position = data['item'].series.tolist(), data['item'].position.tolist()
    later = [
        (position[j], j)
        for last in history[-1:]
        for j in set(range(len(series))) - set(history)
        if series[j] == series[last] != -1 and position[j] > position[last]
    ]
    if later:
        score[min(later)[1]] += 10
    return score


@pytest.mark.filterwarnings('ignore:The split holds out no targets')
@given(data=sequel_graphs(max_users=3, max_events=40))
def test_equals_loops(data):
    data = leave_one_out(data).test.data
    edges, users = data['interacts'], torch.arange(data['user'].num_nodes)
    public = [sequence(data, user, ~edges.private) for user in users.tolist()]
    asked = torch.cartesian_prod(users, torch.tensor([-1, 4, 99]))
    for literal in (popularity, markov, rules):
        scores = BASELINES[literal.__name__](data, Targets(*asked.t()))
        for (user, cutoff), row in zip(asked.tolist(), scores):
            expected = literal(
                data, public, sequence(data, user, edges.ordinal <= cutoff)
            )
            assert row.tolist() == pytest.approx(
                [expected[item] for item in range(len(row))], abs=1e-7
            )


def test_rows_that_are_not_kept_give_the_same_scores(monkeypatch):
    random = torch.Generator().manual_seed(0)
    user, item = torch.randint(60, (2, 300), generator=random)
    events = {'user': user % 9, 'item': item**2 // 60}
    targets = Targets(torch.arange(9), torch.full((9,), 299))
    expected = BASELINES['rules'](build_graph(events)[0], targets)
    monkeypatch.setattr(transitions, 'MIN_KEPT', 0)
    assert BASELINES['rules'](build_graph(events)[0], targets).allclose(expected, 1e-12)


@pytest.mark.parametrize('name', BASELINES)
def test_popularity_breaks_ties(name):
    data, _ = build_graph({'user': range(7), 'item': [0, 1, 1, 2, 2, 2, 2]})
    scores = BASELINES[name](data, Targets(torch.tensor([0]), torch.tensor([6])))[0]
    assert scores[2] > scores[1] > scores[0]


@pytest.fixture(scope='module')
def goodbooks(real_data):
    folder = real_data / 'goodbooks'
    events, items = (
        read_events(folder / 'ratings.csv'),
        read_items(folder / 'books.csv'),
    )
    return build_graph(events, items)[0]


@pytest.mark.parametrize(
    ('split', 'expected'),
    [
        (
            leave_one_out,
            {'popularity': 0.008, 'markov': 0.094, 'rules': 0.131, 'pctm': 0.116},
        ),
        (
            time_split,
            {'popularity': 0.008, 'markov': 0.026, 'rules': 0.053, 'pctm': 0.038},
        ),
    ],
)
def test_goodbooks(goodbooks, split, expected):
    results = evaluate({}, split(goodbooks))
    ndcg = {name: slices['all']['ndcg@10'] for name, slices in results.items()}
    assert ndcg == pytest.approx(expected, abs=0.003)
