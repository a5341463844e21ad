import pytest
import torch
from checks import WIDTH, leaf

from torch_geometric_hsal import build_graph


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture
def data():
    """Items 0, 1 and 4 are a series, and nobody took 4. No event is a repeat.

    The rows are in no order of user, item or time.
    """
    events = {
        'user': [1, 0, 2, 0, 1, 2, 0, 1],
        'item': [2, 3, 3, 0, 1, 0, 2, 0],
        'time': [50, 70, 10, 20, 80, 60, 40, 30],
    }
    series = {'item': [0, 1, 4], 'series': ['a'] * 3, 'position': [1, 2, 3]}
    return build_graph(events, series)[0]


@pytest.fixture
def x_dict(data):
    return {t: leaf(data[t].num_nodes, WIDTH) for t in data.node_types}
