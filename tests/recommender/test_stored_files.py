"""Files that were written in each version of the format. Never write them anew.

A version's folder has a model of each preset, the made-up log that both were trained
on, and the lists that each gave when it was saved.
"""

from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from torch_geometric_hsal import Recommender

STORED = Path(__file__).parent / 'stored'

pytestmark = [
    pytest.mark.parametrize('folder', [STORED / 'format_1'], ids=lambda x: x.name),
    pytest.mark.parametrize('preset', ['timeline', 'paper']),
]


def test_it_opens_whole(folder, preset):
    model = Recommender.load(folder / f'{preset}.hsal')
    assert (model.preset, model.metadata) == (preset, {'branch': 'Zürich'})
    assert (model.settings.hidden_channels, model.training.epochs) == (8, 10)
    for name, table in [('events', model.events), ('items', model.items)]:
        expected = pd.read_csv(folder / f'{name}.csv')
        assert_frame_equal(table, expected, check_dtype=False)


def test_it_recommends_what_it_did(folder, preset):
    lists = Recommender.load(folder / f'{preset}.hsal').recommend(k=3)
    expected = pd.read_csv(folder / f'{preset}.csv')
    assert_frame_equal(lists[expected.columns], expected, check_dtype=False, atol=1e-4)
