import datetime
import uuid

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from strategies import tables
from torch_geometric.loader import NodeLoader

from torch_geometric_hsal import (
    SequelSampler,
    ToSequelGraph,
    build_graph,
    evaluate,
    leave_one_out,
)
from torch_geometric_hsal.data.build import to_graph
from torch_geometric_hsal.data.from_graph import store_of
from torch_geometric_hsal.events.event_log import EventLog
from torch_geometric_hsal.events.schema import ALWAYS_OUT, Schema
from torch_geometric_hsal.events.store import EventStore

EVENTS = {'user': ['bo', 'al', 'bo'], 'item': ['y', 'x', 'x'], 'time': [30, 10, 20]}
SERIES = {'item': ['x', 'y', 'z'], 'series': ['S'] * 3, 'position': [1, 2, 3]}


def contents(data):
    return {
        store: {key: torch.as_tensor(value).tolist() for key, value in values.items()}
        for store, values in data.node_items() + data.edge_items()
    }


def test_by_hand():
    data, ids = build_graph(EVENTS, SERIES)
    times = {'time': [30, 10, 20], 'ordinal': [2, 0, 1]}
    assert contents(data) == {
        'user': {'num_nodes': 2},
        'item': {'num_nodes': 3, 'series': [0, 0, 0], 'position': [1, 2, 3]},
        ('user', 'interacts', 'item'): {'edge_index': [[1, 0, 1], [1, 0, 0]], **times},
        ('item', 'rev_interacts', 'user'): {
            'edge_index': [[1, 0, 0], [1, 0, 1]],
            **times,
        },
        ('item', 'sequel_of', 'item'): {
            'edge_index': [[1, 2, 2], [0, 0, 1]],
            'ordinal': [2, 3, 3],
        },
    }
    assert [x.raw.tolist() for x in vars(ids).values()] == [
        ['al', 'bo'],
        ['x', 'y', 'z'],
        ['S'],
        [],
    ]
    assert data.validate()


@given(tables())
def test_events_are_kept_and_ranked(pair):
    events, series = pair
    data, ids = build_graph(events, series)
    edges = data['interacts']
    assert ids.user.to_raw(edges.edge_index[0]).tolist() == events['user']
    assert edges.edge_index[1].tolist() == events['item']
    assert edges.time.tolist() == events['time']
    rows = sorted(range(edges.num_edges), key=lambda row: (events['time'][row], row))
    assert edges.ordinal[rows].tolist() == list(range(edges.num_edges))


@given(tables(), st.sampled_from([-1, 0, 1, 2]))
def test_catalogue_equals_loops(pair, max_sequels):
    data, ids = build_graph(*pair, max_sequels=max_sequels)
    table, items, edges = pair[1], data['item'], data['sequel_of']
    name, number, expected = table['series'], table['position'], []
    for i in table['item']:
        mates = [j for j in table['item'] if name[i] and name[j] == name[i]]
        assert items.position[i] == len(
            {number[j] for j in mates if number[j] <= number[i]}
        )
        later = sorted((number[j], j) for j in mates if number[j] > number[i])
        nearest = later if max_sequels == -1 else later[:max_sequels]
        expected += [[j, i] for _, j in nearest]
    assert sorted(edges.edge_index.t().tolist()) == sorted(expected)
    assert edges.ordinal.equal(items.position[edges.edge_index[0]])

    for key in {'series', 'group'} & set(table):
        raw = [*getattr(ids, key).raw, None]
        assert [raw[code] for code in items[key].tolist()] == table[key]
    if 'release' in table:
        release = [ALWAYS_OUT if time is None else time for time in table['release']]
        assert items.release.tolist() == release


@pytest.mark.parametrize(
    'convert',
    [
        pd.DataFrame,
        lambda table: pd.DataFrame(table, index=[7, 7, 1]),
        lambda table: pd.DataFrame(table).astype('category'),
        lambda table: pd.DataFrame(table).astype(object),
        lambda table: pd.DataFrame(table).astype(str),
        lambda table: pd.DataFrame(table).convert_dtypes(),
        lambda table: pd.DataFrame(table).convert_dtypes(dtype_backend='pyarrow'),
        lambda table: {key: np.array(values) for key, values in table.items()},
        lambda table: {key: tuple(values) for key, values in table.items()},
        lambda table: table | {'note': [None, [], 3]},
    ],
)
def test_kinds_of_table(convert):
    data, _ = build_graph(convert(EVENTS), convert(SERIES))
    assert contents(data) == contents(build_graph(EVENTS, SERIES)[0])


def test_the_tables_are_left_alone():
    events, series = pd.DataFrame(EVENTS), pd.DataFrame(SERIES)
    data, _ = build_graph(events, series)
    data['interacts'].time += 1
    assert events.equals(pd.DataFrame(EVENTS))
    assert series.equals(pd.DataFrame(SERIES))


