import copy

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from shop import tables, trained

from torch_geometric_hsal import Targets, build_graph
from torch_geometric_hsal.data.from_graph import store_of
from torch_geometric_hsal.events.histories import Histories
from torch_geometric_hsal.recommender.serving.lists import ListRules
from torch_geometric_hsal.recommender.serving.works import Works

#: Each title, with its position and the books that it holds.
SHELF = [
    ('Ash (Ember, #1)', 1, 'a'),
    ('Ash', None, 'a'),
    ('Iron (Ember, #2)', 2, 'b'),
    ('Eisen (Ember, #2)', 2, 'b'),
    ('Last (Ember, #3)', 3, 'c'),
    ('Ember Box (Ember, #1-2)', None, 'ab'),
    ('Ember Box (Ember, #2-3)', None, 'bc'),
    ('Orchard', None, 'o'),
    ('Orchard: A Novel', None, 'o'),
    ('Heron', None, 'h'),
]
TITLES, POSITIONS, HOLDS = zip(*SHELF)
BOOKS = pd.DataFrame({'item': range(10), 'title': TITLES, 'position': POSITIONS})
BOOKS = BOOKS.assign(group='Tom Reed', series=[x and 'Ember' for x in POSITIONS])
STORE = store_of(build_graph({'user': [0], 'item': [0]}, BOOKS)[0])
ITEMS = st.lists(st.integers(0, 9), max_size=2)


@given(st.lists(st.integers(0, 4), min_size=10, max_size=10), ITEMS, ITEMS)
def test_the_rules_are_those_of_a_walk_down_the_ranking(scores, history, seen):
    begun = any(set(HOLDS[i]) & set('abc') for i in history)
    expected = []
    for item in sorted(range(10), key=lambda i: -scores[i]):
        rivals = expected + (history * (item not in history)) + seen
        is_new = not any(set(HOLDS[item]) & set(HOLDS[i]) for i in rivals)
        if is_new and (begun or (POSITIONS[item] or 1) == 1):
            expected.append(item)

    rules = ListRules(max_per_series=None, works=Works.of(STORE.catalogue, BOOKS))
    score = rules.apply(
        torch.tensor([scores], dtype=torch.float),
        Histories.bare(STORE, np.array(history, int), 1, 0.0),
        np.array([[0] * len(seen), seen], int),
    )
    assert score[0].isfinite().nonzero().flatten().tolist() == sorted(expected)


@pytest.fixture(scope='module')
def model():
    events = tables()[0]
    new = pd.DataFrame(
        {'user': 'ann', 'item': ['0', '7'], 'time': events['time'].max()}
    )
    books = BOOKS.assign(item=BOOKS['item'].astype(str))
    return copy.deepcopy(trained()).append(new, books)


def offered(model, **options):
    among = [*map(str, range(10))]
    frame = model.recommend(['ann'], among=among, max_per_series=None, **options)
    return sorted(HOLDS[int(item)] for item in frame['item'])


def test_a_list_has_no_work_that_was_taken_and_none_twice(model):
    assert offered(model) in (['b', 'c', 'h'], ['bc', 'h'])
    assert len(offered(model, skip_editions=False)) == 8


def test_the_work_column_overrules_the_titles(model):
    works = {'item': ['7', '8', '9'], 'work': [1, 2, 1]}
    model = copy.deepcopy(model).append(tables()[0][:0], works)
    assert offered(model) in (['b', 'c', 'o'], ['bc', 'o'])


def test_served_scores_know_the_works(model):
    user = model.ids.user.to_index(['ann'])
    targets = Targets(user, torch.tensor([len(model.events) - 1]))
    edition = model.ids.item.to_index(['8'])
    assert model.served_score(model.data, targets)[0, edition] == -np.inf
    untitled = model.items.drop(columns='title')
    assert model.served_score(model.data, targets, items=untitled)[0, edition] > -np.inf
