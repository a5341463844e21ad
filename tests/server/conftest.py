import gc
import socket
import threading
import time
from contextlib import ExitStack, contextmanager

import httpx
import pytest
import uvicorn
from shop import trained

from torch_geometric_hsal.server.app import UVICORN_OPTIONS, make_app
from torch_geometric_hsal.server.served import WatchedModel


@contextmanager
def serving(path, token=None):
    """A client of a real server, which runs on a thread and a loopback port."""
    app = make_app(WatchedModel(path, min_support=3), token)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, **UVICORN_OPTIONS))
    with socket.create_server(('127.0.0.1', 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f'http://127.0.0.1:{listener.getsockname()[1]}'
        (thread := threading.Thread(target=server.run, args=[[listener]])).start()
        try:
            with httpx.Client(base_url=url, trust_env=False, timeout=120) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope='module', autouse=True)
def quick_collections():
    """A server collects garbage when it stops, which would walk all imported code."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture(scope='module')
def client(tmp_path_factory):
    """Of the shop's model, for tests that change nothing."""
    trained().save(path := tmp_path_factory.mktemp('served') / 'shop.hsal')
    with serving(path) as client:
        yield client


@pytest.fixture
def path(tmp_path):
    trained().save(tmp_path / 'shop.hsal')
    return tmp_path / 'shop.hsal'


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setattr('torch_geometric_hsal.server.served.POLL_SECONDS', 0.02)
    with ExitStack() as servers:
        yield lambda *args: servers.enter_context(serving(*args))


@pytest.fixture
def serve_within():
    """For a test that stops the server itself, by leaving a `with` block."""
    return serving


@pytest.fixture
def wait_until():
    def wait(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    return wait
