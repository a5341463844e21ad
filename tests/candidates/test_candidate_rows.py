import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from torch_geometric_hsal.candidates.candidate_rows import keep_top

TIED = st.sampled_from([0, 1, 1 + 2**-23, 2, 1e-45, 3e38])
WEIGHTS = st.lists(TIED | st.floats(0, 100, width=32), max_size=40)


@settings(max_examples=100)
@given(weights=WEIGHTS, k=st.integers(0, 20), spare=st.integers(0, 2))
def test_equals_a_stable_sort(weights, k, spare):
    weight = np.array(weights + [7] * spare, np.float32)
    items, before = np.arange(len(weight), dtype=np.int32), weight.copy()
    positive = [i for i in range(len(weights)) if before[i] > 0]
    expected = sorted(sorted(positive, key=lambda i: -before[i])[:k])

    count = keep_top(items, weight, len(weights), k)
    assert items[:count].tolist() == expected
    assert weight[:count].tolist() == before[expected].tolist()
    assert weight[len(weights) :].tolist() == [7] * spare
