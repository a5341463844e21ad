"""The server's log, which holds no ids: no query, no body and no client's address."""

import logging
import time
import traceback
from collections.abc import Collection

from starlette.types import ASGIApp, Message, Receive, Scope, Send

#: uvicorn sets it up in each worker. Despite its name, it takes all but the access log.
logger = logging.getLogger('uvicorn.error')


def traced(error: BaseException) -> str:
    """An error's class and place. Its message could quote a request."""
    frames = ''.join(traceback.format_tb(error.__traceback__))
    return f'{type(error).__name__}\n{frames}'.rstrip()


class Logged:
    """Writes a line for each request to `app`. Any path but these may hold an id."""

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
        except Exception as error:  # It has been answered; uvicorn would print it all.
            logger.error('A request failed with %s', traced(error))
        path = scope['path'] if scope['path'] in self._paths else '-'
        milliseconds = 1000 * (time.perf_counter() - start)
        logger.info('%.10s %s %d %.1f ms', scope['method'], path, status, milliseconds)
