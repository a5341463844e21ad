"""How often items were taken lately, as of a *step*: a cutoff, rounded down."""

import numpy as np

from .._jit import bare_kernel, inner_kernel
from ..data.index import Log, end_at

#: The shares of the events up to a step that the three trends look at.
WINDOWS = (0.015, 0.15, 1.0)

#: A step keeps this many of its cutoff's leading bits, so it lags by 1/128 at most.
STEP_BITS = 8


def to_step(cutoff: np.ndarray, bits: int = STEP_BITS) -> np.ndarray:
    """Rounds cutoffs down. Steps do not depend on how long the log goes on after."""
    shift = (np.frexp(cutoff)[1] - bits).clip(min=0)
    return cutoff >> shift << shift


@inner_kernel
def count_recent(
    item_ptr: np.ndarray, ordinal: np.ndarray, item: int, step: int
) -> tuple[int, int, int]:
    """The item's events in each window, from a log's `item_ptr` and `taker_ordinal`."""
    start = item_ptr[item]
    end = end_at(ordinal, start, item_ptr[item + 1], step)
    middle = end_at(ordinal, start, end, step - int(WINDOWS[1] * (step + 1)))
    last = end_at(ordinal, middle, end, step - int(WINDOWS[0] * (step + 1)))
    return end - last, end - middle, end - start


@bare_kernel
def count_grid(
    log: Log, item: np.ndarray, step: np.ndarray, out: np.ndarray, part: int, parts: int
) -> None:
    """Fills a share of `out`, `[steps, 3, items]`. The steps must be rising."""
    item_ptr, ordinal = log.item_ptr, log.taker_ordinal
    for k in range(len(item) * part // parts, len(item) * (part + 1) // parts):
        start, stop = item_ptr[item[k]], item_ptr[item[k] + 1]
        end = middle = last = start
        for s in range(len(step)):
            short, long = (
                int(WINDOWS[0] * (step[s] + 1)),
                int(WINDOWS[1] * (step[s] + 1)),
            )
            end = _advance(ordinal, end, stop, step[s])
            middle = _advance(ordinal, middle, end, step[s] - long)
            last = _advance(ordinal, last, end, step[s] - short)
            out[s, 0, k], out[s, 1, k], out[s, 2, k] = (
                end - last,
                end - middle,
                end - start,
            )


@bare_kernel
def count_pairs(log: Log, item: np.ndarray, step: np.ndarray, out: np.ndarray) -> None:
    """Fills `out`, `[pairs, 3]`, for each item at its own step."""
    for k in range(len(item)):
        counts = count_recent(log.item_ptr, log.taker_ordinal, item[k], step[k])
        out[k, 0], out[k, 1], out[k, 2] = counts


@inner_kernel
def _advance(ordinal: np.ndarray, start: int, stop: int, cutoff: int) -> int:
    """`end_at`, for when it is likely to be near `start`."""
    near = min(start + 8, stop)
    if near < stop and ordinal[near] <= cutoff:
        return end_at(ordinal, near, stop, cutoff)
    return (
        start
        if start == stop or ordinal[start] > cutoff
        else end_at(ordinal, start, near, cutoff)
    )
