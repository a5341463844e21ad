"""Who may ask. A list tells what someone has read."""

import ipaddress
import os
import secrets
from collections.abc import Collection

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

TOKEN_VARIABLE = 'HSAL_TOKEN'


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
    """Turns away those who may not ask `app`, before their body is read.

    Without a token, a request must be addressed to loopback. Otherwise any web page
    could read lists through a visitor's browser, by pointing its own name here.
    """

    def __init__(
        self, app: ASGIApp, token: str | None, open_paths: Collection[str]
    ) -> None:
        self._app, self._token, self._open_paths = app, token, open_paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope['type'] == 'http' and scope['path'] not in self._open_paths:
            refusal = self._refusal(Request(scope))
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, request: Request) -> Response | None:
        if self._token is None:
            if is_loopback(_without_port(request.headers.get('host', 'localhost'))):
                return None
            detail = f'Under any name but localhost, the server needs {TOKEN_VARIABLE}'
            return JSONResponse({'detail': detail}, 403)
        scheme, _, given = request.headers.get('authorization', '').partition(' ')
        is_right = secrets.compare_digest(given.strip().encode(), self._token.encode())
        if is_right and scheme.lower() == 'bearer':
            return None
        detail = "Send the server's token, as the header 'Authorization: Bearer TOKEN'"
        return JSONResponse({'detail': detail}, 401, {'WWW-Authenticate': 'Bearer'})


def _without_port(host: str) -> str:
    return host[1:].partition(']')[0] if host[:1] == '[' else host.partition(':')[0]
