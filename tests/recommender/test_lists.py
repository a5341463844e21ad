import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from torch_geometric_hsal import build_graph
from torch_geometric_hsal.data.from_graph import store_of
from torch_geometric_hsal.evaluation.ranking import best_items
from torch_geometric_hsal.events.histories import Histories
from torch_geometric_hsal.recommender.serving.lists import ListRules

SCORES = st.sampled_from([-float('inf'), -1.5, 0.0, 2.0, 3.0])


@given(st.integers(1, 150), st.integers(1, 160), st.integers(1, 150), st.integers(0))
def test_the_best_items_are_those_of_a_stable_sort(size, k, width, seed):
    random = np.random.default_rng(seed)
    values = np.array([-np.inf, np.nan, *random.normal(size=seed % 40)], np.float32)
    score, allowed = random.choice(values, (3, size)), random.random((3, size)) < 0.8
    tiles = [score[:, at : at + width].copy() for at in range(0, size, width)]
    for row, (item, found) in enumerate(zip(*best_items(tiles, allowed, k))):
        offered = np.flatnonzero(allowed[row] & (score[row] > -np.inf))
        expected = sorted(offered, key=lambda i: -score[row, i])[:k]
        assert item.tolist() == expected + [-1] * (min(k, size) - len(expected))
        assert found[: len(expected)].tolist() == score[row, expected].tolist()


@given(st.lists(SCORES, min_size=6, max_size=6), st.integers(1, 3), st.data())
def test_a_group_keeps_its_best_items(scores, most, data):
    groups = data.draw(
        st.lists(st.sampled_from(['a', 'b', None]), min_size=6, max_size=6)
    )
    graph, _ = build_graph(
        {'user': [0], 'item': [0]}, {'item': range(6), 'group': groups}
    )
    histories = Histories.bare(store_of(graph), np.array([0]), 1, 0.0)
    score = ListRules(max_per_group=most).apply(torch.tensor([scores]), histories)
    ranked = sorted(range(6), key=lambda i: -scores[i])
    for at, item in enumerate(ranked):
        num_better = [groups[i] for i in ranked[:at]].count(groups[item])
        is_kept = groups[item] is None or num_better < most
        assert score[0, item] == (scores[item] if is_kept else -np.inf)
