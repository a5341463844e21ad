import math
from collections import Counter

import numpy as np
import pytest
import torch
from sklearn.feature_extraction.text import TfidfVectorizer

from torch_geometric_hsal import build_graph, evaluate, leave_one_out, time_split
from torch_geometric_hsal.evaluation.pctm import PCTM, tune_pctm

RNG = np.random.default_rng(0)
SIZE = 40
TITLES = [f'topic{k // 4} colour{k % 3}' for k in range(SIZE)]
ITEMS = {'item': range(SIZE), 'title': TITLES}


def test_equals_its_formula():
    events = {'user': RNG.integers(5, size=90), 'item': RNG.integers(SIZE, size=90)}
    data, targets = leave_one_out(build_graph(events, ITEMS, content=True)[0]).val
    user, item = data['interacts'].edge_index.numpy()
    histories = [item[user == u].tolist() for u in range(5)]
    transitions = Counter()
    for history in histories:
        for k, before in enumerate(history):
            for distance, after in enumerate(history[k + 1 : k + 11], start=1):
                transitions[before, after] += distance**-0.5
    words = TfidfVectorizer(ngram_range=(1, 2)).fit_transform(TITLES)
    cosine, count = (words @ words.T).toarray(), Counter(item.tolist())

    def score(history, a):
        last = history[::-1][:10]
        terms = [
            math.log(1 + transitions[h, a] * SIZE / 30) + 2 * cosine[h, a] for h in last
        ]
        mean = np.average(terms, weights=0.65 ** np.arange(len(last)))
        return mean - 0.2 * math.log(1 + count[a])

    expected = [[score(histories[u], a) for a in range(SIZE)] for u in targets.user]
    np.testing.assert_allclose(PCTM(30, -0.2, 2)(data, targets), expected, atol=1e-5)


@pytest.mark.parametrize('content', [False, True])
def test_validation_chooses_words_where_only_they_help(content):
    """Each user takes a topic of their own, in which nobody else shows the way."""
    events = {'user': np.arange(SIZE) // 4, 'item': range(SIZE)}
    split = leave_one_out(build_graph(events, ITEMS, content=content)[0])
    results = evaluate(lambda _, targets: torch.zeros(len(targets), SIZE), split)
    assert list(results)[4:] == ['pctm', 'pctm_words'][: 1 + content]
    assert results['pctm']['all']['hr@5'] == 0
    if content:
        assert tune_pctm(split.val, True)['pctm_words'].similarity > 0
        assert results['pctm_words']['all']['hr@5'] == 1


def test_the_slice_of_new_items():
    events = {'user': [0, 1, 2, 0, 1, 2], 'item': [0, 1, 2, 1, 3, 3]}
    split = time_split(build_graph(events)[0], val_ratio=0, test_ratio=0.5)
    results = evaluate(lambda *_: torch.arange(4.0).repeat(3, 1), split)['hsal']
    assert (results['new']['count'], results['new']['ndcg@5']) == (2, 1)
