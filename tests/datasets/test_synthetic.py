import pandas as pd
import pytest

from torch_geometric_hsal.datasets import SyntheticSeries
from torch_geometric_hsal.io import series_from_titles


@pytest.fixture(scope='module')
def dataset():
    return SyntheticSeries()


def described(dataset):
    return dataset.events.join(dataset.items.set_index('item'), on='item')


def same_series_share(dataset):
    log = described(dataset)
    return (log['series'] == log.groupby('user')['series'].shift()).mean()


def test_graph_matches_tables(dataset):
    assert len(dataset) == 1
    data = dataset[0]
    assert (data['user'].num_nodes, data['item'].num_nodes) == (500, 600)
    user, item = data['user', 'interacts', 'item'].edge_index
    edges = zip(dataset.ids.user.to_raw(user), dataset.ids.item.to_raw(item))
    assert sorted(edges) == sorted(zip(dataset.events['user'], dataset.events['item']))
    assert len(dataset.events) == 15_000


def test_one_seed_gives_one_data_set(dataset):
    again = SyntheticSeries()
    assert again.events.equals(dataset.events)
    assert again.items.equals(dataset.items)
    assert not SyntheticSeries(seed=1).events.equals(dataset.events)


@pytest.mark.parametrize(
    ('regime', 'share'), [('mixed', 0.5), ('series', 1), ('standalone', 0)]
)
def test_regimes(regime, share):
    dataset = SyntheticSeries(regime=regime)
    assert (dataset[0]['item'].series >= 0).float().mean() == share
    assert (dataset.items['series'].value_counts() >= 2).all()


def test_titles_are_distinct_and_carry_the_series(dataset):
    items = dataset.items
    assert items['title'].is_unique
    read = series_from_titles(items[['item', 'title', 'group']])
    pd.testing.assert_frame_equal(read, items[list(read)])


def test_times_are_sorted_dates(dataset):
    times = pd.to_datetime(dataset.events['time'], unit='s')
    assert times.is_monotonic_increasing
    assert set(times.dt.year) == {2020, 2021, 2022, 2023}


def test_series_are_taken_in_order_dropped_and_interleaved(dataset):
    log = described(dataset)
    log['step'] = log.groupby('user').cumcount()
    log = log.dropna(subset='series')
    readings = log.groupby(['user', 'series'])
    assert (readings.cumcount() + 1 == log['position']).all()
    assert 0.1 < (readings['step'].diff().dropna() > 1).mean() < 0.5

    reached = readings['position'].max().droplevel('user')
    size = dataset.items['series'].value_counts()[reached.index]
    assert 0.2 < (reached.to_numpy() < size.to_numpy()).mean() < 0.9


def test_tastes_and_skew(dataset):
    log = described(dataset)
    favourite = log.groupby('user')['genre'].agg(lambda g: g.value_counts().iloc[0])
    assert favourite.sum() / len(log) > 0.35  # Chance is about a twelfth.
    assert log['item'].value_counts().iloc[:60].sum() / len(log) > 0.25


def test_stay_prob():
    low, middle, high = (
        same_series_share(SyntheticSeries(stay_prob=p)) for p in (0, 0.5, 1)
    )
    assert low == 0
    assert 0.1 < middle < high - 0.1


def test_drop_prob_one_never_returns_to_a_series():
    log = described(SyntheticSeries(num_items=6000, stay_prob=0, drop_prob=1))
    assert log['position'].max() == 1


@pytest.mark.parametrize('repeat_prob', [0, 0.3])
def test_repeat_prob(repeat_prob):
    events = SyntheticSeries(repeat_prob=repeat_prob).events
    share = events.duplicated(['user', 'item']).mean()
    assert share == pytest.approx(repeat_prob, rel=0.1)


@pytest.mark.parametrize('regime', ['mixed', 'series', 'standalone'])
@pytest.mark.parametrize(('users', 'items', 'events'), [(1, 4, 1), (7, 41, 287)])
def test_extreme_sizes(regime, users, items, events):
    log = SyntheticSeries(users, items, events, regime=regime).events
    assert len(log.drop_duplicates(['user', 'item'])) == len(log) == events
    assert log['item'].between(0, items - 1).all()


@pytest.mark.parametrize(
    ('name', 'value'),
    [
        ('num_users', 0),
        ('num_items', 2.5),
        ('num_events', 10),
        ('num_events', 10**9),
        ('regime', 'sequels'),
        ('stay_prob', 1.5),
        ('repeat_prob', float('nan')),
    ],
)
def test_bad_arguments(name, value):
    with pytest.raises(ValueError, match=f'{name} must be'):
        SyntheticSeries(**{name: value})
