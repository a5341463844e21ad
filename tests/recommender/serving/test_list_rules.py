"""The top-k and the walk down a ranking, each against a plain loop."""

import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from shop import tables, trained

from torch_geometric_hsal import Targets, build_graph
from torch_geometric_hsal._options import RecommendOptions
from torch_geometric_hsal.data.from_graph import store_of
from torch_geometric_hsal.evaluation.ranking import best_items
from torch_geometric_hsal.events.histories import Histories
from torch_geometric_hsal.recommender.serving.answer import top_items
from torch_geometric_hsal.recommender.serving.list_rules import (
    ItemRows,
    apply_rules,
)
from torch_geometric_hsal.recommender.serving.places import find_places, habits_of
from torch_geometric_hsal.recommender.serving.series_index import SeriesIndex
from torch_geometric_hsal.recommender.serving.works import WorkIndex

#: Each title, with its position in the series Ember and the books that it holds.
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
INDEX = SeriesIndex.of(STORE.catalogue, BOOKS, WorkIndex.of(STORE.catalogue, BOOKS))
HABITS = habits_of(INDEX, STORE, 1, 3)._replace(since=np.zeros(3))

FEW_ITEMS = st.lists(st.integers(0, 9), max_size=2)
CAPS = st.sampled_from([None, 1, 2])
OPTIONS = st.builds(
    RecommendOptions,
    k=st.integers(1, 10),
    skip_unbegun=st.booleans(),
    skip_editions=st.booleans(),
    max_per_series=CAPS,
    max_per_group=CAPS,
)


def walk(options, group, *requests):
    """The lists for some triples of a ranking, a history and items that were seen."""

    def rows(lists):
        row = np.arange(len(lists)).repeat([len(x) for x in lists])
        return ItemRows.of_pairs(row, np.concatenate(lists).astype(int), len(lists))

    ranked, taken, seen = map(rows, zip(*requests))
    index = INDEX._replace(group=np.array(group))
    histories = Histories.at(STORE, np.zeros(len(requests), int), 1, 0)
    segment = STORE.segment(taken.item, np.arange(len(taken.item)))
    histories = replace(histories, segment=segment, start=taken.start, end=taken.end)
    places = find_places(index, HABITS, histories, repeats=False)
    is_kept = apply_rules(options, index, HABITS, ranked, taken, seen, places)
    return [
        x.tolist()
        for x in (ranked.item[a:b][is_kept[a:b]] for a, b in zip(*ranked[1:]))
    ]


def plain_walk(options, group, ranking, history, seen):
    read, listed = [x for i in history for x in HOLDS[i] if x in 'abc'], []
    ahead = [x for x in 'abc' if read and x > read[-1] and x not in read]
    for item in ranking:
        first = HOLDS[item][0]
        is_early = first in 'bc' and not read
        if ahead and first in 'abc' and first > ahead[0]:
            is_early = not any(ahead[0] in HOLDS[i] for i in listed)
        rivals = listed + seen + (history if item not in history else [])
        of_series = [i for i in listed if POSITIONS[i] and POSITIONS[item]]
        of_group = [i for i in listed if group[i] == group[item] >= 0]
        if not (
            item in seen
            or (options.skip_unbegun and is_early)
            or (
                options.skip_editions
                and any(set(HOLDS[item]) & set(HOLDS[i]) for i in rivals)
            )
            or len(of_series) == options.max_per_series
            or len(of_group) == options.max_per_group
        ):
            listed.append(item)
    return listed[: options.k]


@settings(max_examples=150)
@given(
    OPTIONS,
    st.lists(st.integers(-1, 1), min_size=10, max_size=10),
    st.lists(
        st.tuples(st.permutations(range(10)), FEW_ITEMS, FEW_ITEMS),
        min_size=2,
        max_size=3,
    ),
)
def test_the_rules_are_those_of_a_plain_loop(options, group, requests):
    expected = [plain_walk(options, group, *request) for request in requests]
    assert walk(options, group, *requests) == expected


def test_an_item_that_is_withheld_uses_up_neither_its_series_nor_its_work():
    options = RecommendOptions(max_per_series=1, max_per_group=1, skip_unbegun=False)
    group = [0, -1, 1, 1, 2, -1, -1, 0, 3, 0]
    # Heron fills group 0, which withholds Ash (#1) and Orchard.
    assert walk(options, group, ([9, 0, 4, 2, 7, 8], [], [])) == [[9, 4, 8]]


@given(st.integers(1, 150), st.integers(1, 160), st.integers(1, 150), st.integers(0))
def test_the_best_items_are_those_of_a_stable_sort(size, k, width, seed):
    random = np.random.default_rng(seed)
    values = [-np.inf, np.nan, 0.0, -0.0, *random.normal(size=seed % 40)]
    score = random.choice(np.array(values, np.float32), (3, size))
    allowed = random.random((3, size)) < 0.8
    tiles = [score[:, at : at + width].copy() for at in range(0, size, width)]
    for row, (item, found) in enumerate(zip(*best_items(tiles, allowed, k))):
        eligible = np.flatnonzero(allowed[row] & (score[row] > -np.inf))
        expected = sorted(eligible, key=lambda i: -score[row, i])[:k]
        assert item.tolist() == expected + [-1] * (min(k, size) - len(expected))
        assert found[: len(expected)].tolist() == score[row, expected].tolist()

    score[np.isnan(score)] = -np.inf  # A model's scores hold none.
    by_heap = best_items([score], allowed, size)
    assert all(map(np.array_equal, top_items(score, allowed, size), by_heap))


@pytest.fixture(scope='module')
def model():
    events = tables()[0]
    new = pd.DataFrame(
        {'user': 'ann', 'item': ['0', '7'], 'time': events['time'].max()}
    )
    books = BOOKS.assign(item=BOOKS['item'].astype(str))
    return copy.deepcopy(trained()).append(new, books)


def listed(model, **options):
    among = [*map(str, range(10))]
    frame = model.recommend(['ann'], among=among, max_per_series=None, **options)
    return sorted(HOLDS[int(item)] for item in frame['item'])


def test_a_list_has_no_work_that_was_taken_and_none_twice(model):
    assert listed(model) in (['b', 'c', 'h'], ['bc', 'h'])
    assert len(listed(model, skip_editions=False)) == 8


def test_the_work_column_overrules_the_titles(model):
    works = {'item': ['7', '8', '9'], 'work': [1, 2, 1]}
    model = copy.deepcopy(model).append(tables()[0][:0], works)
    assert listed(model) in (['b', 'c', 'o'], ['bc', 'o'])


def test_served_scores_know_the_works(model):
    user = model.ids.user.to_index(['ann'])
    targets = Targets(user, torch.tensor([len(model.events) - 1]))
    edition = model.ids.item.to_index(['8'])
    assert model.served_score(model.data, targets)[0, edition] == -np.inf
    untitled = model.items.drop(columns='title')
    assert model.served_score(model.data, targets, items=untitled)[0, edition] > -np.inf
