import asyncio
import copy
import json

import httpx
import pandas as pd
import pytest
from shop import tables, trained, untrained

from torch_geometric_hsal import Recommender
from torch_geometric_hsal.server.app import make_app
from torch_geometric_hsal.server.guards import MAX_BODY_BYTES
from torch_geometric_hsal.server.served import WatchedModel

MIDDLE = int(tables()[0]['time'].median())
RULES = [
    {},
    {'k': 3, 'max_per_group': 1},
    {
        'among': ['i1', 'i2', 'i30', 'i31', 'not yet known'],
        'exclude': ['i2', 'nor this'],
    },
    {'where': ['position>=2', 'position<4'], 'skip_unbegun': False},
    {'max_per_series': 1},
]


def as_answer(table):
    cells = table.iloc[:, 1:].astype(object)
    lines = cells.where(cells.notna(), None).to_dict('records')
    return {
        'items': [line | {'score': round(line['score'], 4)} for line in lines],
        'shortened': bool(table.attrs['shortened']),
    }


def both_ways(client, route, asked):
    by_url, by_body = client.get(route, params=asked), client.post(route, json=asked)
    assert (by_url.status_code, by_url.json()) == (by_body.status_code, by_body.json())
    return by_url


@pytest.mark.parametrize(
    'asked',
    [
        *({'user': 'u5'} | rules for rules in RULES),
        {'user': 'u5', 'recent': ['i7', 'i8'], 'novelty': 0.5, 'exclude_seen': False},
        {'history': ['i7', 'i8']},
        {'user': 'u5', 'skip_editions': False, 'k': 100},
        {'user': 'u5', 'at': MIDDLE},
        {'user': 'u5', 'at': str(pd.Timestamp(MIDDLE, unit='s'))},
        {'user': 'nobody', 'on_unknown': 'ignore'},
    ],
)
def test_recommend_gives_the_models_list(client, asked):
    answer = both_ways(client, '/recommend', asked)
    asked = {'on_unknown': 'ignore'} | asked
    users = [asked.pop('user')] if 'user' in asked else None
    assert answer.json() == as_answer(trained().recommend(users, **asked))
    assert answer.json()['items']
    assert answer.headers['cache-control'] == 'no-store'


@pytest.mark.parametrize(
    ('route', 'subject', 'ids'),
    [
        ('recommend', 'user', ['u5', 'u9', 'u5', 'u2', 'nobody']),
        ('up_next', 'user', ['u5', 'u9', 'u5', 'u2', 'nobody']),
        ('similar', 'item', ['i5', 'i9', 'i5', 'i2', 'nothing']),
    ],
)
def test_requests_that_wait_together_get_their_own_answers(
    client, path, monkeypatch, route, subject, ids
):
    options = [
        *RULES[:3],
        {'where': ['colour=red']},
        {'on_unknown': 'ignore', 'k': 100},
    ]
    asked = [{subject: x} | rules for x in ids for rules in options]
    url, app = '/' + route.replace('_', '-'), make_app(WatchedModel(path, 3), None)
    alone = [client.post(url, json=x) for x in asked]
    calls, method = [], getattr(Recommender, route)
    monkeypatch.setattr(
        Recommender, route, lambda *x, **y: calls.append(1) or method(*x, **y)
    )

    async def at_once():
        link = httpx.ASGITransport(app)
        async with httpx.AsyncClient(
            transport=link, base_url='http://localhost'
        ) as own:
            return await asyncio.gather(*(own.post(url, json=x) for x in asked))

    for one, other in zip(alone, asyncio.run(at_once())):
        assert one.status_code == other.status_code
        one, other = one.json(), other.json()
        lines = [pytest.approx(x, abs=2e-4) for x in one.pop('items', [])]
        assert (other.pop('items', []), other) == (lines, one)
    assert {x.status_code for x in alone} == {200, 404, 422}
    assert len(calls) == len(options) + 1


@pytest.mark.parametrize('rules', RULES)
def test_similar_gives_the_models_list(client, rules):
    answer = both_ways(client, '/similar', {'item': 'i3'} | rules).json()
    assert answer == as_answer(trained().similar(['i3'], on_unknown='ignore', **rules))
    assert answer['items']


