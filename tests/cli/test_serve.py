import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

pytestmark = pytest.mark.usefixtures('in_library')


@pytest.fixture
def never_listens(monkeypatch):
    monkeypatch.setattr('uvicorn.run', lambda *_, **__: pytest.fail('It would listen'))
    monkeypatch.delenv('HSAL_TOKEN', raising=False)


@pytest.mark.usefixtures('never_listens')
@pytest.mark.parametrize(
    ('arguments', 'status', 'message'),
    [
        ('library.hsal --host 0.0.0.0', 1, 'set HSAL_TOKEN'),
        ('library.hsal --port 65536', 2, 'no port'),
        ('loans.csv --workers 2', 1, 'not a model file'),
    ],
)
def test_refusals_take_one_line(refuse, arguments, status, message):
    assert message in refuse(f'serve {arguments}', status)


@pytest.mark.usefixtures('never_listens')
def test_it_names_the_extra(refuse, monkeypatch):
    monkeypatch.setitem(sys.modules, 'fastapi', None)
    assert '[serve]' in refuse('serve library.hsal')


@pytest.mark.slow
def test_workers_serve_with_the_token_and_end_on_an_interrupt(monkeypatch):
    monkeypatch.setenv('HSAL_TOKEN', token := 'a-token-for-this-test')
    command = [sys.executable, '-m', 'torch_geometric_hsal.cli', 'serve']
    command += [Path('library.hsal'), '--port', '0', '--workers', '2']
    command += ['--memory-map', '.']
    pipes = {'stdout': subprocess.PIPE, 'stderr': subprocess.STDOUT}
    with subprocess.Popen(command, text=True, **pipes) as server:
        try:
            log = ''
            while log.count('startup complete') < 2:
                log += (line := server.stdout.readline())
                assert line and 'Traceback' not in line, log
            assert len([*Path().glob('*/*.map')]) == 1
            url = re.search(r'http://127\.0\.0\.1:\d+', log)[0] + '/recommend?user=007'
            statuses = [
                httpx.get(url, headers=headers, trust_env=False, timeout=60).status_code
                for headers in ({}, {'authorization': f'Bearer {token}'})
            ]
        finally:
            server.send_signal(signal.SIGINT)
        log += server.stdout.read()
    assert (statuses, server.returncode) == ([401, 200], 0)
    assert 'GET /recommend 200' in log and not [*Path().glob('*/*.map')]
    assert 'user=' not in log and token not in log and 'Traceback' not in log
