import logging

import pytest

from torch_geometric_hsal import Recommender
from torch_geometric_hsal.server.guards import token_for

TOKEN, CARD = 'a-token-for-this-test', 'card-7f3a9c51'


@pytest.mark.parametrize('host', ['127.0.0.1', '127.0.0.2', '::1', 'localhost'])
def test_loopback_needs_no_token(host, monkeypatch):
    monkeypatch.delenv('HSAL_TOKEN', raising=False)
    assert token_for(host) is None


@pytest.mark.parametrize(
    'host', ['0.0.0.0', '::', '', '192.0.2.1', '127.0.0.1.invalid']
)
def test_any_other_address_does(host, monkeypatch):
    monkeypatch.setenv('HSAL_TOKEN', ' ')
    with pytest.raises(ValueError, match='set HSAL_TOKEN'):
        token_for(host)
    monkeypatch.setenv('HSAL_TOKEN', f'{TOKEN}\n')
    assert token_for(host) == TOKEN


def test_lists_need_the_token_and_the_page_asks_for_it(serve, path):
    client = serve(path, TOKEN)
    for wrong in [b'', b'Bearer', b'Bearer \xe9', f'Basic {TOKEN}', f'Bearer {TOKEN}x']:
        headers = {'authorization': wrong}
        for answer in (
            client.get('/recommend?user=u1', headers=headers),
            client.get('/recommend?user=nobody', headers=headers),
            client.get('/similar/?item=i1', headers=headers),
            client.post('/recommend', content='{', headers=headers),
        ):
            assert answer.status_code == 401
            assert answer.headers['www-authenticate'] == 'Bearer'
    headers = {'authorization': f'bearer {TOKEN}', 'host': 'library.invalid'}
    assert client.get('/recommend?user=u1', headers=headers).status_code == 200
    assert client.get('/health').status_code == client.get('/docs').status_code == 200
    paths = client.get('/openapi.json').json()['paths']
    assert paths['/similar']['get']['security'] == [{'HTTPBearer': []}]


@pytest.mark.parametrize(
    ('host', 'status'),
    [('localhost:8000', 200), ('[::1]:8000', 200), ('library.invalid:8000', 403)],
)
def test_without_a_token_only_loopbacks_names_are_answered(client, host, status):
    assert client.get('/similar?item=i1', headers={'host': host}).status_code == status


def test_the_log_holds_no_ids(serve, path, caplog, monkeypatch, wait_until):
    def fail(_, users, **__):
        raise RuntimeError(f'No list for {users[0]}')

    caplog.set_level(logging.INFO, 'uvicorn')
    client = serve(path)
    client.get(f'/recommend?user={CARD}')
    client.get(f'/recommend/{CARD}')
    client.post('/recommend', json={CARD: CARD})
    monkeypatch.setattr(Recommender, 'recommend', fail)
    answer = client.get(f'/recommend?user={CARD}&on_unknown=ignore')
    assert answer.status_code == 500 and CARD not in answer.text
    wait_until(lambda: 'GET /recommend 500' in caplog.text)
    for line in ('GET /recommend 404', 'GET - 404', 'POST /recommend 422', 'in fail'):
        assert line in caplog.text
    assert CARD not in caplog.text and '127.0.0.1' not in caplog.text