def test_none_lifts_a_cap_and_null_means_the_default(client):
    asked = {'user': 'u5', 'k': 100, 'skip_unbegun': False}
    usual = both_ways(client, '/recommend', asked).json()
    lifted = both_ways(client, '/recommend', asked | {'max_per_series': 'none'}).json()
    expected = trained().recommend(['u5'], 100, skip_unbegun=False, max_per_series=None)
    assert usual != lifted == as_answer(expected)
    nulls = dict.fromkeys(['max_per_series', 'at', 'novelty', 'among'])
    assert client.post('/recommend', json=asked | nulls).json() == usual


@pytest.mark.parametrize(
    ('route', 'asked', 'status', 'cause'),
    [
        ('/recommend', {}, 422, "either 'user' or 'history'"),
        ('/recommend', {'user': 'u1', 'history': ['i1']}, 422, "either 'user' or"),
        ('/recommend', {'user': 'nobody'}, 404, "Unknown user 'nobody'"),
        ('/recommend', {'history': ['i1', 'x']}, 404, "Unknown item 'x'"),
        ('/recommend', {'user': 'u1', 'recent': ['x']}, 404, "Unknown item 'x'"),
        ('/recommend', {'user': 'u1', 'k': 101}, 422, 'k: Input should be less'),
        ('/recommend', {'user': 'u1', 'k': 'ten'}, 422, 'k: Input should be a valid'),
        ('/recommend', {'user': 'u1', 'novelty': 'nan'}, 422, 'novelty: '),
        ('/recommend', {'user': 'u1', 'at': 'soon'}, 422, 'a number or a date'),
        ('/recommend', {'user': 'u1', 'at': '9' * 400}, 422, 'a number or a date'),
        ('/recommend', {'user': 'u1', 'at': ''}, 422, 'a number or a date'),
        ('/recommend', {'user': 'u1', 'max_per_series': 0}, 422, 'greater than'),
        ('/similar', {'item': 'i1', 'skip_editions': False}, 422, 'Extra'),
        ('/recommend', {'user': 'u1', 'exlude': 'i1'}, 422, 'exlude: Extra'),
        ('/recommend', {'history': ['i1'] * 1001}, 422, 'at most 1000'),
        ('/recommend', {'user': 'u1', 'min_support': 2}, 422, 'min_support: Extra'),
        ('/recommend', {'user': 'u1', 'where': ['age<9']}, 422, "the column 'age'"),
        ('/recommend', {'user': 'u' * 1000}, 404, 'Unknown user'),
        ('/recommend', {'user': 'u' * 1001}, 422, 'user: String should have at most'),
        *(
            ('/recommend', {'user': 'u1', name: ['a=' + 'a' * 999]}, 422, '1000 char')
            for name in ('history', 'recent', 'among', 'exclude', 'where')
        ),
        ('/similar', {'item': 'i' * 1001}, 422, 'item: String should have at most'),
        ('/similar', {}, 422, 'item: Field required'),
        ('/similar', {'item': 'x'}, 404, "Unknown item 'x'"),
        ('/similar', {'item': 'i1', 'min_support': 1}, 422, 'min_support: Extra'),
        ('/similar', {'item': 'i1', 'where': ['cheap']}, 422, 'such as language=de'),
    ],
)
def test_a_bad_request_is_told_its_cause(client, route, asked, status, cause):
    answer = both_ways(client, route, asked)
    assert answer.status_code == status
    assert cause in answer.json()['detail']


def test_unknown_names_get_a_short_refusal(client):
    many, long = {f'x{n}': 1 for n in range(101)}, {'x' * 5000: 1}
    for asked, cause in [(many, 'over 100 names'), (long, 'Extra inputs')]:
        by_url = client.get('/recommend', params=asked)
        for answer in (by_url, client.post('/recommend', json=asked)):
            assert answer.status_code == 422
            assert cause in answer.text and len(answer.text) < 200


@pytest.mark.parametrize(
    'kind', ['', 'text/plain', 'application/x-www-form-urlencoded']
)
def test_json_without_its_content_type_is_told_so(client, kind):
    headers = {'content-type': kind} if kind else {}
    answer = client.post('/recommend', content='{"user": "u1"}', headers=headers)
    assert answer.status_code == 422
    assert 'Content-Type: application/json' in answer.json()['detail']


def test_a_repeated_user_is_refused(client):
    answer = client.get('/recommend?user=u1&user=u2')
    assert (answer.status_code, answer.json()) == (
        422,
        {'detail': 'user: give it once'},
    )


