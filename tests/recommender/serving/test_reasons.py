import copy
import re

import numpy as np
import pytest
import torch
from shop import head_inputs, tables, trained, untrained

from torch_geometric_hsal import SyntheticSeries
from torch_geometric_hsal.candidates.cooccurrence import CoOccurrence
from torch_geometric_hsal.events.words import split_words
from torch_geometric_hsal.titles.marks import is_telling

EVENTS, ITEMS = tables()
BY_TITLE = ITEMS.set_index('title')
HISTORIES = EVENTS.groupby('user')['item'].agg(list).to_dict()
NO_RULES = {'skip_unbegun': False, 'max_per_series': None}
NAMELESS = ['fits your history', 'popular now', 'popular']
FORMS = {
    'next_in_series': 'next in (.+) after (.+)',
    'later_in_series': 'later in (.+) than (.+)',
    'earlier_in_series': 'earlier in (.+) than (.+)',
    'same_group': 'from (.+?), like (.+)',
    'often_after': 'often taken (after) (.+)',
    'often_before': 'often taken (before) (.+)',
    'like': '(like) (.+)',
    'shared_word': '(shares) a word with (.+)',
    'suggested_by': '(suggested) by (.+)',
    'because_taken': '(because) you took (.+)',
    'taken_by_others': '(taken) by others who took (.+)',
    'popular_with': '(popular) now, also with those who took (.+)',
}


def test_every_reason_is_borne_out_by_the_tables():
    met, frame = set(), trained().recommend(k=1000, max_per_series=None)
    assert frame['reason_item'].isna().equals(frame['reason'].isin(NAMELESS))
    for row in frame.dropna(subset='reason_item').itertuples():
        form = row.reason_kind
        match = re.fullmatch(FORMS[form], row.reason)
        word, source, item = match[1], BY_TITLE.loc[match[2]], BY_TITLE.loc[row.title]
        assert row.reason_item == source['item'] in HISTORIES[row.user]
        gaps = [
            history.index(row.item) - history.index(source['item'])
            for user, history in HISTORIES.items()
            if user != row.user and row.item in history and source['item'] in history
        ]
        if form == 'same_group':
            assert word == source['group'] == item['group']
        elif form.startswith('often'):
            way = 1 if word == 'after' else -1
            assert sum(0 < way * gap <= CoOccurrence.reach for gap in gaps) >= 3
        elif form in ('like', 'shared_word', 'suggested_by'):
            texts = (f'{x.name} {x["group"]}' for x in (source, item))
            shared = set.intersection(*(set(split_words(text)) for text in texts))
            assert len(shared) > (form == 'like')
        elif form in ('because_taken', 'taken_by_others', 'popular_with'):
            assert len(gaps) >= 3
        else:
            ahead = item['position'] - source['position']
            assert word == source['series'] == item['series']
            holds = {'next': ahead == 1, 'later': ahead > 1, 'earlier': ahead < 0}
            assert holds[form.removesuffix('_in_series')]
        met.add(form)
    assert met >= FORMS.keys() - {'earlier_in_series', 'popular_with', 'suggested_by'}


@pytest.mark.parametrize(
    ('title', 'kind', 'reason'),
    [
        ('Quiet Harbour Days', 'like', 'like The Quiet Harbour 2'),
        ('The Harbour 2', 'shared_word', 'shares a word with The Quiet Harbour 2'),
        ('Nocturne 2', 'suggested_by', 'suggested by The Quiet Harbour 2'),
        ('Quiet Harbour 2', 'fits_history', 'fits your history'),
        ('Quiet Harbour 2, The (2018)', 'fits_history', 'fits your history'),
        ('THE QUIET HARBOUR 2.', 'fits_history', 'fits your history'),
        ('The Quiet Harbour 2: A Tale (Abridged)', 'fits_history', 'fits your history'),
    ],
)
def test_like_needs_two_telling_words_and_another_title(title, kind, reason):
    model = copy.deepcopy(trained())
    model.network.head.lin_out.bias.data += 50
    titles = {'a': 'The Quiet Harbour 2 /', 'b': f'{title} /'}
    titles |= {f'x{k}': f'The Word{k}' for k in range(20)}
    model.append(EVENTS[:0], {'item': [*titles], 'title': [*titles.values()]})
    rules = {'among': ['b'], 'skip_editions': False}
    (line,) = model.recommend(history=['a'], **rules).itertuples()
    assert (line.title, line.reason_kind, line.reason) == (title, kind, reason)
    similar = model.similar(['a'], among=['b'])['reason_kind'].tolist()
    is_alike = kind in ('like', 'shared_word')
    assert similar in ([[kind]] if is_alike else [[], ['goes_with']])


def test_numbering_packaging_and_small_words_are_not_telling():
    text = (
        'The Salt Box Set of Books II, Volume Two: A Novel, 3rd Edition S01E02 pt1 港'
    )
    assert [*filter(is_telling, split_words(text))] == ['salt', '港']


def test_the_named_item_keeps_all_digits_of_its_id():
    ids = [2**60 + 1, 2**60 + 3]
    items = {'item': ids, 'series': ['S', 'S'], 'position': [1, 2]}
    events = {'user': [0, 0, 1], 'item': [*ids, ids[0]]}
    model = untrained().fit(events, items, max_steps=1)
    frame = model.recommend([1, 2], k=1, min_support=1, on_unknown='ignore')
    assert frame['reason_item'].fillna(0).tolist() == [ids[0], 0]


