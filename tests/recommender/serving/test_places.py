"""A reader's place in a series, as `up_next` and `recommend` show it."""

import copy

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from shop import tables, untrained

from torch_geometric_hsal import Recommender, Targets
from torch_geometric_hsal.recommender.serving.series_index import _find_specials

END = int(tables()[0]['time'].max())
TIDE = {f't{x}': x for x in (0.5, 1, 2, 2.3, 2.5, 2.7, 3, 4, 5, 5.5)}
SHOW = {
    'sp1': 0.001,
    'sp2': 0.002,
    'e11': 1.001,
    'e12': 1.01,
    'e21': 2.001,
    'e41': 4.001,
}
ROWS = [
    *((x, f'Wave {x} (Tide, #{at})', 'Tide', at, 'Ada Lund') for x, at in TIDE.items()),
    ('t4b', 'Welle (Tide, #4)', 'Tide', 4, 'Ada Lund'),
    ('box', 'Three Waves (Tide, #1-3)', None, None, 'Ada Lund'),
    *((x, f'Pier {x}', 'Pier', at, f'Director {x}') for x, at in SHOW.items()),
    *((f'w{k}', f'World {k}', 'World', k, 'Bo Ek') for k in (1, 2, 3, 4)),
    *(
        (x, f'Crew {x}', 'Crew', k, 'Bo Ek')
        for k, x in enumerate(['w1', 'w3', 'c3'], 1)
    ),
    *((f'p{k}', f'Case {k}', 'Cases', k, 'Cy Orr') for k in (1, 2, 3, 4)),
    *(
        (f'm{k}', f'Pocket {x}', 'Pocket', k, f'Ann {x}')
        for k, x in enumerate('UVWXYZ', 1)
    ),
]
ITEMS = pd.DataFrame(ROWS, columns=['item', 'title', 'series', 'position', 'group'])


def events_of(user, history, start=END):
    """`t1:2` is the item `t1` with two stars."""
    item, _, stars = zip(*(x.partition(':') for x in history.split()))
    rating = [float(x or 4) for x in stars]
    time = start + np.arange(len(item))
    return pd.DataFrame({'user': user, 'item': item, 'rating': rating, 'time': time})


@pytest.fixture(scope='module')
def model():
    """Five people have read all of this in order, but for the Cases and the Pockets."""
    events, items = tables()
    rating = np.where(events.index % 20, 4, np.where(events.index % 40, 1, 5))
    model = untrained(max_epochs=1).fit(events.assign(rating=rating), items)
    read = ' '.join([*TIDE, *SHOW, 'w1 w2 w3 w4 c3 p1 p3 p2 p4'])
    others = [events_of(f'r{k}', read, END - 10**6) for k in range(5)]
    return model.append(pd.concat(others), ITEMS)


def ask(method, history, **options):
    recent = events_of('ann', history)
    return method(['ann'], recent=recent, on_unknown='ignore', **options)


def shelf(model, history, **options):
    table = ask(model.up_next, history, **options)
    return ' '.join(sorted(table['item'].str.replace('t4b', 't4')))


def listed(model, history, prefix, **options):
    options = {'k': 500, 'max_per_series': None, 'min_support': 1} | options
    item = ask(model.recommend, history, **options)['item']
    return item[item.str.startswith(prefix)].tolist()


@pytest.mark.parametrize(
    ('history', 'expected'),
    [
        ('t1', 't2'),
        ('t1 t2', 't3'),
        ('t1 t2 t2.5', 't3'),
        ('t1 t2 t0.5', 't3'),
        ('t1 t5.5', 't2'),
        ('t0.5', 't1'),
        ('t2.5', 't1'),
        ('box', 't4'),
        ('t1 t2 t4b', 't5'),
        ('t2 t3 t1', 't4'),
        ('t4 t1', 't2'),
        ('t5', 't5.5'),
        ('t5 t5.5', ''),
        ('e11 e12 sp1', 'e21'),
        ('t1 e11', 'e12 t2'),
        # A second run.
        ('t1 t2 t3 t1', 't4'),
        ('t1 t2 t3 t4 t1 t2', 't3'),
        ('t1 t2 t3 t4 t1 t2 t5', 't5.5'),
        ('t1 t2 t3 t4 t2 t3', 't5'),
        ('t1 t1 t2 t2', 't3'),
        ('t1 t2 t3 t4 box', 't5'),
        ('p1 p2 p3 p4 p1', 'p2'),
        # Ratings.
        ('t1:1', ''),
        ('t1:2', 't2'),
        ('t1:1 t2', 't3'),
        ('t1 t2 t2.5:1', 't3'),
        ('t3:1 t1 t2', ''),
        ('box:1', ''),
        # Several series, and a publisher's collection.
        ('w1', 'w2 w3'),
        ('w1 w2', 'w3'),
        ('w1 w2 w3', 'c3 w4'),
        ('w1 w2:1', ''),
        ('m1', ''),
        ('i0:1', ''),
    ],
)
def test_what_is_up_next(model, history, expected):
    assert shelf(model, history) == expected


