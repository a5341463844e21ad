"""Lists for well-known titles, which show the model without anyone's history."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from torch import Tensor
from torch_geometric.data import HeteroData

from ..._privacy import MIN_SUPPORT
from ...candidates.people import count_users
from ...data import EventStore
from ...data.from_graph import store_of
from ...evaluation.ranking import best_items
from ...events.histories import Histories

NUM_TITLES = 4


def title_lists(
    score: Callable[[HeteroData, Histories], Tensor], data: HeteroData, k: int
) -> dict[int, list[int]]:
    """For each of a few titles, the list of a newcomer who has taken only that."""
    store, lists = store_of(data), {}
    now, everything = store.columns['time'][-1], np.ones((1, store.num_items), bool)
    for item in _best_known(store):
        newcomer = Histories.bare(store, np.array([item]), len(store), float(now))
        listed = best_items([score(data, newcomer).numpy()], everything, k)[0]
        if (listed >= 0).any():
            lists[item] = listed[listed >= 0].tolist()
    return lists


def _best_known(store: EventStore) -> list[int]:
    """The items that the most people took, and only one of a series."""
    item = np.arange(store.num_items)
    nobody = np.full_like(item, -1)
    people = pd.Series(count_users(store, item, nobody, len(store), store.num_users))
    known = people[people >= MIN_SUPPORT].sort_values(ascending=False, kind='stable')
    series = pd.Series(store.catalogue.series[known.index], known.index)
    return series.index[(series < 0) | ~series.duplicated()][:NUM_TITLES].tolist()