@pytest.mark.parametrize(
    'body',
    [
        *(b'', b'{"user": ', b'[]', b'\xff\xfe', b'{"user": ["u1"]}', b'[' * 5000),
        *(b'{"user": "u1", "novelty": NaN}', rb'{"user": "\ud800"}', rb'{"\ud800": 1}'),
        rb'{"user": "u1", "where": ["\ud800=1"]}',
    ],
    ids=lambda body: ascii(body[:40]),
)
def test_a_broken_body_is_the_clients_fault(client, body):
    headers = {'content-type': 'application/json'}
    answer = client.post('/recommend', content=body, headers=headers)
    assert answer.status_code in (400, 404, 422)
    assert answer.json()['detail']


@pytest.mark.parametrize('has_length', [True, False])
@pytest.mark.parametrize(('extra', 'status'), [(0, 200), (1, 413)])
def test_the_limit_on_a_body(client, has_length, extra, status):
    body = json.dumps({'user': 'u1'}).encode().ljust(MAX_BODY_BYTES + extra)
    headers = {'content-type': 'application/json'}
    content = body if has_length else iter([body])
    answer = client.post('/recommend', content=content, headers=headers)
    assert answer.status_code == status


def test_ids_are_text_whatever_their_type(serve, tmp_path):
    long = 2**60 + 1
    rows = [(user, item) for user in (4711, 2, 3, 4) for item in (long, 5)]
    events = pd.DataFrame([*rows, (7, 5)], columns=['user', 'item'])
    untrained(max_epochs=1).fit(events).save(tmp_path / 'numbers.hsal')
    client = serve(tmp_path / 'numbers.hsal')
    for user in (7, '7'):
        (entry,) = both_ways(client, '/recommend', {'user': user}).json()['items']
        assert (entry['item'], entry['title']) == (str(long), None)
    assert both_ways(client, '/similar', {'item': long}).json()['items']
    refusal = client.get('/recommend?user=ann').json()
    assert refusal == {'detail': "Unknown user 'ann'"}  # It names no real one.


def test_nothing_rests_on_one_reader(serve, path):
    new = {'user': ['bea', 'bea'], 'item': ['Bees', 'Debt'], 'time': [2 * 10**9] * 2}
    model = copy.deepcopy(trained())
    model.append(pd.DataFrame(new).assign(time=model.events['time'].max())).save(path)
    client = serve(path)
    unprotected = model.recommend(history=['Bees'], k=100, min_support=1)
    assert 'Debt' in unprotected['item'].tolist()
    assert 'Debt' not in client.get('/recommend?history=Bees&k=100').text
    assert client.get('/similar?item=Bees').json()['items'] == []


def test_the_openapi_page_has_the_routes_and_their_limits(client):
    assert '/openapi.json' in client.get('/docs').text
    paths = client.get('/openapi.json').json()['paths']
    assert set(paths) == {'/recommend', '/up-next', '/similar', '/health'}
    parameters = {x['name']: x for x in paths['/recommend']['get']['parameters']}
    assert parameters['k']['schema']['maximum'] == 100


@pytest.mark.parametrize(
    'asked', [{'user': 'u5'}, {'user': 'u7', 'k': 1, 'at': MIDDLE}]
)
def test_up_next_gives_the_models_shelf(client, asked):
    lines = both_ways(client, '/up-next', asked).json()['items']
    table = trained().up_next([asked['user']], asked.get('k', 10), at=asked.get('at'))
    table = table.drop(columns='user').astype({'series': str})
    assert lines and lines == table.to_dict('records')
    assert client.get('/up-next', params=asked | {'novelty': 1}).status_code == 422
    assert client.get('/up-next', params={'user': 'nobody'}).status_code == 404


def test_a_withdrawn_item_is_on_no_routes_list(client, path, serve):
    before = client.get('/up-next', params={'user': 'u5'}).json()['items'][0]
    item = before['item']
    change = {'item': [item], 'withdrawn': [True]}
    Recommender.load(path).append(tables()[0][:0], change).save(path)
    withdrawn = serve(path)
    for route, asked in [
        ('/up-next', {'user': 'u5'}),
        ('/recommend', {'user': 'u5'}),
        ('/similar', {'item': before['reason_item']}),
    ]:
        for server, length in [(client, 1), (withdrawn, 0)]:
            answer = both_ways(server, route, asked | {'among': [item]})
            assert len(answer.json()['items']) == length
