import numpy as np

from .._jit import bare_kernel


@bare_kernel
def keep_top(items: np.ndarray, weight: np.ndarray, size: int, k: int) -> int:
    """Moves the `k` heaviest of the first `size` items to the front, with weights.

    Those of weight 0 are dropped, the order is kept, and of equal ones the first win.
    Returns how many there are.
    """
    # Positive floats sort as their bits do. Bisecting on those only has to count,
    # which vector instructions do far faster than a selection can branch.
    bits = weight[:size].view(np.int32)
    low, high, above = 0, 0x7F800000, 0
    while high - low > 1 and above < k:
        bar = np.int32((low + high) >> 1)
        count = np.int32(0)
        for at in range(len(bits)):
            count = np.int32(count + (bits[at] >= bar))
        if count > k:
            low = int(bar)
        else:
            high, above = int(bar), int(count)
    kept, ties = 0, (k - above) * (low > 0)
    least = low if ties else high
    for at in range(size):
        if bits[at] >= least:
            ties -= bits[at] < high
            least = low if ties > 0 else high
            items[np.uint64(kept)], bits[np.uint64(kept)] = items[at], bits[at]
            kept += 1
    return kept
