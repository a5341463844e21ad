import math

import numpy as np

from .._jit import bare_kernel

_TAYLOR = tuple(np.float32(1 / math.factorial(n)) for n in range(7, -1, -1))
# ln 2 in two parts, the first so short that its multiples are exact.
_LN2_HIGH = np.float32(355 / 512)
_LN2_LOW = np.float32(math.log(2) - 355 / 512)
#: Lower exponents are raised to this. Products of smaller weights could be subnormal,
#: and arithmetic on those is very slow.
_FLOOR = np.float32(-50)


@bare_kernel
def exp_in_place(values: np.ndarray) -> None:
    """The exponential of numbers up to 0, in a loop that vectorises unlike libm."""
    if values.itemsize > 4:
        for k in range(len(values)):
            values[k] = np.exp(values[k])
        return
    for k in range(len(values)):
        x = np.float32(values[k])
        x = _FLOOR if x < _FLOOR else x
        power = np.rint(x * np.float32(1 / math.log(2)))
        rest = x - power * _LN2_HIGH - power * _LN2_LOW
        series = np.float32(0)
        for coefficient in _TAYLOR:
            series = series * rest + coefficient
        values[k] = series * np.int32((np.int32(power) + 127) << 23).view(np.float32)
