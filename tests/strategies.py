"""Random sequel graphs: small ones for hypothesis, and a large seeded one."""

import numpy as np
from hypothesis import strategies as st

from torch_geometric_hsal import build_graph

MAX_TIME = 9


@st.composite
def tables(draw, max_users=5, max_items=8, min_events=1, max_events=24):
    """The `events` and `series` arguments of `build_graph`, as dicts of lists.

    The ranges are so narrow that most draws have repeats, tied times, editions at one
    position and items that nobody took. Rows are in no order of time. An item's raw
    id is its index.
    """

    def column(values, size):
        return draw(st.lists(values, min_size=size, max_size=size))

    num_items = draw(st.sampled_from(range(max_items, 0, -1)))
    num_events = draw(st.sampled_from(range(max_events, min_events - 1, -1)))
    events = {
        'user': column(st.integers(0, max_users - 1), num_events),
        'item': column(st.integers(0, num_items - 1), num_events),
        'time': column(st.integers(0, MAX_TIME), num_events),
    }
    series = {
        'item': list(range(num_items)),
        'series': column(st.sampled_from(['a', 'b', None]), num_items),
        'position': column(st.sampled_from([1, 2, 2.5, 7]), num_items),
    }
    if draw(st.booleans()):
        series['release'] = column(st.none() | st.integers(0, MAX_TIME + 1), num_items)
    if draw(st.booleans()):
        series['group'] = column(st.sampled_from(['x', 'y', None]), num_items)
    return events, series


@st.composite
def sequel_graphs(draw, max_sequels=(-1, 1, 2), **sizes):
    """The graph of `tables(**sizes)`, built with one of the given `max_sequels`."""
    cap = draw(st.sampled_from(max_sequels))
    return build_graph(*draw(tables(**sizes)), max_sequels=cap)[0]


def large_graph(num_users, num_items, num_events, seed=0):
    """Uniform events, with four fifths of the items in series of twelve."""
    rng = np.random.default_rng(seed)
    events = {
        'user': rng.integers(num_users, size=num_events),
        'item': rng.integers(num_items, size=num_events),
        'time': rng.integers(num_events, size=num_events),
    }
    item = np.arange(num_items)
    series = np.where(item < 0.8 * num_items, item // 12, np.nan)
    return build_graph(events, {'item': item, 'series': series, 'position': item})[0]