@pytest.mark.parametrize(
    'raw',
    [
        [-5, 10**15],
        [2**63 + 1, 2**63],
        [2**70, 1],
        [0.5, 1.5],
        ['007', '7'],
        ['NA', 'null'],
        [7, '7'],
        [('a', 1), ('a', 2)],
        [b'a', 'é'],
        [uuid.UUID(int=2), uuid.UUID(int=1)],
        [datetime.date(2020, 1, 1), 3],
        torch.tensor([9, 4]),
    ],
    ids=str,
)
def test_ids_of_any_type(raw):
    table = {'item': raw, 'series': raw, 'position': [1, 1], 'group': raw}
    data, ids = build_graph({'user': raw, 'item': raw}, table)
    user, item = data['interacts'].edge_index
    indices = [user, item, data['item'].series[item], data['item'].group[item]]
    for id_map, index in zip(vars(ids).values(), indices):
        assert len(id_map) == 2
        assert id_map.to_index(raw).equal(index)
        assert id_map.to_raw(index).tolist() == list(raw)


def test_long_ids_of_two_integer_types_stay_apart():
    item = np.array([2**62, 2**62 + 1])
    _, ids = build_graph(
        {'user': [0, 0], 'item': item}, {'item': item.astype('uint64')}
    )
    assert ids.item.raw.tolist() == item.tolist()


def test_long_series_ids_beside_a_missing_one_stay_apart():
    series = SERIES | {'series': [2**62, 2**62 + 1, None]}
    data, ids = build_graph(EVENTS, series)
    assert data['item'].series.tolist() == [0, 1, -1]
    assert ids.series.raw.tolist() == [2**62, 2**62 + 1]


@pytest.mark.parametrize(
    'time',
    [
        [86_400.7, 86_400.2, 0.0],
        ['1970-01-02T00:00:00.7', '1970-01-02 01:00:00.2+01:00', '1970-01-01'],
        pd.to_datetime([86_400_700, 86_400_200, 0], unit='ms'),
        pd.to_datetime([86_400_700, 86_400_200, 0], unit='ms', utc=True).tz_convert(
            datetime.timezone(datetime.timedelta(hours=9))
        ),
        pd.to_timedelta([86_400_700, 86_400_200, 0], unit='ms'),
        [
            datetime.datetime(1970, 1, 2, microsecond=7000),
            datetime.date(1970, 1, 2),
            datetime.date(1970, 1, 1),
        ],
    ],
)
def test_times_become_seconds_and_fractions_order_them(time):
    edges = build_graph(EVENTS | {'time': time})[0]['interacts']
    assert edges.time.dtype == torch.float64
    assert edges.time.floor().tolist() == [86_400, 86_400, 0]
    assert edges.time[0] > edges.time[1]
    assert edges.ordinal.tolist() == [2, 1, 0]


def test_a_recommenders_graph_has_the_whole_times_of_its_store():
    series = SERIES | {'release': [0.5, None, 3]}
    log = EventLog.of(EVENTS | {'time': [0.2, 0.7, 1.5]}, series)
    graph = store_of(to_graph(log.in_whole_units(), 16, Schema()))
    for store in (graph, EventStore.from_log(log, 16, Schema())):
        assert store.columns['time'].tolist() == [0, 0, 1]
        assert sorted(store.catalogue.release) == [ALWAYS_OUT, 0, 3]


def test_only_whole_times_become_integers():
    series = SERIES | {'release': [0.5, 2, 3]}
    data, _ = build_graph(EVENTS | {'time': [3.0, 2.0, 1.0]}, series)
    assert data['interacts'].time.dtype == torch.long
    assert sorted(data['item'].release.tolist()) == [0.5, 2, 3]


def test_nanosecond_times_stay_exact():
    time = [2**60 + 2, 2**60 + 1, 2**60]
    edges = build_graph(EVENTS | {'time': time})[0]['interacts']
    assert (edges.time.tolist(), edges.ordinal.tolist()) == (time, [2, 1, 0])


def test_release_dates():
    series = SERIES | {'release': ['', '1970-01-02', None]}
    release = build_graph(EVENTS, series)[0]['item'].release
    assert release.tolist() == [ALWAYS_OUT, 86_400, ALWAYS_OUT]
    with pytest.warns(UserWarning, match='Release times are ignored'):
        data, _ = build_graph({'user': [0, 0], 'item': ['y', 'x']}, series)
    assert 'release' not in data['item']
    assert data['interacts'].time.tolist() == [0, 1]


def test_an_item_listed_twice_alike():
    twice = pd.concat([pd.DataFrame(SERIES)] * 2).assign(title=list('abcdef'))
    data, _ = build_graph(EVENTS, twice)
    assert contents(data) == contents(build_graph(EVENTS, SERIES)[0])


