import copy
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from shop import tables, trained, untrained

from torch_geometric_hsal import Recommender
from torch_geometric_hsal.recommender.serving import similarity

NO_RULES = {'k': 1000, 'skip_unbegun': False, 'max_per_series': None}


def barely_fitted(histories, items=None, **columns):
    rows = [(user, item) for user, taken in histories.items() for item in taken]
    events = pd.DataFrame(rows, columns=['user', 'item']).assign(**columns)
    return untrained(max_epochs=1).fit(events, items, max_steps=1)


def listed(model, item, **options):
    table = model.similar([item], **options)
    return dict(zip(table['item'], table['reason']))


def literal_scores(model, min_support, reach):
    """The score of every pair that has one, by the formula of the manual."""
    events, items = model.events, model.items.set_index('item')
    weights = defaultdict(dict)
    for user, own in events.groupby('user'):
        for a, one in enumerate(own['item']):
            for b, other in enumerate(own['item']):
                if one != other and abs(a - b) <= reach:
                    age = 1 - own.index[max(a, b)] / len(events)
                    weight = 1 / (1 + abs(a - b) / 16) / (1 + age / 0.3)
                    by_user = weights[one, other]
                    by_user[user] = max(weight, by_user.get(user, 0))
    people = Counter(events.drop_duplicates(['user', 'item'])['item'])
    chance = min(2 * reach / len(events), 1 / events['user'].nunique())
    table = model.network.table.detach()
    table = torch.nn.functional.normalize(table - table.mean(dim=0)).numpy()
    log_words, facts = model._serving.log.words, [*items.itertuples()]
    words = [dict(zip(*x)) for x in zip(log_words.word, log_words.weight)]
    scores, w = {}, similarity.WEIGHTS
    for a, one in enumerate(facts):
        for b, other in enumerate(facts):
            together, score = weights[one.Index, other.Index], 0
            m, n = people[one.Index], people[other.Index]
            shared = sum(x * words[b].get(word, 0) for word, x in words[a].items())
            if len(together) >= min_support:
                score = w['together'] * sum(together.values())
                score /= (m + 10) ** 0.5 * (n + 10) ** 0.2
                score += w['embedding'] * max(table[a] @ table[b], 0)
                score *= max(1 - chance * m * n / len(together), 0.05)
            else:
                shared *= 20 / (20 + m)
            score += w['words'] * shared + w['group'] * (one.group == other.group)
            if one.series == other.series:
                ahead = other.position - one.position
                score += w['series'] / max(ahead, -2 * ahead, 1)
            if score > 0 and a != b:
                scores[one.Index, other.Index] = score
    return scores


@pytest.mark.parametrize('min_support', [1, 3])
def test_the_scores_are_those_of_the_formula(min_support):
    events, items = tables()
    # With repeats and a history that is longer than the reach, but with no editions.
    long = events[::6].assign(user='avid')
    items = items[items['item'].str.fullmatch(r'i\d+')].drop(columns='release')
    model = untrained(max_epochs=1).fit(pd.concat([events, long]), items, max_steps=2)
    table = model.similar(min_support=min_support, **NO_RULES)
    scores = dict(zip(zip(table['source'], table['item']), table['score']))
    expected = literal_scores(model, min_support, similarity.REACH)
    assert scores == pytest.approx(expected, abs=1e-4)
    for _, one in table.groupby('source'):
        assert one['score'].is_monotonic_decreasing
        assert one['rank'].tolist() == [*range(1, len(one) + 1)]


def test_a_list_is_the_same_alone_and_in_any_block(monkeypatch):
    whole = trained().similar()
    assert list(whole) == [
        'source',
        'rank',
        'item',
        'title',
        'score',
        'reason',
        'reason_kind',
        'reason_item',
    ]
    two = pd.concat([whole[whole['source'] == x] for x in ('i7', 'i3')])
    assert trained().similar(['i7', 'i3', 'i7']).equals(two.reset_index(drop=True))
    monkeypatch.setattr(similarity, 'BLOCK_PAIRS', 2000)
    assert trained().similar().equals(whole)


@pytest.mark.parametrize('options', [{}, {'among': range(0, 400, 70)}])
def test_a_long_series_gives_the_lists_of_all_its_pairs(options, monkeypatch):
    # Two editions of each volume, a second series, and an item of none.
    items = {'item': range(401), 'series': [*'A' * 300, *'B' * 100, None]}
    items['position'] = np.arange(401) // 2
    histories = {user: [user, 5, 250, 390, 400] for user in range(4)}
    model = barely_fitted(histories, items)
    lists = model.similar(max_per_series=None, **options)
    monkeypatch.setattr(similarity, 'SERIES_REACH', 1000)
    expected = model.similar(max_per_series=None, **options)
    assert lists.equals(expected)
    assert lists.attrs == expected.attrs


def test_the_rules_on_series_groups_and_releases():
    items = tables()[1].set_index('item')
    table = trained().similar(k=20, max_per_series=2, max_per_group=3)
    table = table.join(items.drop(columns='title'), on='item')
    assert table.groupby(['source', 'series']).size().max() == 2
    assert table.groupby(['source', 'group']).size().max() == 3
    is_own = table['series'] == table['source'].map(items['series'])
    assert set(table['position'][~is_own].dropna()) == {1}
    assert table['position'][is_own].max() > 1
    assert not table['item'].str.endswith('c').any()  # These are yet to come.
    assert table['source'].str.endswith('c').any()


