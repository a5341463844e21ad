"""Checks the numbers that samplers are built with."""

import numpy as np


def check_cap(name: str, value: int) -> int:
    """Returns a cap as kernels take it: -1 becomes one that nothing reaches."""
    return 2**31 if check_count(name, value, least=-1) == -1 else int(value)


def check_count(name: str, value: int, least: int) -> int:
    """Returns `value`, which must be a whole number from `least` up."""
    if not isinstance(value, int | np.integer) or not least <= value < 2**31:
        raise ValueError(
            f'{name!r} must be a whole number from {least} up, below 2**31, got '
            f'{value!r}'
        )
    return int(value)