def test_other_type_names():
    data, _ = build_graph(EVENTS, SERIES, edge_type=('fan', 'rates', 'film'))
    assert data.edge_types == [
        ('fan', 'rates', 'film'),
        ('film', 'rev_rates', 'fan'),
        ('film', 'sequel_of', 'film'),
    ]


@pytest.mark.parametrize(
    'series',
    [
        None,
        {'item': ['x', 'y']},
        {'item': [], 'series': [], 'position': []},
        {'item': ['x', 'y'], 'series': [None, ''], 'position': [None, 'n/a']},
    ],
)
def test_no_series_at_all(series):
    data, _ = build_graph(EVENTS, series)
    assert contents(data)['item']['position'] == [0, 0]
    assert store_of(data).catalogue.series.tolist() == [-1, -1]
    assert data['sequel_of'].edge_index.shape == (2, 0)


def test_one_event():
    with pytest.warns(UserWarning, match='no targets'):
        split = leave_one_out(build_graph({'user': ['al'], 'item': ['x']}, SERIES)[0])
    assert split.train.data['interacts'].num_edges == 1
    with pytest.raises(ValueError, match='no test targets'):
        evaluate({}, split)


def test_all_times_equal():
    data, _ = build_graph({'user': [0] * 4, 'item': [3, 1, 0, 2], 'time': [5] * 4})
    assert [s.targets.item.tolist() for s in leave_one_out(data)] == [[1], [0], [2]]


def test_a_series_of_ten_thousand_episodes():
    episode = np.arange(10_000)
    series = {'item': episode, 'series': ['show'] * 10_000, 'position': episode}
    data, _ = build_graph({'user': [0] * 3, 'item': [0, 1, 2]}, series)
    assert data['sequel_of'].num_edges == 16 * 10_000 - sum(range(17))
    assert evaluate({}, leave_one_out(data))['rules']['continuation']['mrr@5'] == 1


@pytest.mark.parametrize(
    ('column', 'value', 'problem'),
    [
        ('user', None, 'an id is missing'),
        ('user', '', 'an id is missing'),
        ('item', np.nan, 'an id is missing'),
        ('item', pd.NA, 'an id is missing'),
        ('item', ['x'], 'an id must be hashable'),
        ('time', None, 'a time is missing'),
        ('time', 'noon', 'it is not a finite number'),
        ('time', np.inf, 'it is not a finite number'),
        ('time', 2**63, 'it is not a finite number'),
    ],
)
def test_bad_event(column, value, problem):
    events = pd.DataFrame(EVENTS, dtype=object)
    events.at[1, column] = value
    with pytest.raises(ValueError) as error:
        build_graph(events)
    assert str(error.value) == (
        f'Column {column!r} of the events table has {value!r} in row 1 '
        f'(counted from 0): {problem}'
    )


@pytest.mark.parametrize(
    ('time', 'message'),
    [
        (['2020-01-01', '2020-13-01', '2020-01-03'], "'2020-13-01' in row 1"),
        (['03/04/2020'] * 3, "'03/04/2020' in row 0"),
        (['noon', 1, 2], "'noon' in row 0"),
        (pd.to_datetime(['2020-01-01', '2020-01-01', None]), 'NaT in row 2'),
    ],
)
def test_bad_date(time, message):
    with pytest.raises(ValueError, match=f"Column 'time' .* has {message}"):
        build_graph(EVENTS | {'time': time})


@pytest.mark.parametrize('dtype', ['category', 'string', 'string[pyarrow]', 'arrow'])
def test_an_empty_id_in_any_kind_of_text(dtype):
    events = pd.DataFrame(EVENTS | {'user': ['al', 'bo', '']})
    if dtype == 'arrow':
        events = events.convert_dtypes(dtype_backend='pyarrow')
    else:
        events = events.astype({'user': dtype})
    with pytest.raises(ValueError, match=r"'user' .* '' in row 2"):
        build_graph(events)


@pytest.mark.parametrize(
    ('change', 'message'),
    [
        ({'item': ['x', None, 'z']}, "'item' .* in row 1 .* id is missing"),
        ({'position': [1, 'two', 3]}, "'position' .* 'two' in row 1 .* a number"),
        ({'position': [1, 2, None]}, "'position' .* in row 2 .* a number"),
        ({'position': [1, 2, np.inf]}, "'position' .* inf in row 2"),
        ({'release': [None, 4, 'soon']}, "'release' .* 'soon' in row 2"),
        ({'series': ['S', ['S'], 'S']}, r"'series' .* \['S'\] in row 1 .* hashable"),
        ({'item': [1, 2, 3]}, "'y' in the events and 1 in the series"),
    ],
)
def test_bad_item(change, message):
    with pytest.raises(ValueError, match=message):
        build_graph(EVENTS, SERIES | change)