def test_the_callers_rules_come_before_the_cut():
    whole = [*listed(trained(), 'i3', **NO_RULES)]
    options = NO_RULES | {'k': 3}
    table = trained().similar(['i3'], among=whole[5:9], exclude=[whole[6]], **options)
    assert table['item'].tolist() == [whole[5], whole[7], whole[8]]
    assert table.attrs['shortened'] == []
    table = trained().similar(['i3'], among=whole[5:7], **options)
    assert table.attrs['shortened'] == ['i3']
    second = listed(trained(), 'i3', where={'position': 2}, **options)
    assert set(tables()[1].set_index('item')['position'][[*second]]) == {2}


def test_a_list_has_each_work_once_and_not_its_own():
    titles = {
        'dune': 'Dune (Dune, #1)',
        'dune-hardback': 'Dune (Dune, #1)',
        'messiah': 'Dune Messiah (Dune, #2)',
        'box': 'The Dune Box Set (Dune, #1-2)',
        'emma': 'Emma',
        'emma-hardback': 'Emma',
    }
    items = {
        'item': [*titles],
        'title': [*titles.values()],
        'group': ['Herbert'] * 4 + ['Austen'] * 2,
        'series': ['Dune'] * 3 + [None] * 3,
        'position': [1, 1, 2, None, None, None],
    }
    model = barely_fitted(dict.fromkeys('abcd', titles), items)
    assert [x[:4] for x in listed(model, 'dune')] == ['mess', 'emma']
    assert [x[:4] for x in listed(model, 'box')] == ['emma']
    # A box set belongs to the series of its volumes, and editions shorten no list.
    third = {'item': ['third'], 'title': ['Children (Dune, #3)'], 'group': ['Herbert']}
    model.append(model.events[:0], third | {'series': ['Dune'], 'position': [3]})
    assert 'third' in listed(model, 'box')
    assert model.similar(['box', 'dune']).attrs['shortened'] == []


def test_reasons_and_new_items():
    items = pd.DataFrame(
        [
            ('two', 'Cold Ferry', 'Ames', 'Ferry', 2),
            ('one', 'Amber Road', 'Ames', 'Ferry', 1),
            ('three', 'Birch Hall', 'Ames', 'Ferry', 3),
            ('essays', 'Essays', 'Ames', None, None),
            ('often', 'Elm Court', 'Bell', None, None),
            ('unrelated', 'Tides', 'Cole', None, None),
        ],
        columns=['item', 'title', 'group', 'series', 'position'],
    )
    histories = {user: ['two', 'often'] for user in 'abc'} | {'d': ['unrelated', 'one']}
    model = barely_fitted(histories, items)
    model.append(model.events[:0], {'item': ['new'], 'title': ['A Cold Ferry Ride']})
    assert listed(model, 'two') == {
        'three': 'later in Ferry',
        'one': 'earlier in Ferry',
        'essays': 'also from Ames',
        'often': 'often taken with Cold Ferry',
        'new': 'described like Cold Ferry',
    }
    assert listed(model, 'new', **NO_RULES) == {
        'two': 'described like A Cold Ferry Ride'
    }


def test_the_callers_own_vectors_lead_to_items_that_nobody_took():
    vectors = [[9, 1, 0], [9, 0.9, 0.1], [9, 0, 1], [9, -1, 0], None]
    items = {'item': [*'abcde'], 'features': vectors}
    model = barely_fitted({'ann': 'cd', 'bob': 'de'}, items)
    assert listed(model, 'a') == {'b': 'described like a'}
    assert listed(model, 'e') == {}


@pytest.mark.parametrize('repeats', [1, 5])
def test_nothing_rests_on_one_person(repeats):
    """Each of her items has enough readers, and only she has taken both."""
    histories = {f'{x}{n}': [x, x.upper()] for x in 'ab' for n in range(3)}
    model = barely_fitted(histories | {'bea': ['a', 'b', 'rare'] * repeats})
    table = model.network.table.data
    table[model.ids.item.to_index(['a', 'b', 'rare'])] = torch.ones(table.size(1))
    assert listed(model, 'a') == {'A': 'often taken with a'}
    assert listed(model, 'rare') == {}
    assert listed(model, 'a', min_support=4) == {}
    assert listed(model, 'rare', min_support=1) == dict.fromkeys('ab', 'goes with rare')


def test_a_disliked_item_is_not_taken_together():
    model = barely_fitted(dict.fromkeys('uvw', 'abc'), rating=[5, 1, 4] * 3)
    assert [*listed(model, 'a')] == ['c']


def test_a_bestseller_is_not_like_everything():
    histories = {f'u{n}': ['best', f'x{n}'] for n in range(40)}
    histories |= {f'v{n}': ['best', 'a', 'b'][: 3 - n // 3] for n in range(6)}
    assert [*listed(barely_fitted(histories), 'a')] == ['b', 'best']


def test_it_follows_an_append():
    model = copy.deepcopy(trained())
    model.similar(['i3'])
    users, time = np.repeat(['x', 'y', 'z'], 2), model.events['time'].max()
    model.append({'user': users, 'item': ['i3', 'new'] * 3, 'time': [time] * 6})
    assert [*listed(model, 'new', **NO_RULES)] == ['i3']


@pytest.mark.parametrize('name', ['timeline', 'paper'])
def test_a_model_of_format_1(name):
    model = Recommender.load(Path(__file__).parents[1] / f'stored/format_1/{name}.hsal')
    assert model.similar()['source'].nunique() > len(model.ids.item) / 2


def test_arguments():
    with pytest.raises(KeyError, match="Unknown item 'x'"):
        trained().similar(['i1', 'x'])
    with pytest.raises(TypeError, match='a list of ids'):
        trained().similar('i1')
    with pytest.raises(ValueError, match="'min_support' must be greater than"):
        trained().similar(min_support=0)
    empty = trained().similar(['x'], on_unknown='ignore')
    assert empty.empty and list(empty) == list(trained().similar(['i1']))
