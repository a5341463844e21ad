"""Finding which way a log's rows run, which decides the order of equal times."""

import numpy as np
import pandas as pd

from torch_geometric_hsal.io.messages import Option, warn
from torch_geometric_hsal.io.table import Table

ORDERS = ('oldest-first', 'newest-first')


def find_order(seconds: np.ndarray, users: np.ndarray) -> str:
    """Tells which way the rows run, in the whole file or user by user."""
    rows = np.flatnonzero(~np.isnan(seconds))
    by_user = rows[np.argsort(users[rows], kind='stable')]
    own_steps = np.diff(seconds[by_user])[np.diff(users[by_user]) == 0]
    all_steps = np.diff(seconds[rows])
    grouped = (np.diff(users[rows]) == 0).sum() == len(own_steps)
    for steps in (own_steps, all_steps) if grouped else (all_steps, own_steps):
        # A few steps go the other way where exports were joined.
        up, down = (steps > 0).sum(), (steps < 0).sum()
        if max(up, down) > 3 * min(up, down):
            return 'newest-first' if down > up else 'oldest-first'
    return 'unsorted' if up else 'row order'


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
