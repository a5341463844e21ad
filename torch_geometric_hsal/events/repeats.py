"""Says when the rule against repeats leaves out much of a log."""

import warnings
from collections.abc import Mapping

import numpy as np

from .feedback import PREDICTED

#: About so many events are sorted at a time, which bounds the memory.
_PIECE = 2**22


def warn_of_excluded_repeats(
    columns: Mapping[str, np.ndarray], stacklevel: int = 1
) -> None:
    """Warns if over a tenth of the events are of an item that their user took before.

    `columns` are those of a store. Only events of the predicted kinds count.
    `stacklevel` is as the caller would give it to `warnings.warn`.
    """
    user, item = columns['user'], columns['item']
    is_predicted = columns.get(PREDICTED, np.True_)
    num_events, num_repeats, num_pieces = 0, 0, len(user) // _PIECE + 1
    for piece in range(num_pieces):
        rows = is_predicted & (user % num_pieces == piece)
        pairs = np.sort(user[rows].astype(np.int64) << 32 | item[rows])
        num_events += len(pairs)
        num_repeats += int(np.count_nonzero(pairs[1:] == pairs[:-1]))
    if 10 * num_repeats > num_events:
        warnings.warn(
            f'{num_repeats:,} of the {num_events:,} events '
            f'({num_repeats / num_events:.0%}) repeat an item that their user took '
            f'before. They are not predicted, and nobody is offered an item again: '
            f'if people should be, set exclude_seen=False',
            stacklevel=stacklevel + 1,
        )
