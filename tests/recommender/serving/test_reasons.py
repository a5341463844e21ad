import copy
import re

import numpy as np
import pytest
import torch
from shop import head_inputs, tables, trained, untrained

from torch_geometric_hsal import SyntheticSeries
from torch_geometric_hsal.candidates.cooccurrence import CoOccurrence
from torch_geometric_hsal.events.words import split_words

EVENTS, ITEMS = tables()
BY_TITLE = ITEMS.set_index('title')
HISTORIES = EVENTS.groupby('user')['item'].agg(list).to_dict()
NO_RULES = {'skip_unbegun': False, 'max_per_series': None}
NAMELESS = ['fits your history', 'popular now', 'popular']
FORMS = {
    'next': 'next in (.+) after (.+)',
    'later': 'later in (.+) than (.+)',
    'earlier': 'earlier in (.+) than (.+)',
    'group': 'from (.+?), like (.+)',
    'often': 'often taken (after|before) (.+)',
    'like': '(like) (.+)',
    'cause': '(because) you took (.+)',
    'others': '(taken) by others who took (.+)',
    'popular': '(popular) now, also with those who took (.+)',
}


def test_every_reason_is_borne_out_by_the_tables():
    met, frame = set(), trained().recommend(k=1000, max_per_series=None)
    for row in frame[~frame['reason'].isin(NAMELESS)].itertuples():
        ((form, match),) = [
            (form, match)
            for form, pattern in FORMS.items()
            if (match := re.fullmatch(pattern, row.reason))
        ]
        word, source, item = match[1], BY_TITLE.loc[match[2]], BY_TITLE.loc[row.title]
        assert source['item'] in HISTORIES[row.user]
        gaps = [
            history.index(row.item) - history.index(source['item'])
            for user, history in HISTORIES.items()
            if user != row.user and row.item in history and source['item'] in history
        ]
        if form == 'group':
            assert word == source['group'] == item['group']
        elif form == 'often':
            way = 1 if word == 'after' else -1
            assert sum(0 < way * gap <= CoOccurrence.reach for gap in gaps) >= 3
        elif form == 'like':
            texts = (f'{x.name} {x["group"]}' for x in (source, item))
            assert set.intersection(*(set(split_words(text)) for text in texts))
        elif form in ('cause', 'others', 'popular'):
            assert len(gaps) >= 3
        else:
            ahead = item['position'] - source['position']
            assert word == source['series'] == item['series']
            assert {'next': ahead == 1, 'later': ahead > 1, 'earlier': ahead < 0}[form]
        met.add(word if form == 'often' else form)
    assert met >= {
        'next',
        'later',
        'group',
        'after',
        'before',
        'like',
        'cause',
        'others',
    }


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
    # "from" is left out, as it also words what an embedding decided.
    is_worded = frame['reason'].str.match('next|later|earlier|often|like').tolist()
    assert (lead[is_worded] > -1e-4).all() and any(is_worded)
    is_weak = lead.isfinite() & (lead < -1e-4)
    assert is_weak.any() and not is_weak[is_worded].any()


def test_the_last_item_is_a_cause_only_if_the_score_is_lower_without_it():
    model, count = copy.deepcopy(trained()), 0
    model.network.head.lin_out.bias.data -= 50  # So that the base logits decide.
    for weight in model.network.head.gate.parameters():
        weight.data.zero_()  # A shorter history also moves the trends' windows.
    for history in list(HISTORIES.values())[:8]:
        with_it, without = (
            model.recommend(history=x, k=1000, min_support=1, **NO_RULES).set_index(
                'item'
            )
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
    assert 'popular now' in set(frame['reason'])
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
    named = frame['reason'].str.extract('(?:after|before|than|like|took) (.+)')[0]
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
    reasons = set(trained('paper').recommend(**who)['reason'])
    assert reasons - {'popular'} == {'fits your history'}
