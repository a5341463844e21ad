from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
from torch_geometric.data import HeteroData, InMemoryDataset

from ...data import build_graph
from .catalogue import make_items, make_works
from .readers import make_events

EVENTS_PER_USER = 30


class SyntheticSeries(InMemoryDataset):
    """A seeded, made-up log of readers and books, generated in memory.

    Readers have two favourite genres, prefer popular works and return to
    authors. They take a series in order from its first volume, and may put it
    aside for other books or drop it.

    Args:
        num_users: The number of users.
        num_items: The number of items.
        num_events: The number of events. By default 30 a user, or a third of the
            catalogue a user if that is less.
        regime: Whether half of the items are in series (``'mixed'``), all of them
            (``'series'``) or none (``'standalone'``).
        seed: One seed gives one data set.
        stay_prob: The chance that a reader goes straight on to the next volume,
            where there is one.
        drop_prob: The chance that a reader who does not go on gives the series up.
        repeat_prob: The chance that an event repeats one of its user's earlier ones.
        num_genres: The number of genres.
        transform: Changes the graph at every access.

    Attributes:
        events: The columns ``user``, ``item`` and ``time``, in order of time.
        items: The columns ``item``, ``title``, ``group`` (the author), ``series``,
            ``position`` and ``genre``.
        ids: The maps between the tables' ids and the graph's indices.

    Example:
        >>> dataset = SyntheticSeries(num_users=100, num_items=200, regime='series')
        >>> data = dataset[0]
        >>> data['user', 'interacts', 'item'].num_edges
        3000
    """

    def __init__(
        self,
        num_users: int = 500,
        num_items: int = 600,
        num_events: int | None = None,
        *,
        regime: Literal['mixed', 'series', 'standalone'] = 'mixed',
        seed: int = 0,
        stay_prob: float = 0.6,
        drop_prob: float = 0.4,
        repeat_prob: float = 0.0,
        num_genres: int = 12,
        transform: Callable[[HeteroData], HeteroData] | None = None,
    ) -> None:
        _check_count('num_users', num_users, 1)
        _check_count('num_items', num_items, 4)
        _check_count('num_genres', num_genres, 1)
        _check_count('seed', seed, 0)
        _check_chance('stay_prob', stay_prob)
        _check_chance('drop_prob', drop_prob)
        _check_chance('repeat_prob', repeat_prob)
        if num_events is None:
            num_events = num_users * min(EVENTS_PER_USER, num_items // 3)
        _check_count('num_events', num_events, num_users)
        if num_events > num_users * num_items:
            raise ValueError(
                f'num_events must be at most num_users * num_items '
                f'({num_users * num_items}), not {num_events}'
            )
        num_in_series = {'mixed': num_items // 2, 'series': num_items, 'standalone': 0}
        if regime not in num_in_series:
            raise ValueError(
                f'regime must be one of {list(num_in_series)}, not {regime!r}'
            )

        super().__init__(transform=transform)
        rng = np.random.default_rng(seed)
        works = make_works(num_items, num_in_series[regime], num_genres, rng)
        self.items = make_items(works, rng)
        self.events = make_events(
            works, num_users, num_events, stay_prob, drop_prob, repeat_prob, rng
        )
        self.data, self.ids = build_graph(self.events, self.items)


def _check_count(name: str, value: Any, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f'{name} must be an integer from {least} up, not {value!r}')


def _check_chance(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise ValueError(f'{name} must be between 0 and 1, not {value!r}')
