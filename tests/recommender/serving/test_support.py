"""`min_support`: nothing on a list rests on the histories of too few people."""

import copy
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from shop import editable, tables, trained, untrained

from torch_geometric_hsal import Targets, build_graph, leave_one_out
from torch_geometric_hsal.candidates.user_counts import Search, count_users, taken_near
from torch_geometric_hsal.data.from_graph import store_of
from torch_geometric_hsal.evaluation.ranking import best_items
from torch_geometric_hsal.events.histories import Histories
from torch_geometric_hsal.recommender.serving.popularity import (
    count_events,
    discount_bestsellers,
)
from torch_geometric_hsal.recommender.serving.support import (
    WIDE_SEARCH,
    SupportedScorer,
)

each_kind = pytest.mark.parametrize('kind', ['timeline', 'paper'])

COMMON = ['amber', 'birch', 'cold', 'elm']
OTHERS = ['fern', 'gull', 'heath']
LOANS = {
    **{f'u{n}': COMMON for n in range(6)},
    **{f'v{n}': OTHERS for n in range(5)},
    # Nobody else has her books, or connects her last two.
    'bea': ['bees', 'debt', 'divorce', 'bees', 'bees', 'amber', 'heath'],
    **{f'w{n}': ['pair', 'fern'] for n in range(3)},
}
ITEMS = {'item': ['bees', 'wasps'], 'series': ['Hives'] * 2, 'position': [1, 2]}


@cache
def village(kind):
    events = pd.Series(LOANS).explode().rename_axis('user').reset_index(name='item')
    return untrained(kind, max_epochs=10).fit(events, ITEMS)


def reasons(frame):
    return dict(zip(frame['item'], frame['reason']))


@each_kind
def test_a_lone_readers_book_leads_to_none_of_her_others(kind):
    ask = village(kind).recommend
    assert {'debt', 'divorce'} <= set(
        ask(history=['bees'], k=20, min_support=1)['item']
    )
    found = reasons(ask(history=['bees'], k=20))
    if kind == 'timeline':
        assert found.pop('wasps') == 'next in Hives after bees'
    assert list(found) == [
        'fern',
        'amber',
        'birch',
        'cold',
        'elm',
        'heath',
        'gull',
        'pair',
    ]
    assert set(found.values()) == {'popular'}
    for who in ({}, {'history': []}):
        listed = ask(k=20, **who)['item']
        assert not {'bees', 'debt', 'divorce'} & set(listed)


@each_kind
def test_what_the_weights_hold_of_her_books_changes_no_list(kind):
    model = editable(village(kind))
    with torch.no_grad():
        table = model.network.encoder.item_embedding.weight
        table[model.ids.item.to_index(['bees', 'debt', 'divorce'])] = 5 * table[:3]
    for who in ({}, {'history': ['fern', 'bees']}):
        one, other = (x.recommend(min_support=1, **who) for x in (model, village(kind)))
        assert not one.equals(other)
        assert_frame_equal(model.recommend(**who), village(kind).recommend(**who))


@each_kind
def test_a_pair_that_one_person_took_ranks_by_popularity_alone(kind):
    frame = village(kind).recommend(history=['amber'])
    assert set(frame['item'][:3]) == set(COMMON[1:])
    assert frame['item'][3:].tolist() == ['fern', 'heath', 'gull', 'pair']
    assert set(frame['reason'][3:]) == {'popular'}
    assert frame['score'].is_monotonic_decreasing


@each_kind
def test_rare_items_that_the_caller_picks_come_last_and_alike(kind):
    among = ['debt', 'unread', 'gull', 'divorce']
    model = copy.deepcopy(village(kind)).append(
        village(kind).events[:0], {'item': among}
    )
    frame = model.recommend(history=['bees'], among=among)
    assert (frame['item'][0], set(frame['item'])) == ('gull', set(among))
    assert frame['reason'].tolist() == ['popular'] + ['fits your history'] * 3
    assert np.ptp(frame['score'][1:]) < 1e-5


def test_it_takes_exactly_that_many_other_people():
    ask = village('timeline').recommend
    assert reasons(ask(history=['pair'], min_support=3))['fern'] != 'popular'
    assert reasons(ask(history=['pair'], min_support=4))['fern'] == 'popular'
    events = {'user': ['x0', 'x1', 'x2'] * 2, 'item': ['rare'] * 3 + ['gull'] * 3}
    model = copy.deepcopy(village('timeline')).append(events)
    model.append({'user': ['x0', 'x1'], 'item': ['elm'] * 2})
    assert reasons(model.recommend(['x2'], min_support=2))['elm'] != 'popular'
    assert reasons(model.recommend(['x2'], min_support=3))['elm'] == 'popular'
    assert ask(min_support=100).query('item != "wasps"').empty


