import pytest
import torch

from torch_geometric_hsal import build_graph


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture(scope='module')
def data():
    """Items 0, 1 and 4 are a series, and nobody took 4. User 2 reads no series."""
    events = {'user': [0, 1, 0, 1, 2, 0], 'item': [0, 2, 2, 1, 3, 0]}
    series = {'item': [0, 1, 4], 'series': ['a'] * 3, 'position': [1, 2, 3]}
    return build_graph(events, series)[0]