def test_the_reason_is_the_entry_that_gave_most():
    model = copy.deepcopy(trained())
    head = model.network.head
    head.lin_out.bias.data -= 3  # So that some candidates lose to their base entry.
    frame = model.recommend(k=1000, min_support=1)
    query, table, candidates, catalogue = head_inputs(model)
    with torch.no_grad():
        base = head.base_logits(query, table, catalogue)
        own = head.candidate_logits(query, table, candidates)
    row, item = model.ids.user.find(frame['user']), model.ids.item.find(frame['item'])
    own = own[row].where(candidates.item[row] == item.view(-1, 1), -torch.inf)
    lead = own.amax(dim=1) - base[row, item]
    # "from" and "like" are left out, as they also word what an embedding decided, and
    # "next", which a rule gives.
    is_worded = frame['reason'].str.match('later|earlier|often').tolist()
    assert (lead[is_worded] > -1e-4).all() and any(is_worded)
    is_weak = lead.isfinite() & (lead < -1e-4)
    assert is_weak.any() and not is_weak[is_worded].any()


def test_the_last_item_is_a_cause_only_if_the_score_is_lower_without_it():
    model, count = copy.deepcopy(trained()), 0
    model.network.head.lin_out.bias.data -= 50  # So that the base logits decide.
    for weight in model.network.head.gate.parameters():
        weight.data.zero_()  # A shorter history also moves the trends' windows.
    for history in list(HISTORIES.values())[:8]:
        rules = NO_RULES | {'min_support': 1, 'skip_editions': False}
        with_it, without = (
            model.recommend(history=x, k=1000, **rules).set_index('item')
            for x in (history, history[:-1])
        )
        named = with_it[with_it['reason'].str.startswith('because')]
        title = ITEMS.set_index('item')['title'][history[-1]]
        assert set(named['reason']) <= {f'because you took {title}'}
        assert (named['score'] > without['score'][named.index]).all()
        count += len(named)
    assert count > 10


def test_where_the_trend_decides_the_reason_says_so():
    model = copy.deepcopy(trained())
    model.network.head.gate.bias.data += 10
    frame = model.recommend(k=3, min_support=1)
    assert frame['reason'].str.match('popular now|from').all()
    assert 'popular_with' in set(frame['reason_kind'])
    model.network.head.gate.bias.data -= 20
    frame = model.recommend(k=3, min_support=1)
    assert not frame['reason'].str.match('popular').any()


def test_one_person_who_repeats_a_pair_is_behind_no_reason():
    model = copy.deepcopy(trained())
    model.network.head.lin_out.bias.data += 50
    for people, reason in [
        (['ann'] * 4, 'fits your history'),
        (['bob'], 'because you took rare'),
        (['cy'], 'often taken after rare'),
    ]:
        time = model.events['time'].max() + 1 + np.arange(2 * len(people))
        pairs = {'user': np.repeat(people, 2), 'item': ['rare', 'odd'] * len(people)}
        model.append(pairs | {'time': time})
        frame = model.recommend(history=['rare'], among=['odd'], min_support=1)
        assert frame['reason'][0] == reason


@pytest.mark.parametrize(
    ('numbers', 'gap'),
    [
        ([2, 4], ' (the catalogue lacks #3)'),
        ([1.5, 5], ' (the catalogue lacks #2 to #4)'),
        ([1, 2.5], ' (the catalogue lacks #2)'),
        ([1, 1.5], ''),
        ([0, 1], ''),
        ([1977, 1980], ''),
    ],
)
def test_next_in_says_what_it_skips(numbers, gap):
    model = copy.deepcopy(trained())
    model.network.head.lin_out.bias.data += 50
    volumes = {'item': ['a', 'b'], 'series': ['S', 'S'], 'position': numbers}
    frame = model.append(EVENTS[:0], volumes).recommend(history=['a'], among=['b'])
    assert frame['reason'].tolist() == [f'next in S after a{gap}']


def test_no_item_that_was_rated_low_is_named():
    events = EVENTS.assign(rating=np.arange(len(EVENTS)) % 5 + 1)
    frame = untrained(max_epochs=1).fit(events, ITEMS).recommend(k=40)
    named = frame['reason'].str.extract(
        '(?:after|before|than|like|took|word with|suggested by) (.+)'
    )[0]
    frame = frame.assign(item=named.map(BY_TITLE['item'])).merge(events)
    assert set(frame['rating']) == {3, 4, 5}


def test_volumes_without_titles_are_named_by_their_ids():
    model = copy.deepcopy(trained())
    with torch.no_grad():
        model.network.head.lin_out.bias += 50
    names = ['one', 'two', 'three', 'four']
    model.append(
        EVENTS[:0], {'item': names, 'series': ['S'] * 4, 'position': [1, 2, 3, 4]}
    )
    frame = model.recommend(history=['two'], among=names, max_per_series=None)
    assert dict(zip(frame['item'], frame['reason'])) == {
        'one': 'earlier in S than two',
        'three': 'next in S after two',
        'four': 'later in S than two',
    }


def test_a_repeat_says_so():
    events = SyntheticSeries(40, 90, 800, repeat_prob=0.5).events
    frame = untrained(exclude_seen=False).fit(events).recommend()
    again = frame[frame['reason'] == 'you took it before']
    assert len(again) > 0
    assert {*zip(again['user'], again['item'])} <= {
        *zip(events['user'], events['item'])
    }


@pytest.mark.parametrize('who', [{}, {'history': ['i1']}])
def test_a_network_of_sub_graphs_claims_nothing_more(who):
    kinds = set(trained('paper').recommend(**who)['reason_kind'])
    assert kinds - {'popular', 'next_in_series'} == {'fits_history'}
