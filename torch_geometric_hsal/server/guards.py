"""What surrounds the routes: access control, limits on a request, and the log.

A list tells what someone has read, so only the right clients may ask for one, and the
log holds no ids: no query, no body and no client's address.
"""

import asyncio
import ipaddress
import logging
import os
import secrets
import time
import traceback
from collections.abc import Collection

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

TOKEN_VARIABLE = 'HSAL_TOKEN'
MAX_BODY_BYTES = MAX_URL_BYTES = 2**20
MAX_HEADER_BYTES = 2**15
#: Of a URL. It is enough for all lists of ids at their limits.
MAX_PARAMETERS = 110_000
#: A client's time to send a request and read its answer. It counts from the connection
#: or from the answer before.
REQUEST_SECONDS = 20.0
#: The time that is left for that once the server has been told to stop.
SHUTDOWN_SECONDS = 3.0

_HEAD_LIMITS = (
    f'A URL may have {MAX_URL_BYTES:,} bytes and {MAX_PARAMETERS:,} parameters, and '
    f'the headers {MAX_HEADER_BYTES:,} bytes'
)

#: uvicorn sets it up in each worker. Despite its name, it takes all but the access log.
logger = logging.getLogger('uvicorn.error')


def is_loopback(host: str) -> bool:
    """Whether only this machine can reach the host. No name is looked up."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == 'localhost'


def token_for(host: str) -> str | None:
    """The environment's token, which a server on any host but loopback must have."""
    token = os.environ.get(TOKEN_VARIABLE, '').strip()
    if not token and not is_loopback(host):
        raise ValueError(
            f'other machines could reach {host!r}, and a list tells what someone has '
            f'read: set {TOKEN_VARIABLE} to a long random text, for clients to send as '
            f'a bearer token'
        )
    if not (token.isascii() and token.isprintable()):
        raise ValueError(f'{TOKEN_VARIABLE} must be one line of ASCII, as a header is')
    return token or None


class Guarded:
    """Refuses a request past the limits or without access, before its body is read."""

    def __init__(
        self, app: ASGIApp, token: str | None, open_paths: Collection[str]
    ) -> None:
        self._app, self._token, self._open_paths = app, token, open_paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope['type'] == 'http':
            refusal = _check_size(scope)
            # Nothing reads cookies, and Python unquotes one in quadratic time.
            scope['headers'] = [x for x in scope['headers'] if x[0] != b'cookie']
            if refusal is None and scope['path'] not in self._open_paths:
                refusal = _check_access(Request(scope), self._token)
        await (refusal or self._app)(scope, receive, send)


def _check_size(scope: Scope) -> Response | None:
    """h11's own limit holds only while a request is incomplete, so it is not exact."""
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


def _check_access(request: Request, token: str | None) -> Response | None:
    """Without a token, a request must be addressed to loopback.

    Otherwise any web page could read lists through a visitor's browser, by pointing its
    own domain at this machine (DNS rebinding).
    """
    if token is None:
        if is_loopback(_without_port(request.headers.get('host', 'localhost'))):
            return None
        detail = f'Under any name but localhost, the server needs {TOKEN_VARIABLE}'
        return JSONResponse({'detail': detail}, 403)
    scheme, _, given = request.headers.get('authorization', '').partition(' ')
    is_right = secrets.compare_digest(given.strip().encode(), token.encode())
    if is_right and scheme.lower() == 'bearer':
        return None
    detail = "Send the server's token, as the header 'Authorization: Bearer TOKEN'"
    return JSONResponse({'detail': detail}, 401, {'WWW-Authenticate': 'Bearer'})


def _without_port(host: str) -> str:
    return host[1:].partition(']')[0] if host[:1] == '[' else host.partition(':')[0]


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
        """Names the limits, as uvicorn also sends this for an oversized URL."""
        super().send_400_response(f'{msg} {_HEAD_LIMITS}.')

    def _start_timer(self) -> None:
        seconds = SHUTDOWN_SECONDS if self._is_stopping else REQUEST_SECONDS
        self._timer = self.loop.call_later(seconds, self.transport.abort)


def traced(error: BaseException) -> str:
    """An error's class and traceback, without its message, which could hold ids."""
    frames = ''.join(traceback.format_tb(error.__traceback__))
    return f'{type(error).__name__}\n{frames}'.rstrip()


class Logged:
    """Logs each request. Only the known `paths` are named: others may hold an id."""

    def __init__(self, app: ASGIApp, paths: Collection[str]) -> None:
        self._app, self._paths = app, paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope['type'] != 'http':
            return await self._app(scope, receive, send)
        start, status = time.perf_counter(), 500

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get('status', status)
            await send(message)

        try:
            await self._app(scope, receive, note_status)
        except Exception as error:  # Answered already. uvicorn would log its message.
            logger.error('A request failed with %s', traced(error))
        path = scope['path'] if scope['path'] in self._paths else '-'
        milliseconds = 1000 * (time.perf_counter() - start)
        logger.info('%.10s %s %d %.1f ms', scope['method'], path, status, milliseconds)
