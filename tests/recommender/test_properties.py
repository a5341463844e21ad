import copy
import datetime

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from shop import tables, trained

from torch_geometric_hsal import Recommender
from torch_geometric_hsal.events.event_log import EventLog

EVENTS, ITEMS = tables()
DAY = datetime.date(2024, 3, 14)
GIVEN = {
    'item': ['i1', 'i2', 'new'],
    'age': [12, None, 2**62 + 1],
    'price': np.array([1.5, 2, np.nan], np.float32),
    'id': ['007', '', 'x'],
    'in_stock': [True, False, None],
    'bought': [DAY, None, DAY],
    'checked': pd.Series(pd.to_datetime(['2024-03-14 12:00+01:00'] * 3)),
    'language': pd.Categorical(['de', 'en', None]),
    'formats': [['audio', 'print'], [], None],
    'mixed': [1, 'one', 2**70],
    'cover': [object()] * 3,
    'embedding': np.ones((3, 4)),
    7: [1, 2, 3],
}
KEPT = {
    'age': ('Int64', [12, 2**62 + 1]),
    'price': ('float64', [1.5, 2.0]),
    'id': ('object', ['007', 'x']),
    'in_stock': ('boolean', [True, False]),
    'bought': ('datetime64[us]', [pd.Timestamp(DAY)] * 2),
    'checked': ('datetime64[us]', [pd.Timestamp('2024-03-14 11:00')] * 3),
    'language': ('object', ['de', 'en']),
    'formats': ('object', ['audio; print']),
    'mixed': ('object', ['1', 'one', str(2**70)]),
}


def kept(items):
    others = items.columns.difference(trained().items.columns)
    return {x: (str(items[x].dtype), items[x].dropna().tolist()) for x in others}


def test_other_columns_keep_their_types_in_a_model_and_its_file(tmp_path):
    model = copy.deepcopy(trained()).append(EVENTS[:0], GIVEN)
    assert kept(model.items) == KEPT
    model.save(tmp_path / 'm.hsal')
    loaded = Recommender.load(tmp_path / 'm.hsal')
    assert_frame_equal(loaded.items[[*KEPT]], model.items[[*KEPT]])
    assert kept(EventLog.of(EVENTS, loaded.items, content=True).items) == KEPT


def test_appended_rows_join_a_column_or_turn_it_to_text():
    model = copy.deepcopy(trained()).append(EVENTS[:0], GIVEN)
    model.append(EVENTS[:0], {'item': ['i1'], 'in_stock': [None], 'price': [3]})
    changed = {'in_stock': ('boolean', [False]), 'price': ('float64', [3.0, 2.0])}
    assert kept(model.items) == KEPT | changed
    with pytest.warns(UserWarning, match="'price' counts as text"):
        model.append(EVENTS[:0], {'item': ['new'], 'price': ['free']})
    assert kept(model.items)['price'] == ('object', ['3', '2', 'free'])


def test_a_log_that_serves_as_the_catalogue_gives_nothing_about_people():
    log = EVENTS.assign(title=EVENTS['item'], work='w', postcode='AB1')
    items = EventLog.of(log, log, content=True).items
    assert list(items) == ['series', 'position', 'title', 'work']


def test_titles_that_are_whole_numbers_stay_so_in_a_file(tmp_path):
    items = ITEMS.assign(title=pd.array([None, *range(1, len(ITEMS))], 'Int64'))
    model = copy.deepcopy(trained()).append(EVENTS[:0], items)
    model.save(tmp_path / 'm.hsal')
    loaded = Recommender.load(tmp_path / 'm.hsal')
    assert_frame_equal(loaded.recommend(), model.recommend())
