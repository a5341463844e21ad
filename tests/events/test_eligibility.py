import warnings

import numpy as np
import pytest

from torch_geometric_hsal.events import eligibility
from torch_geometric_hsal.events.feedback import PREDICTED


@pytest.mark.parametrize('piece', [3, 100])
def test_over_a_tenth_of_the_predicted_events_are_counted(piece, monkeypatch):
    monkeypatch.setattr(eligibility, '_CHUNK', piece)
    columns = {
        'user': np.arange(10) % 2,
        'item': np.array([0, 0, 1, 2, 3, 4, 5, 6, 0, 2]),
    }
    with pytest.warns(UserWarning, match=r'2 of the 10 events \(20%\) repeat'):
        eligibility.warn_of_excluded_repeats(columns)
    with warnings.catch_warnings(action='error'):
        eligibility.warn_of_excluded_repeats(columns | {PREDICTED: np.arange(10) < 8})
        columns['item'][-1] = 9
        eligibility.warn_of_excluded_repeats(columns)
