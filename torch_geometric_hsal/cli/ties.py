"""Events of one user at one time, whose order a log may have made up."""

import pandas as pd

from .output import say

#: It warns if so many steps are tied, and of those so many run one way through the ids.
MIN_TIES, MIN_TIED_SHARE, MIN_ORDERED_SHARE = 30, 0.02, 0.8


def shuffle_ties(events: pd.DataFrame, seed: int) -> pd.DataFrame:
    """The events, with those of equal time in a random order."""
    if 'time' not in events:
        raise ValueError('--ties shuffle needs a log with times')
    shuffled = events.sample(frac=1, random_state=seed % 2**32)
    return shuffled.sort_values('time', kind='stable', ignore_index=True)


def warn_of_ordered_ties(events: pd.DataFrame) -> None:
    """A model learns such an order, and a test then rewards it."""
    if 'time' not in events:
        return
    log = events.sort_values(['user', 'time'], kind='stable', ignore_index=True)
    before = log.shift()
    is_step = log['user'] == before['user']
    is_tied = (
        is_step & (log['time'] == before['time']) & (log['item'] != before['item'])
    )
    if is_tied.sum() < max(MIN_TIES, MIN_TIED_SHARE * is_step.sum()):
        return
    text = log['item'].astype(str)
    rising = [
        (ids > ids.shift())[is_tied].mean()
        for ids in (text, pd.to_numeric(text, errors='coerce'))
        if ids.notna().all()
    ]
    if (share := max(max(x, 1 - x) for x in rising)) >= MIN_ORDERED_SHARE:
        say(
            f'warning: {is_tied.sum() / is_step.sum():.0%} of the steps take no time, '
            f'and {share:.0%} of those follow the order of the item ids, which '
            f'flatters every model; evaluate with --ties shuffle'
        )
