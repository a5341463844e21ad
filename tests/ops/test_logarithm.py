import numpy as np

from torch_geometric_hsal.ops.logarithm import log1p_in_place


def test_it_is_numpys_log1p():
    x = np.append(0, np.geomspace(1e-9, 1e30, 9999)).astype(np.float32).reshape(-1, 4)
    expected = np.log1p(x.astype(float))
    log1p_in_place(x)
    assert x[0, 0] == 0
    np.testing.assert_allclose(x, expected, rtol=1e-6, atol=1e-6)