def plain_next(history):
    """The next of the volumes 1 to 5, without ratings."""
    run = None
    for k, volume in enumerate(history):
        if volume not in history[:k]:
            run = None
        elif volume == 1 or (run and volume > run):
            run = volume
    ahead = [x for x in range(history[-1] + 1, 6) if x not in history]
    if run and run + 1 in history and run > 1:
        return run + 1
    return ahead[0] if ahead else 5.5


@given(st.lists(st.integers(1, 5), min_size=1, max_size=8))
def test_the_place_is_that_of_a_plain_loop(model, history):
    table = model.up_next(history=[f't{x}' for x in history])
    assert table['position'].tolist() == [plain_next(history)]


@pytest.mark.parametrize(
    ('numbers', 'specials'),
    [
        ([0, 0.5, 1, 1.1, 1.25, 2, 3.5], [0, 0.5, 1.1, 1.25, 3.5]),
        ([0.001, 1.001, 1.1, 2.00101], [0.001]),
        ([1, 2.001, 2.002, 3, 11.108], []),
        ([1.1, 1.2, 2.1], []),
        ([0.25, 0.5], []),
    ],
)
def test_which_numbers_are_specials(numbers, specials):
    number = np.array(numbers, float)
    assert number[_find_specials(0 * number, number)].tolist() == specials


@pytest.mark.parametrize(
    ('history', 'status', 'reason'),
    [
        ('t2 t3 t1', 'continue', 'next in Tide after Wave t3 (Tide, #3)'),
        ('box', 'continue', 'next in Tide after Three Waves (Tide, #1-3)'),
        ('t1 t2 t3 t1 t2', 'again', 'next in Tide after Wave t2 (Tide, #2)'),
        ('t2.5', 'continue', 'earlier in Tide than Wave t2.5 (Tide, #2.5)'),
        ('t1:2', 'continue', 'next in Tide'),
        ('e12', 'continue', 'next in Pier after Pier e12'),
        ('e21', 'continue', 'next in Pier after Pier e21 (the catalogue lacks #3)'),
        ('w1 w2 w4 w3', 'continue', 'next in Crew after World 3'),
    ],
)
def test_status_and_reason_which_recommend_shares(model, history, status, reason):
    (line,) = ask(model.up_next, history).itertuples()
    assert (line.status, line.reason) == (status, reason)
    options = {'among': [line.item], 'exclude_seen': status != 'again'}
    assert ask(model.recommend, history, **options)['reason'].tolist() == [reason]


@pytest.mark.parametrize('min_support', [1, 3])
@pytest.mark.parametrize(
    ('history', 'first'),
    [('box', 't4'), ('t1 t2', 't3'), ('e11 e12 sp1', 'e21'), ('w1 w2 w4 w3', 'c3')],
)
def test_recommend_leads_with_a_volume_that_the_network_overlooks(
    model, history, first, min_support
):
    table = ask(model.recommend, history, min_support=min_support)
    assert table['item'][0].removesuffix('b') == first
    assert table['score'].is_monotonic_decreasing


def test_served_scores_rank_as_the_lists_do(model):
    later = pd.concat([events_of('ann', 'box i1'), events_of('bob', 'e11 t1:1')])
    model = copy.deepcopy(model).append(later)
    user = model.ids.user.to_index(['ann', 'bob'])
    targets = Targets(user, torch.full_like(user, len(model.events) - 1))
    best = model.served_score(model.data, targets).topk(10).indices
    assert model.ids.item.to_raw(best).tolist() == [
        *model.recommend(['ann', 'bob']).item
    ]


def test_no_later_volume_stands_in_for_the_next(model):
    for last, later in [
        ('t1', ['t2', 't3', 't4', 't5']),
        ('e11', ['e12', 'e21', 'e41']),
    ]:
        assert listed(model, last, last[0], among=later)[0] == later[0]
    assert listed(model, 't1', 't', exclude=['t2']) == ['t0.5']
    assert shelf(model, 't1', exclude=['t2']) == ''
    assert 't3' in listed(model, 't1', 't', exclude=['t2'], skip_unbegun=False)
    # People take the Cases in any order.
    assert sorted(listed(model, 'p1', 'p', exclude=['p2'])) == ['p3', 'p4']


def test_a_low_rating_closes_a_series(model):
    assert listed(model, 't1:1', ('t', 'box')) == []
    assert listed(model, 'p1:1', 'p') == []
    assert 't2' in listed(model, 't1:1', 't', skip_unbegun=False)


def test_a_collection_hides_nothing_until_people_take_it_in_order(model):
    assert len(listed(model, 't1', 'm', max_per_series=1)) == 6
    readers = [events_of(f'r{k}', 'm1 m2 m3', END - 10**5) for k in range(5)]
    model = copy.deepcopy(model).append(pd.concat(readers))
    assert (listed(model, 't1', 'm'), shelf(model, 'm1')) == (['m1'], 'm2')


