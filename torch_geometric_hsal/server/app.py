"""The routes, and running them under uvicorn in one process or several."""

import json
import os
from collections import Counter
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any

import torch
import uvicorn
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Security
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from fastapi.security import HTTPBearer
from pydantic import BaseModel
from starlette.types import ASGIApp

from .. import __version__
from ..recommender.scores import ScoreOverflowError
from .batches import Batches
from .guards import (
    MAX_BODY_BYTES,
    MAX_HEADER_BYTES,
    MAX_URL_BYTES,
    Guarded,
    Logged,
    TimedProtocol,
    token_for,
)
from .schemas import (
    MAX_NAMES,
    Answer,
    Health,
    RecommendRequest,
    Refusal,
    Shelf,
    SimilarRequest,
    UpNextRequest,
    describe,
)
from .served import Served, UnknownIdError, WatchedModel, release_memory

UVICORN_OPTIONS: dict[str, Any] = {
    # Both would write URLs, with their ids, to the log.
    'access_log': False,
    'ws': 'none',
    'lifespan': 'on',
    'http': TimedProtocol,
    # More than both limits, as the method and the version count too.
    'h11_max_incomplete_event_size': MAX_URL_BYTES + 2 * MAX_HEADER_BYTES,
    # A worker is silent for long while it imports torch or loads a large model.
    'timeout_worker_healthcheck': 300,
}
#: uvicorn starts a worker from a function's name, so this variable has its arguments.
_ARGUMENTS = 'HSAL_WORKER_ARGUMENTS'

#: These need no token: they hold no user data, and a browser must load the OpenAPI page
#: before a token can be typed into it.
_OPEN_PATHS = ('/health', '/docs', '/openapi.json')
_LIST_PATHS = ('/recommend', '/up-next', '/similar')
_REFUSALS: dict[int | str, dict[str, Any]] = {
    404: {'model': Refusal, 'description': 'An id is unknown.'},
    422: {'model': Refusal, 'description': 'The request is wrong, or past a limit.'},
}
_REPEATABLE = {'history', 'recent', 'among', 'exclude', 'where'}


def serve(
    path: Path,
    host: str,
    port: int,
    workers: int,
    min_support: int,
    memory_map: Path | None = None,
) -> None:
    """Serves until it is interrupted. A bad host or model file raises at once."""
    token_for(host)
    if workers > 1:  # Or each worker would fail with a traceback of its own.
        Served(path, min_support, memory_map)
        release_memory()
    folder = memory_map and str(memory_map)
    os.environ[_ARGUMENTS] = json.dumps([str(path), host, min_support, folder])
    name = f'{__name__}:{worker_app.__name__}'
    uvicorn.run(
        name, factory=True, host=host, port=port, workers=workers, **UVICORN_OPTIONS
    )


def worker_app() -> ASGIApp:
    """The application of one process."""
    path, host, min_support, folder = json.loads(os.environ[_ARGUMENTS])
    torch.set_num_threads(1)  # One list is too little work to share.
    return make_app(WatchedModel(Path(path), min_support, folder), token_for(host))


def make_app(model: WatchedModel, token: str | None) -> ASGIApp:
    """The application, which follows the model's file for as long as it runs."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with model.watching():
            yield

    app = FastAPI(
        title='hsal',
        summary='What a user takes next, and what is like an item.',
        version=__version__,
        lifespan=lifespan,
        redoc_url=None,
        max_body_size=MAX_BODY_BYTES,
        telemetry={'exclude': lambda _: True},  # Its traces would hold the ids.
        exception_handlers={RequestValidationError: _refuse},
    )
    # `Guarded` checks the token. This only has the OpenAPI page ask for it.
    bearer = [Security(HTTPBearer(auto_error=False))] if token else []
    app.include_router(_lists(model), dependencies=bearer, responses=_REFUSALS)

    @app.get('/health')
    async def health() -> Health:
        """Says which model answers."""
        return model.health

    return Logged(Guarded(app, token, _OPEN_PATHS), _OPEN_PATHS + _LIST_PATHS)


def _lists(model: WatchedModel) -> APIRouter:
    """The routes are `async` so that the model runs on the event loop.

    A request is a few milliseconds of Python, so threads would only contend for the
    GIL.
    """
    router, checked = APIRouter(), [Depends(_check_names)]
    batches = Batches()

    def respond(route: str, asked: Any) -> Awaitable[Response]:
        return _respond(batches.answer(model.served, route, asked))

    @router.get('/recommend', response_model=Answer, dependencies=checked)
    async def recommend(asked: Annotated[RecommendRequest, Query()]) -> Response:
        """The best items for a user or a history. A list repeats its parameter."""
        return await respond('recommend', asked)

    @router.post('/recommend', response_model=Answer)
    async def recommend_by_body(asked: RecommendRequest) -> Response:
        """The same, for long lists and to keep ids out of URLs."""
        return await respond('recommend', asked)

    @router.get('/up-next', response_model=Shelf, dependencies=checked)
    async def up_next(asked: Annotated[UpNextRequest, Query()]) -> Response:
        """The next volume of each series that a user or a history follows."""
        return await respond('up_next', asked)

    @router.post('/up-next', response_model=Shelf)
    async def up_next_by_body(asked: UpNextRequest) -> Response:
        """The same, for long lists and to keep ids out of URLs."""
        return await respond('up_next', asked)

    @router.get('/similar', response_model=Answer, dependencies=checked)
    async def similar(asked: Annotated[SimilarRequest, Query()]) -> Response:
        """The items most like one."""
        return await respond('similar', asked)

    @router.post('/similar', response_model=Answer)
    async def similar_by_body(asked: SimilarRequest) -> Response:
        """The same, for long lists."""
        return await respond('similar', asked)

    return router


async def _respond(answer: Awaitable[BaseModel]) -> Response:
    try:
        text = (await answer).model_dump_json()
    except ScoreOverflowError:  # The model's fault, and not the client's: a 500.
        raise
    except UnknownIdError as error:
        raise HTTPException(404, str(error)) from None
    except ValueError as error:
        raise HTTPException(422, str(error)) from None
    return Response(text, 200, {'Cache-Control': 'no-store'}, 'application/json')


async def _check_names(request: Request) -> None:
    """Refuses repeated names, and many: FastAPI rereads the query for each name."""
    counts = Counter(name for name, _ in request.query_params.multi_items())
    if len(counts) > MAX_NAMES:
        raise HTTPException(422, f'query: over {MAX_NAMES} names, most of them unknown')
    known = RecommendRequest.model_fields | SimilarRequest.model_fields
    for name, count in counts.items():
        if count > 1 and name not in _REPEATABLE:  # FastAPI would take the last value.
            problem = 'give it once' if name in known else 'unknown parameter'
            raise HTTPException(422, f'{name:.60}: {problem}')


async def _refuse(_: Request, error: RequestValidationError) -> Response:
    detail = describe(error.errors())
    if isinstance(error.body, bytes):  # FastAPI has not taken it for JSON.
        detail = (
            "Send the body as JSON, with the header 'Content-Type: application/json'"
        )
    return JSONResponse({'detail': detail}, 422)
