import copy
import re

import pytest
import torch
from shop import tables, trained, untrained

from torch_geometric_hsal import SyntheticSeries
from torch_geometric_hsal.candidates.cooccurrence import CoOccurrence
from torch_geometric_hsal.data.words import split_words

EVENTS, ITEMS = tables()
BY_TITLE = ITEMS.set_index('title')
HISTORIES = EVENTS.groupby('user')['item'].agg(list).to_dict()
FORMS = {
    'next': 'next in (.+) after (.+)',
    'later': 'later in (.+) than (.+)',
    'earlier': 'earlier in (.+) than (.+)',
    'group': 'from (.+?), like (.+)',
    'often': 'often taken (after|before) (.+)',
    'like': '(like) (.+)',
    'once': '(taken) by someone who took (.+)',
}


def test_every_reason_is_borne_out_by_the_tables():
    met, frame = set(), trained().recommend(k=1000, max_per_series=None)
    for row in frame[frame['reason'] != 'fits your history'].itertuples():
        ((form, match),) = [
            (form, match)
            for form, pattern in FORMS.items()
            if (match := re.fullmatch(pattern, row.reason))
        ]
        word, source, item = match[1], BY_TITLE.loc[match[2]], BY_TITLE.loc[row.title]
        assert source['item'] in HISTORIES[row.user]
        gaps = [
            history.index(row.item) - history.index(source['item'])
            for history in HISTORIES.values()
            if row.item in history and source['item'] in history
        ]
        if form == 'group':
            assert word == source['group'] == item['group']
        elif form == 'often':
            way = 1 if word == 'after' else -1
            assert sum(0 < way * gap <= CoOccurrence.reach for gap in gaps) >= 3
        elif form == 'like':
            texts = (f'{x.name} {x["group"]}' for x in (source, item))
            assert set.intersection(*(set(split_words(text)) for text in texts))
        elif form == 'once':
            assert gaps
        else:
            ahead = item['position'] - source['position']
            assert word == source['series'] == item['series']
            assert {'next': ahead == 1, 'later': ahead > 1, 'earlier': ahead < 0}[form]
        met.add(word if form == 'often' else form)
    assert met >= {'next', 'later', 'group', 'after', 'before', 'once', 'like'}


def test_the_reason_is_the_entry_that_gave_most():
    model, inputs = copy.deepcopy(trained()), []
    head = model.network.head
    head.lin_out.bias.data -= 3  # So that some candidates lose to their base entry.
    with head.register_forward_pre_hook(lambda _, args: inputs.append(args)):
        frame = model.recommend(k=1000)
    ((query, table, candidates, catalogue, _),) = inputs
    with torch.no_grad():
        base = head.base_logits(query, table, catalogue)
        own = head.candidate_logits(query, table, candidates)
    row, item = model.ids.user.find(frame['user']), model.ids.item.find(frame['item'])
    own = own[row].where(candidates.item[row] == item.view(-1, 1), -torch.inf)
    lead = own.amax(dim=1) - base[row, item]
    is_plain = torch.tensor((frame['reason'] == 'fits your history').to_numpy())
    assert (lead[is_plain] < 1e-4).all() and (lead[~is_plain] > -1e-4).all()
    assert lead[is_plain].isfinite().any() and not is_plain.all()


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
def test_a_network_without_the_head_claims_nothing_more(who):
    assert set(trained('paper').recommend(**who)['reason']) == {'fits your history'}