def test_up_next_heeds_the_callers_rules(model):
    history = 't3 e11 p1'
    assert shelf(model, history) == 'e12 p2 t4'
    assert ask(model.up_next, history, among=['t4b', 't5'])['item'].tolist() == ['t4b']
    assert shelf(model, history, where={'group': 'Cy Orr'}) == 'p2'
    assert len(ask(model.up_next, history, k=2)) == 2
    assert shelf(model, 'w1', max_per_group=1) in ('w2', 'w3')
    assert shelf(model, 't1 t2 t3 t1 t2', exclude_seen=True) == 't4'
    recent = events_of('ann', 't1 t2').assign(seen_only=[False, True])
    assert model.up_next(['ann'], recent=recent, on_unknown='ignore').empty
    assert list(model.up_next(['ann'], on_unknown='ignore')) == [
        *('user', 'rank', 'item', 'title', 'series', 'position', 'status'),
        *('reason', 'reason_kind', 'reason_item'),
    ]


@pytest.mark.parametrize('history', ['p4', 'p4 p1', 'p4 p1:1', 'p1 p2 p3 p4 p1 p2'])
def test_a_new_volume_shows_wherever_else_the_reader_is(model, history):
    new = {'item': ['p5'], 'series': ['Cases'], 'position': [5]}
    table = ask(copy.deepcopy(model).append(tables()[0][:0], new).up_next, history)
    assert table[['item', 'status']].to_numpy().tolist() == [['p5', 'new']]


def test_a_new_novella_does_not_displace_the_main_line(model):
    new = {'item': ['p5'], 'series': ['Cases'], 'position': [4.5]}
    model = copy.deepcopy(model).append(tables()[0][:0], new)
    assert (shelf(model, 'p4 p1'), shelf(model, 'p4')) == ('p2', 'p5')


@pytest.mark.filterwarnings('error::UserWarning')
def test_a_series_has_one_line_where_two_works_share_a_number(model):
    both = {'item': ['p2', 'p2'], 'series': ['Cases', 'Crew'], 'position': [2, 3]}
    model = copy.deepcopy(model).append(tables()[0][:0], both)
    assert shelf(model, 'w1 w3', exclude=['c3']) == 'p2 w4'
    assert shelf(model, 'w1 w3') in ('c3 w4', 'p2 w4')


def test_an_announced_volume_does_not_hide_the_novella_before_it(model):
    new = {'item': ['p5', 'p6'], 'series': ['Cases'] * 2, 'position': [4.5, 5]}
    new['release'] = [None, END + 50]
    model = copy.deepcopy(model).append(tables()[0][:0], new)
    assert (shelf(model, 'p4'), shelf(model, 'p4', at=END + 50)) == ('p5', 'p6')


def test_a_box_stands_in_for_first_volumes_that_the_catalogue_lacks(model):
    new = {
        'item': ['g-box', 'g4', 'g5'],
        'title': ['Gale Omnibus, Books 1-3', 'Squall', 'Lull'],
        'series': [None, 'Gale', 'Gale'],
        'position': [None, 4, 5],
    }
    model = copy.deepcopy(model).append(tables()[0][:0], new)
    for method in (model.up_next, model.recommend):
        assert ask(method, 'g-box').loc[0, ['item', 'reason']].tolist() == [
            *('g4', 'next in Gale after Gale Omnibus, Books 1-3')
        ]
    assert (listed(model, 't1', 'g'), shelf(model, 'g-box:1')) == (['g-box'], '')


def test_what_a_logs_only_user_has_yet_to_take_is_not_new():
    events = events_of('ann', 'e11 t1 t2 t3 t1 t2')
    model = untrained(exclude_seen=False).fit(events, ITEMS, max_steps=1)
    status = model.up_next().set_index('item')['status']
    assert status.to_dict() == {'e12': 'continue', 't3': 'again'}


def test_releases_and_withdrawals(model, tmp_path):
    change = {
        'item': ['p4', 'w4', 'e12'],
        'release': [END + 50, END - 50, None],
        'withdrawn': [False, False, True],
    }
    later = events_of('ann', 'p3 e11 w1 w2 w3 c3')
    copy.deepcopy(model).append(later, change).save(tmp_path / 'model.hsal')
    model = Recommender.load(tmp_path / 'model.hsal')
    for at, expected in [(None, {}), (END + 50, {'p4': 'new'})]:
        table = model.up_next(['ann'], at=at)
        assert dict(zip(table['item'], table['status'])) == expected | {
            'w4': 'continue'
        }
    assert model.up_next(history=['w1'])['series'].sort_values().tolist() == [
        'Crew',
        'World',
    ]


def test_the_model_orders_the_shelf(model):
    table = model.up_next(k=100, min_support=1)
    table = table[table['user'].str.startswith('u') & (table['status'] == 'continue')]
    user, item = (getattr(model.ids, x).to_index(table[x]) for x in ('user', 'item'))
    targets = Targets(user, torch.full_like(user, len(model.events) - 1))
    table['score'] = model.score(model.data, targets)[range(len(item)), item].numpy()
    steps = table.groupby('user')['score'].diff().dropna()
    assert len(steps) > 10 and (steps < 1e-4).all()