def test_later_readers_give_no_support_at_an_earlier_time():
    model, end = copy.deepcopy(trained()), tables()[0]['time'].max()
    before = model.recommend(min_support=5)
    model.append(tables()[0].assign(time=end + 1, user=lambda x: x['user'] + 'b'))
    after = model.recommend(before['user'], min_support=5, at=end)
    assert_frame_equal(after, before, atol=1e-5)


@each_kind
def test_served_score_counts_people_up_to_each_cutoff(kind):
    model, items = trained(kind), tables()[1]
    cutoff = torch.tensor([150, 40, 333, 700, 150])
    user = model.ids.user.to_index(model.events['user'][(cutoff - 3).tolist()])
    score = model.served_score(model.data, Targets(user, cutoff))
    assert not score.equal(
        model.served_score(model.data, Targets(user, cutoff), min_support=1)
    )
    for at, last in enumerate(cutoff.tolist()):
        # The same nodes, and another future.
        other = model.events
        other.loc[last + 1 :, 'item'] = other['item'][:last:-1].to_numpy()
        data = build_graph(other, items)[0]
        found = model.served_score(data, Targets(user[[at]], cutoff[[at]]))
        torch.testing.assert_close(found[0], score[at], atol=1e-4, rtol=0)


def test_events_that_are_private_stay_so():
    model = trained('paper')
    store = store_of(leave_one_out(model.data).test.data)
    served = SupportedScorer(model.network, store, True, 3, len(store)).store
    assert len(store.public.row) < len(store)
    assert np.isin(served.public.row, store.public.row).all()


def test_who_took_a_rare_item_changes_no_list():
    """Co-occurrence would prefer the other loans of whoever shares it."""
    lists = []
    for reader in ('u0', 'v0'):
        model = copy.deepcopy(village('timeline'))
        model.append({'user': ['u0', 'v0'] * 2, 'item': ['amber', 'amber', 'x', 'x']})
        model.append({'user': [reader], 'item': ['wasps']})
        ask = partial(model.recommend, history=['wasps', 'amber'])
        lists.append((ask(), ask(min_support=1)))
    assert_frame_equal(lists[0][0], lists[1][0])
    assert not lists[0][1].equals(lists[1][1])


def test_an_appended_reader_counts_at_once_and_needs_no_new_weights():
    model, (events, _) = copy.deepcopy(trained()), tables()
    people = events.groupby('item')['user'].nunique()
    item, end = people.index[people == 2][0], events['time'].max()

    def scorer():
        return model._serving.scorer(True, 3, len(model.events))

    assert item not in set(
        model.recommend(history=[], k=999, skip_unbegun=False)['item']
    )
    before = scorer()
    model.append({'user': ['new'], 'item': [item], 'time': [end + 1]})
    rules = {'skip_unbegun': False, 'among': [item]}
    assert model.recommend(history=[], **rules)['item'].tolist() == [item]
    assert scorer().network is before.network


def household(size):
    items = {'item': [*'abcdefgh'], 'series': ['S'] * 3 + [None] * 5}
    items['position'] = [1, 2, 3] + [None] * 5
    loans = pd.Series([[*'deagf'], [*'hda'], [*'gd']][:size]).explode()
    events = loans.rename_axis('user').reset_index(name='item')
    return untrained(max_epochs=1).fit(events, items)


def test_a_log_of_one_person_has_nobody_to_protect():
    model = household(1)
    now = Targets(torch.tensor([0]), torch.tensor([4]))
    for ask in (
        model.recommend,
        partial(model.recommend, history=['d']),
        model.similar,
    ):
        assert len(ask()) > 2
        assert_frame_equal(ask(), ask(min_support=1))
    score = partial(model.served_score, model.data, now)
    assert score().equal(score(min_support=1))
    model.append({'user': [1], 'item': ['d']})
    assert model.recommend([1]).empty


@pytest.mark.parametrize('size', [2, 3])
def test_a_few_people_get_their_series_and_nothing_of_each_other(size):
    model = household(size)
    for who in ({'users': [1]}, {'history': ['e', 'd', 'a']}):
        lists = model.recommend(**who)
        assert lists['item'].tolist() == ['b', 'c']
        assert lists.attrs['shortened']
    assert set(model.similar()['item']) == {*'abc'}


