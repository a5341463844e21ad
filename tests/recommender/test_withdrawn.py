import copy
import json
from zipfile import ZipFile

import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from shop import tables, trained, untrained

from torch_geometric_hsal import Recommender, build_graph, leave_one_out
from torch_geometric_hsal.evaluation import rank_targets

EVENTS, ITEMS = tables()
END = int(EVENTS['time'].max())
BEST = EVENTS['item'].value_counts().index[0]


def withdraw(model, **cells):
    return model.append(EVENTS[:0], {'item': [*cells], 'withdrawn': [*cells.values()]})


def is_offered(model, item, **more):
    rules = {'among': [item], 'skip_unbegun': False, 'min_support': 1}
    return not model.recommend(history=[], **rules, **more).empty


@pytest.mark.parametrize(
    'ask',
    [
        lambda model, **more: model.recommend(**more),
        lambda model, **more: model.recommend(min_support=1, novelty=0.5, **more),
        lambda model, **more: model.recommend(history=[], **more),
        lambda model, **more: model.recommend(history=['i1'], k=99, **more),
        lambda model, **more: model.recommend(['u1'], recent=['i1'], k=99, **more),
        lambda model, **more: model.similar(**more),
        lambda model, **more: model.up_next(**more),
    ],
)
def test_it_leaves_every_list_as_if_it_were_excluded_and_can_return(ask):
    before = ask(trained())
    item = before['item'].mode()[0]
    model = withdraw(copy.deepcopy(trained()), **{item: True})
    assert_frame_equal(ask(model), ask(trained(), exclude=[item]))
    assert_frame_equal(ask(withdraw(model, **{item: None})), before)


def test_a_time_counts_from_that_moment_and_is_stored(tmp_path):
    date = pd.Timestamp(END + 10, unit='s')
    cells = {BEST: date, 'i1': END, 'i2': 'Yes', 'i3': False}
    withdraw(copy.deepcopy(trained()), **cells).save(tmp_path / 'model')
    model = Recommender.load(tmp_path / 'model')
    stored = model.items.set_index('item')['withdrawn']
    assert stored[[*cells]].tolist() == [END + 10, END, True, False]
    assert [is_offered(model, x) for x in cells] == [True, False, False, True]
    assert is_offered(model, BEST, at=END + 9) and is_offered(model, 'i1', at=END - 1)
    assert not is_offered(model, BEST, at=date)
    assert not is_offered(model, 'i2', at=END - 1)
    assert model.similar(['i2'])['reason_item'].eq('i2').any()


def test_training_ignores_it():
    items = ITEMS.assign(withdrawn=ITEMS.index % 2 == 0)
    one, other = (untrained().fit(EVENTS, x, max_steps=2) for x in (ITEMS, items))
    assert one.network.table.equal(other.network.table)


@pytest.mark.parametrize(
    ('cell', 'rank'), [(True, torch.inf), (40, torch.inf), (41, 2), (None, 2)]
)
def test_a_target_is_judged_at_its_own_time(cell, rank):
    events = {'user': [0] * 4, 'item': [0, 1, 2, 3], 'time': [10, 20, 30, 40]}
    items = {'item': [3, 4, 5], 'withdrawn': [cell, False, True]}
    test = leave_one_out(build_graph(events, items)[0]).test
    assert rank_targets(lambda *_: torch.arange(6.0)[None], test).tolist() == [rank]
    test.data['item'].withdrawn = torch.arange(6) > 3
    assert rank_targets(lambda *_: torch.arange(6.0)[None], test).tolist() == [1]


def test_dates_take_the_unit_of_the_log_and_need_one_with_times():
    events = {'user': [0], 'item': [0], 'time': [1_700_000_000_000]}
    items = {'item': [0, 1, 2], 'withdrawn': ['2024-01-01', 1_600_000_000_000, 0]}
    since = build_graph(events, items)[0]['item'].withdrawn
    assert since.tolist() == [1_704_067_200_000, 1_600_000_000_000, torch.inf]
    with pytest.warns(UserWarning, match="A time in 'withdrawn' counts as true"):
        data, _ = build_graph({'user': [0], 'item': [0]}, items)
    assert data['item'].withdrawn.tolist() == [-torch.inf, -torch.inf, torch.inf]
    with pytest.raises(ValueError, match=r"'withdrawn' .* 'perhaps' in row 1"):
        build_graph(events, {'item': [0, 1], 'withdrawn': [True, 'perhaps']})


def test_a_stored_property_of_that_name_withdraws_nothing(tmp_path):
    trained().save(tmp_path / 'new')
    with ZipFile(tmp_path / 'new') as new, ZipFile(tmp_path / 'old', 'w') as old:
        cells = {'withdrawn': (trained().items['item'] == BEST).tolist()}
        for name in new.namelist():
            is_properties = name == 'properties.json'
            old.writestr(name, json.dumps(cells) if is_properties else new.read(name))
    model = Recommender.load(tmp_path / 'old')
    assert is_offered(model, BEST)
    assert not is_offered(model, BEST, where={'withdrawn': False})
