"""The routes."""

from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Security
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from fastapi.security import HTTPBearer
from starlette.types import ASGIApp

from .. import __version__
from ..recommender.scores import ScoreOverflowError
from .access import Guarded
from .connection import HeadLimited
from .log import Logged
from .schemas import (
    MAX_BODY_BYTES,
    MAX_NAMES,
    Answer,
    Health,
    RecommendRequest,
    Refusal,
    SimilarRequest,
    describe,
)
from .served import UnknownIdError
from .watching import WatchedModel

#: These tell nothing about anyone. A browser must load the page to be given the token.
_OPEN_PATHS = ('/health', '/docs', '/openapi.json')
_LIST_PATHS = ('/recommend', '/similar')
_REFUSALS: dict[int | str, dict[str, Any]] = {
    404: {'model': Refusal, 'description': 'An id is unknown.'},
    422: {'model': Refusal, 'description': 'The request is wrong, or past a limit.'},
}
_REPEATABLE = {'history', 'recent', 'among', 'exclude', 'where'}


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

    guarded = HeadLimited(Guarded(app, token, _OPEN_PATHS))
    return Logged(guarded, _OPEN_PATHS + _LIST_PATHS)


def _lists(model: WatchedModel) -> APIRouter:
    """The routes are `async` so that they run one at a time, on the event loop.

    A request is milliseconds of Python, for which threads would only fight.
    """
    router, checked = APIRouter(), [Depends(_check_names)]

    @router.get('/recommend', response_model=Answer, dependencies=checked)
    async def recommend(asked: Annotated[RecommendRequest, Query()]) -> Response:
        """The best items for a user or a history. A list repeats its parameter."""
        return _respond(model.served.recommend, asked)

    @router.post('/recommend', response_model=Answer)
    async def recommend_by_body(asked: RecommendRequest) -> Response:
        """The same, for long lists and to keep ids out of URLs."""
        return _respond(model.served.recommend, asked)

    @router.get('/similar', response_model=Answer, dependencies=checked)
    async def similar(asked: Annotated[SimilarRequest, Query()]) -> Response:
        """The items most like one."""
        return _respond(model.served.similar, asked)

    @router.post('/similar', response_model=Answer)
    async def similar_by_body(asked: SimilarRequest) -> Response:
        """The same, for long lists."""
        return _respond(model.served.similar, asked)

    return router


def _respond(answer: Callable[[Any], Answer], asked: Any) -> Response:
    try:
        text = answer(asked).model_dump_json()
    except ScoreOverflowError:  # The model's fault.
        raise
    except UnknownIdError as error:
        raise HTTPException(404, str(error)) from None
    except ValueError as error:
        raise HTTPException(422, str(error)) from None
    return Response(text, 200, {'Cache-Control': 'no-store'}, 'application/json')


async def _check_names(request: Request) -> None:
    """Runs before FastAPI, which reads the whole query again for each name."""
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