def test_the_counts_are_those_of_plain_sets():
    store, limit, search = trained()._serving.store, 700, Search(4, 5, 2)
    events = pd.DataFrame({x: store.columns[x][:limit] for x in ('user', 'item')})
    events['place'] = events.groupby('user').cumcount()
    user = events['user'].unique()[:12].astype(int)
    histories = Histories.find(store, user, np.full(len(user), limit - 1))
    pairs = np.hstack([taken_near(store, histories, search, x) for x in range(1, 21)])
    counts = np.zeros((len(user), store.num_items), int)
    np.add.at(counts, np.divmod(pairs, 2**32), 1)
    for own, found in zip(user, counts):
        last = events['item'][events['user'] == own][-search.num_anchors :]
        cases = (
            events[events['item'].isin(last)].groupby('item').tail(search.max_events)
        )
        near = cases[cases['user'] != own].merge(events, on='user', suffixes=('_0', ''))
        near = near[(near['place'] - near['place_0']).abs() <= search.reach]
        expected = near.groupby('item')['user'].nunique()
        assert (
            found.tolist() == expected.reindex(range(len(found)), fill_value=0).tolist()
        )

    item = np.arange(store.num_items)
    people = events[events['user'] != user[0]].groupby('item')['user'].nunique()
    found = count_users(store, item, np.full_like(item, user[0]), limit, 6)
    assert found.tolist() == people.reindex(item, fill_value=0).clip(upper=6).tolist()


@each_kind
@pytest.mark.parametrize('with_rare', [False, True])
@pytest.mark.parametrize('cutoffs', [[700] * 6, [150, 150, 333, 333, 700, 899]])
def test_the_ranking_is_that_of_the_dense_scores(kind, with_rare, cutoffs):
    snapshot = trained(kind)._serving
    store, cutoff = snapshot.store, np.array(cutoffs)
    histories = Histories.find(
        store, store.columns['user'][cutoff - range(6)].astype(int), cutoff
    )
    scorer = snapshot.scorer(True, 5, 700)
    scores = discount_bestsellers(scorer, scorer(histories), 0.5)
    ranking = scorer.supported_first(scores, with_rare)
    expected = scores.dense().numpy()
    near = taken_near(scorer.store, histories, WIDE_SEARCH, 5)
    for t, (own, last) in enumerate(zip(expected, cutoffs)):
        supported = [
            *near[near >> 32 == t] % 2**32,
            *scores.candidates.item[t].tolist(),
        ]
        is_supported = np.isin(range(len(own)), supported)
        lowest = min(own[is_supported & (own > -np.inf)], default=0)
        count = count_events(scorer.store, last + 1).numpy()
        top = lowest - np.log1p(count.max()) - 1
        for item in np.flatnonzero(~is_supported & (own > -np.inf)):
            rare = top - 1 + own[item] / (1 + abs(own[item])) if with_rare else -np.inf
            own[item] = top + np.log(count[item]) if count[item] else rare
    np.testing.assert_allclose(ranking.dense(), expected, atol=1e-4)
    if len(set(cutoffs)) == 1:
        allowed = np.random.default_rng(0).random(expected.shape) < 0.7
        for k, mask in [(3, allowed), (70, allowed), (50, allowed[:1])]:
            dense = best_items([ranking.dense().numpy()], mask, k)
            assert all(map(np.array_equal, ranking.best(mask, k), dense))


def test_a_rare_item_starts_from_the_words_of_common_items_alone():
    titles = {'bees': 'Marsh Bees', 'debt': 'Marsh Debt', 'unread': 'Marsh Tales'}
    titles |= {'divorce': 'Amber Parting', 'amber': 'Amber Road', 'elm': 'Elm Road'}
    items = {'item': [*titles], 'title': [*titles.values()]}
    model = untrained().fit(village('timeline').events, items)
    assert len(model.network.words.weight) == 3  # marsh, amber, road
    at = {x: int(model.ids.item.to_index([x])) for x in titles}
    marsh = np.intersect1d(*model._serving.log.words.word[[at['bees'], at['debt']]])[-1]

    def served(model):
        return model._serving.scorer(True, 3, len(model.events)).network.table.detach()

    other = copy.deepcopy(model)
    with torch.no_grad():
        other.network.words.weight[other.network.words.vocabulary == marsh] += 1
        other.network.encoder.item_embedding.weight[at['unread']] += 1
    table = served(model)
    assert table.equal(served(other))
    assert table[at['bees']].equal(table[at['unread']])
    assert not table[at['bees']].allclose(table[at['divorce']])
    assert table[at['amber']].equal(model.network.table[at['amber']])
