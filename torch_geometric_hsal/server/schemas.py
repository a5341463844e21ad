"""What a request may ask, within which limits, and what it gets back."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model, model_validator

from .._options import ListOptions, RecommendOptions, SimilarOptions, UpNextOptions
from ..recommender.serving.where import MAX_CONDITION_LENGTH

MAX_K = 100
MAX_HISTORY = 1000
MAX_LISTED = 50_000
MAX_CONDITIONS = 20
MAX_ID_LENGTH = 1000
#: Distinct parameter names. Fewer exist, so this only bounds the unknown ones.
MAX_NAMES = 100

_Text = Annotated[str, Field(max_length=MAX_ID_LENGTH)]
_Condition = Annotated[str, Field(max_length=MAX_CONDITION_LENGTH)]
# Without `fail_fast`, each wrong entry gets an error of its own.
_History = Annotated[list[_Text], Field(max_length=MAX_HISTORY, fail_fast=True)] | None
_Listed = Annotated[list[_Text], Field(max_length=MAX_LISTED, fail_fast=True)] | None

#: The options that take less over HTTP than in Python.
_NARROWER_TYPES: dict[str, Any] = {
    'k': Annotated[int, Field(ge=1, le=MAX_K)],
    'among': _Listed,
    'exclude': _Listed,
    'where': Annotated[list[_Condition], Field(max_length=MAX_CONDITIONS)] | None,
    'recent': _History,
    'at': _Text | None,
    'on_unknown': Literal['raise', 'ignore'],
}


class _HttpRequest(BaseModel):
    # A misspelt rule must be refused, and not silently left out.
    model_config = ConfigDict(extra='forbid', coerce_numbers_to_str=True)

    @model_validator(mode='before')
    @classmethod
    def _drop_nulls(cls, given: Any) -> Any:
        """`null` means an option's default."""
        if not isinstance(given, dict):
            return given
        if len(given) > MAX_NAMES:
            raise ValueError(f'over {MAX_NAMES} names, most of them unknown')
        known = cls.model_fields
        return {k: x for k, x in given.items() if x is not None or k not in known}


def _over_http(options: type[ListOptions]) -> Any:
    """A base class with the options that a client may set.

    `min_support` is not among them: it protects other users from the client.
    """
    fields: dict[str, Any] = {
        name: (
            _NARROWER_TYPES.get(name, field.rebuild_annotation()),
            Field(field.default, description=field.description),
        )
        for name, field in options.model_fields.items()
        if name != 'min_support'
    }
    return create_model(f'Http{options.__name__}', __base__=_HttpRequest, **fields)


class UpNextRequest(_over_http(UpNextOptions)):  # type: ignore[misc]
    """Asks for the next volumes of one user, or of one history."""

    user: _Text | None = Field(default=None, description="The user's id.")
    history: _History = Field(
        default=None, description='In place of `user`: the items taken, oldest first.'
    )


class RecommendRequest(_over_http(RecommendOptions), UpNextRequest):  # type: ignore[misc]
    """Asks for the list of one user, or of one history."""


class SimilarRequest(_over_http(SimilarOptions)):  # type: ignore[misc]
    """Asks for the items that are most like one."""

    item: _Text = Field(description="The item's id.")


class _Line(BaseModel):
    """An id is always text, as JavaScript rounds long numbers."""

    rank: int
    item: str
    title: str | None
    reason: str = Field(description='In English.')
    reason_kind: str = Field(description='Such as `next_in_series`, to translate by.')
    reason_item: str | None = Field(description='The item that the reason names.')


class Entry(_Line):
    """One line of a list."""

    score: float


class NextVolume(_Line):
    """The next volume of one series."""

    series: str
    position: float
    status: Literal['continue', 'new', 'again']


class Shelf(BaseModel):
    """The next volumes of a user's series, the likeliest first."""

    items: list[NextVolume]


class Answer(BaseModel):
    """A list, best first."""

    items: list[Entry]
    shortened: bool = Field(description='Whether rules left fewer than `k` items.')


class Health(BaseModel):
    """Which model answers."""

    status: Literal['ok', 'stale'] = Field(
        description='`stale` while the file is missing or bad, and an older one serves.'
    )
    written: str = Field(description='When the file of that model was written.')


class Refusal(BaseModel):
    """Why a request has no answer."""

    detail: str


def describe(errors: Sequence[Any]) -> str:
    """pydantic's errors as one sentence, without the input that it would echo."""
    return '; '.join(
        f'{".".join(map(str, error["loc"][1:])) or error["loc"][0]:.60}: {error["msg"]}'
        for error in errors[:3]
    )
