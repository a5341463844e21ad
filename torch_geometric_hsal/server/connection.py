"""Limits on a request before FastAPI reads it: its time, its URL and its headers."""

import asyncio

from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from .schemas import MAX_HEADER_BYTES, MAX_PARAMETERS, MAX_URL_BYTES

#: The time for a request and its answer, from the connection or the answer before.
REQUEST_SECONDS = 20.0
#: The time that is left for them once the server has been told to stop.
SHUTDOWN_SECONDS = 3.0

_HEAD_LIMITS = (
    f'A URL may have {MAX_URL_BYTES:,} bytes and {MAX_PARAMETERS:,} parameters, and '
    f'the headers {MAX_HEADER_BYTES:,} bytes'
)


class TimedProtocol(H11Protocol):
    """Drops a client that is too slow, in sending or in reading.

    uvicorn only times the silence between two requests.
    """

    _is_stopping = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_timer()

    def on_response_complete(self) -> None:
        if not self._is_stopping:
            self._timer.cancel()
            self._start_timer()
        super().on_response_complete()

    def shutdown(self) -> None:
        self._is_stopping = True
        self._timer.cancel()
        self._start_timer()
        super().shutdown()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def send_400_response(self, msg: str) -> None:
        """uvicorn answers so too when h11 has had too much of a URL and headers."""
        super().send_400_response(f'{msg} {_HEAD_LIMITS}.')

    def _start_timer(self) -> None:
        seconds = SHUTDOWN_SECONDS if self._is_stopping else REQUEST_SECONDS
        self._timer = self.loop.call_later(seconds, self.transport.abort)


class HeadLimited:
    """Refuses a URL or headers past their limits, before `app` parses them.

    h11's own limit holds only for a request that is still incomplete, so it depends on
    how the network has cut it up.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope['type'] == 'http':
            refusal = _refusal(scope)
            # Nothing reads cookies, and Python unquotes one in quadratic time.
            scope['headers'] = [x for x in scope['headers'] if x[0] != b'cookie']
        await (refusal or self._app)(scope, receive, send)


def _refusal(scope: Scope) -> Response | None:
    query = scope['query_string']
    url_bytes = len(scope['raw_path']) + len(b'?') + len(query)
    if url_bytes > MAX_URL_BYTES or query.count(b'&') >= MAX_PARAMETERS:
        return JSONResponse({'detail': _HEAD_LIMITS}, 414)
    lines = (
        len(name) + len(value) + len(b': \r\n') for name, value in scope['headers']
    )
    if sum(lines) > MAX_HEADER_BYTES:
        return JSONResponse({'detail': _HEAD_LIMITS}, 431)
    return None