@pytest.mark.parametrize(
    ('column', 'other', 'problem'),
    [
        ('series', '', 'is in a series and in none'),
        ('position', 4, 'has two positions'),
        ('group', 'H', 'is in two groups'),
        ('release', 6, 'has two release times'),
    ],
)
def test_an_item_described_in_two_ways(column, other, problem):
    row = {'item': 'x', 'series': 'S', 'position': 1, 'group': 'G', 'release': 5}
    message = f"'{column}' .* has {other!r} in row 2 .* item 'x' {problem}"
    with pytest.raises(ValueError, match=message):
        build_graph(EVENTS, pd.DataFrame([row, row, row | {column: other}]))


@pytest.mark.parametrize(
    ('events', 'series', 'message'),
    [
        (
            {'user': [1], 'book': [1]},
            None,
            r"no column 'item', only \['user', 'book'\]",
        ),
        ({'item': [1]}, None, "events table has no column 'user'"),
        ({'user': [], 'item': []}, None, 'events table is empty'),
        ({'user': [1, 2], 'item': [1]}, None, 'differ in length'),
        ({'user': 1, 'item': [1]}, None, "'user' .* must be a list"),
        ({'user': 'al', 'item': [1, 2]}, None, "'user' .* must be a list"),
        (pd.DataFrame([[1, 2, 3]], columns=['user', 'item', 'item']), None, 'twice'),
        (EVENTS, {'title': ['x']}, "series table has no column 'item'"),
        (EVENTS, {'item': ['x'], 'series': ['S']}, "no column 'position'"),
        (EVENTS, {'item': ['x'], 'position': [1]}, "no column 'series'"),
    ],
)
def test_bad_table(events, series, message):
    with pytest.raises(ValueError, match=message):
        build_graph(events, series)


def test_bad_arguments():
    with pytest.raises(TypeError, match='read_events'):
        build_graph('events.csv')
    with pytest.raises(ValueError, match='max_sequels'):
        build_graph(EVENTS, max_sequels=-2)


#: `b` and `d` are also the series Witches, and `c` and `d` Death, in the same order.
DISC = {
    'item': [*'abcd', 'b', 'd', 'e', 'c', 'd'],
    'series': ['Disc'] * 4 + ['Witches'] * 3 + ['Death'] * 2,
    'position': [1, 2, 3, 4, 1, 2, 2.5, 1, 2],
}


def test_an_item_in_several_series_has_the_sequel_edges_of_each():
    events = {'user': [0], 'item': ['b']}
    data, ids = build_graph(events, DISC, max_sequels=1)
    edges = data['sequel_of']
    pairs = map(''.join, zip(*(ids.item.to_raw(x) for x in edges.edge_index)))
    assert dict(
        zip(pairs, zip(edges.ordinal.tolist(), edges.other_series.tolist()))
    ) == {
        'ba': (2, False),
        'cb': (3, False),
        'dc': (4, False),
        'db': (2, True),
        'ed': (3, True),
    }
    assert edges.num_edges == 5 and data['item'].position.tolist() == [1, 2, 3, 4, 3]

    other = [None, 'Witches #1', 'Death #1', 'Witches, #2; Death #2', '']
    column = pd.DataFrame(DISC).drop_duplicates('item').assign(other_series=other)
    for same in (build_graph(events, column, max_sequels=1)[0], ToSequelGraph()(data)):
        assert same['sequel_of'].edge_index.equal(edges.edge_index)
        assert same['sequel_of'].ordinal.equal(edges.ordinal)
    loader = NodeLoader(data, SequelSampler(data), input_nodes='user')
    assert next(iter(loader))['item', 'sequel_of', 'item'].other_series.any()

    with pytest.raises(ValueError, match=r"'Witches' in row 0 .* 'Name #2"):
        build_graph(events, column.assign(other_series='Witches'))
    with pytest.raises(ValueError, match=r'row 8 .* another in that series'):
        build_graph(events, DISC | {'item': [*'abcdbdecc']})


@pytest.mark.parametrize('num_users', [49, 50])
def test_histories_without_times_that_are_sorted_by_user_end_together(num_users):
    user = np.arange(num_users)[::-1].repeat(2 + np.arange(num_users) % 3)
    events = pd.DataFrame({'user': user, 'item': np.arange(len(user))})
    ordinal = build_graph(events)[0]['interacts'].ordinal.numpy()
    assert (np.diff(ordinal)[np.diff(user) == 0] > 0).all()
    if num_users < 50:
        assert (np.diff(ordinal) == 1).all()
    else:
        assert len(set(user[ordinal >= len(user) - num_users])) == num_users
    timeline = pd.concat([events, events[:1]])
    assert (build_graph(timeline)[0]['interacts'].ordinal.diff() == 1).all()
