import http.client
import socket
import time

from torch_geometric_hsal.server import guards
from torch_geometric_hsal.server.guards import (
    MAX_HEADER_BYTES,
    MAX_PARAMETERS,
    MAX_URL_BYTES,
)
from torch_geometric_hsal.server.schemas import MAX_LISTED

HALF_A_BODY = (
    b'POST /recommend HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n'
    b'Content-Length: 20\r\n\r\n{"user"'
)
STALLS = [b'', b'GET /health HTTP/1.1\r\nHo', HALF_A_BODY]


def connect(client, sent=b''):
    peer = socket.create_connection(('127.0.0.1', client.base_url.port), timeout=15)
    peer.sendall(sent)
    return peer


def get(peer, url, header='a'):
    """The status of a request that is sent in pieces."""
    head = f'GET {url} HTTP/1.1\r\nHost: localhost\r\nX: {header}\r\n\r\n'.encode()
    for start in range(0, len(head), 20_000):
        peer.sendall(head[start : start + 20_000])
        time.sleep(0.001)
    with http.client.HTTPResponse(peer) as answer:
        answer.begin()
        answer.read()
        return answer.status


def test_a_long_url_arrives_whole_up_to_its_limits(client):
    url = '/recommend?user=u1' + '&among=not-known-here' * (MAX_LISTED - 100)
    url = (url + '&exclude=').ljust(MAX_URL_BYTES, 'x')
    with connect(client) as peer:
        assert get(peer, url, 'a' * (MAX_HEADER_BYTES - 100)) == 200
        assert get(peer, url + 'x') == 414
        assert get(peer, '/health?' + '&' * MAX_PARAMETERS) == 414
        assert get(peer, '/health', 'a' * MAX_HEADER_BYTES) == 431


def test_a_stalled_client_is_dropped_and_a_busy_one_is_not(serve, path, monkeypatch):
    client = serve(path)
    client.get('/health')
    monkeypatch.setattr(guards, 'REQUEST_SECONDS', 1)
    stalled = [connect(client, sent) for sent in STALLS]
    with connect(client) as busy:
        for _ in range(12):
            assert get(busy, '/health') == 200
            time.sleep(0.1)
        busy.sendall(STALLS[1])
        for peer in [*stalled, busy]:
            with peer:
                assert peer.recv(1) == b''


def test_a_stalled_client_does_not_keep_the_server_running(
    serve_within, path, monkeypatch, caplog
):
    monkeypatch.setattr(guards, 'REQUEST_SECONDS', 60)
    monkeypatch.setattr(guards, 'SHUTDOWN_SECONDS', 0.1)
    start = time.monotonic()
    with serve_within(path) as client:
        stalled = [connect(client, sent) for sent in STALLS]
        client.get('/health')
    assert time.monotonic() - start < guards.REQUEST_SECONDS
    for peer in stalled:
        with peer:
            assert peer.recv(1) == b''
    assert not [x for x in caplog.records if x.levelname == 'ERROR']
