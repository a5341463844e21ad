"""The study in `benchmarks/`: its runs, its arithmetic and its report."""

import json
import math
import sys
from pathlib import Path

import numpy as np
import pytest
import run_study
import torch
from checks import threads
from rivals import scorer, train_to_best
from study import lightgcn, plan, report, rows, runs
from study.outcome import Outcome
from torch_geometric.nn import LGConv, LightGCN

from torch_geometric_hsal import SyntheticSeries, build_graph, leave_one_out

ROOT = Path(__file__).parents[1]
STORED = ROOT / 'benchmarks' / 'results' / 'study.jsonl'
SMALL = {'num_users': 60, 'num_items': 90}

pytestmark = pytest.mark.filterwarnings('ignore:Sparse')


@pytest.fixture(scope='module')
def split():
    return leave_one_out(SyntheticSeries(**SMALL)[0])


def test_the_pages_show_the_stored_rows():
    for path, text in report.filled_pages(rows.read(STORED), ROOT).items():
        assert path.read_text(encoding='utf-8') == text


def test_stored_runs_are_skipped_and_the_report_is_drawn(tmp_path, monkeypatch):
    (tmp_path / 'docs').mkdir()
    old = '<!-- study: sequel-term -->\n<!-- end --><!-- study: logs -->\n<!-- end -->'
    for page in report.PAGES:
        (tmp_path / page).write_text(old)
    done = [row for row in rows.read(STORED) if row['generator']]
    (tmp_path / 'rows').write_text(text := ''.join(json.dumps(x) + '\n' for x in done))
    options = f'--questions sequel-term --sets synthetic --results {tmp_path}/rows'
    monkeypatch.setattr(sys, 'argv', ['run_study.py', *options.split()])
    monkeypatch.setattr(run_study, 'HERE', tmp_path / 'benchmarks')
    run_study.main()
    assert (tmp_path / 'rows').read_text() == text
    page = (tmp_path / 'README.md').read_text(encoding='utf-8')
    assert '| mixed | 14.6% | 0.' in page
    assert '| goodbooks | not run |' in page


def test_a_run_is_found_again_and_its_ranks_give_its_metrics(tmp_path):
    arm = plan.Arm('mixed', 'timeline', {'max_epochs': 1})
    key = arm.key(0) | {'generator': SMALL}
    with threads(1), torch.random.fork_rng():
        rows.append(tmp_path / 'rows', runs.run(key, tmp_path))
    stored = rows.read(tmp_path / 'rows')
    assert rows.find(stored, key | {'seed': 1}) is None
    assert rows.find(stored, key)['training']['stopped_by'] == 'end'
    for ranking in ('test', 'sampled', 'val'):
        rank = rows.decode_ranks(stored[0]['ranks'][ranking])
        ndcg = float((1 / torch.log2(rank + 1)).mean())
        assert 0 < ndcg == pytest.approx(Outcome(stored).metric(ranking))


def test_a_difference_is_of_each_users_mean_over_seeds():
    def outcome(*seeds):
        texts = [rows.encode_ranks(torch.tensor(ranks)) for ranks in seeds]
        return Outcome([{'ranks': {'test': text}} for text in texts])

    ours = outcome([1, 3], [11, 3])  # Both users gain a half on average.
    gain = ours.minus(outcome([10, 10]))
    assert list(gain.values()) == pytest.approx([0.5 - 1 / math.log2(11)] * 3)


def test_stay_share_counts_no_step_between_users_or_standalone_items():
    data, _ = build_graph(
        {'user': [0, 0, 1, 1, 1], 'item': [0, 1, 0, 2, 3]},
        {'item': [0, 1], 'series': [0, 0], 'position': [1, 2]},
    )
    assert runs.stay_share(data) == pytest.approx(1 / 3)


def test_the_symmetric_layer_is_pygs(split):
    adjacency = lightgcn._adjacency(split.train.data)
    x = torch.randn(adjacency.size(0), 4, requires_grad=True)
    results = []
    for layer in (LGConv, lightgcn.SymmetricLGConv):
        out = layer(normalize=False)(x, adjacency)
        results.append((out, *torch.autograd.grad(out.sin().sum(), x)))
    torch.testing.assert_close(*results)


def test_lightgcns_vectors_score_as_the_model_does(split):
    data, targets = split.val
    model = LightGCN(data.num_nodes, 8, 3)
    events = lightgcn._events(data)
    nodes = model.get_embedding(torch.cat([events, events.flip(0)], dim=1))
    expected = nodes[targets.user] @ nodes[data['user'].num_nodes :].t()
    for conv in model.convs:
        conv.normalize = False
    vectors = lightgcn._vectors(model, split, lightgcn._adjacency(data))
    # They are sums over four layers, where PyG takes means.
    torch.testing.assert_close(scorer(vectors, split)(data, targets) / 16, expected)


@pytest.mark.parametrize(
    ('budget', 'patience', 'reason', 'count'),
    [(9, 9, 'end', 4), (3, 9, 'budget', 3), (9, 1, 'plateau', 3)],
)
def test_a_rival_keeps_its_best_checkpoint(split, budget, patience, reason, count):
    data, targets = split.val
    size = data['item'].num_nodes
    right = np.eye(size, dtype='float32')[targets.item]
    common = {'item': np.arange(size), 'item_vector': np.eye(size, dtype='float32')}
    common['val_user'] = targets.user.numpy()
    checkpoints = (
        ({'seconds': second}, common | {'val_query': right * (second == 2)})
        for second in range(1, 5)
    )
    score, training = train_to_best(checkpoints, split, budget, patience)
    assert (training['stopped_by'], len(training['curve'])) == (reason, count)
    assert score(data, targets).argmax(dim=1).equal(targets.item)
