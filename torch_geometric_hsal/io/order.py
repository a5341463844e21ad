"""Finding which way a log's rows run, which decides the order of equal times."""

import numpy as np
import pandas as pd

from .messages import Option, warn
from .table import Table

ORDERS = ('oldest-first', 'newest-first')


def find_order(seconds: np.ndarray, users: np.ndarray) -> str:
    """Tells which way the rows run, in the whole file or user by user."""
    if (is_unknown := np.isnan(seconds)).any():
        seconds, users = seconds[~is_unknown], users[~is_unknown]
    all_steps = _signs(seconds)
    if all_steps.any() and all_steps.min() >= 0:  # Most logs need no sorting by user.
        return 'oldest-first'
    by_user = np.argsort(users, kind='stable')
    own_steps = _signs(seconds[by_user])[_signs(users[by_user]) == 0]
    grouped = (_signs(users) == 0).sum() == len(own_steps)
    for steps in (own_steps, all_steps) if grouped else (all_steps, own_steps):
        # A few steps go the other way where exports were joined.
        up, down = (steps > 0).sum(), (steps < 0).sum()
        if max(up, down) > 3 * min(up, down):
            return 'newest-first' if down > up else 'oldest-first'
    return 'unsorted' if up else 'row order'


def _signs(values: np.ndarray) -> np.ndarray:
    """The sign of each step to the next value, in a byte."""
    return (values[1:] > values[:-1]).astype(np.int8) - (values[1:] < values[:-1])


def warn_of_tied_days(table: Table, events: pd.DataFrame) -> None:
    tied = events.drop_duplicates().duplicated(['user', 'time']).sum()
    if tied:
        warn(
            table.name,
            f'{tied:,} event(s) share their user and day with another, '
            f'and the dates do not show which way the rows run; they are taken as '
            f'oldest first, unless ',
            Option('order'),
            ' says newest-first',
        )
