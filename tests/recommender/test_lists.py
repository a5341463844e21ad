import torch
from hypothesis import given
from hypothesis import strategies as st

from torch_geometric_hsal.recommender.serving.lists import top_items

SCORES = st.sampled_from([-float('inf'), -1.5, 0.0, 2.0, 3.0])


@given(
    st.lists(st.lists(SCORES, min_size=6, max_size=6), min_size=1), st.integers(1, 8)
)
def test_top_items_are_those_of_a_stable_sort(scores, k):
    expected = [
        (row, rank, item)
        for row, score in enumerate(scores)
        for rank, item in enumerate(sorted(range(6), key=lambda i: -score[i])[:k])
        if score[item] > -float('inf')
    ]
    found = top_items(torch.tensor(scores), k)
    assert list(zip(*(x.tolist() for x in found))) == expected
