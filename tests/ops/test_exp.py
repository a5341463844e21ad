import numpy as np

from torch_geometric_hsal.ops.exp import exp_in_place


def exp(values, dtype):
    values = np.array(values, dtype)
    exp_in_place(values)
    return values


def test_single_precision_is_within_two_units_in_the_last_place():
    x = np.concatenate([np.linspace(-50, 0, 200_001), -np.geomspace(1e-30, 1, 1000)])
    x = x.astype(np.float32)
    expected = np.exp(x.astype(np.float64)).astype(np.float32)
    np.testing.assert_array_max_ulp(exp(x, np.float32), expected, maxulp=2)


def test_double_precision_is_exact():
    x = np.array([0, -1e-9, -3.5, -700, -np.inf])
    np.testing.assert_allclose(exp(x, np.float64), np.exp(x), rtol=1e-15)


def test_low_exponents_give_a_tiny_normal_number():
    out = exp([-51, -200, -1e30, -np.inf], np.float32)
    assert ((np.finfo(np.float32).tiny < out) & (out < 1e-20)).all()


def test_zero_nan_and_nothing():
    out = exp([0, -0.0, np.nan], np.float32)
    np.testing.assert_array_equal(out, [1, 1, np.nan])
    assert len(exp([], np.float32)) == 0
