"""What a request may ask, within which limits, and what it gets back."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ..recommender.serving.where import MAX_CONDITION_LENGTH

MAX_K = 100
MAX_HISTORY = 1000
MAX_LISTED = 50_000
MAX_CONDITIONS = 20
MAX_ID_LENGTH = 1000
MAX_BODY_BYTES = MAX_URL_BYTES = 2**20
MAX_HEADER_BYTES = 2**15
#: Of a URL. It leaves room for all lists at their limits.
MAX_PARAMETERS = 110_000
#: Different names of parameters. There are fewer, so this only bounds the unknown ones.
MAX_NAMES = 100

_Id = Annotated[str, Field(max_length=MAX_ID_LENGTH)]
_Condition = Annotated[str, Field(max_length=MAX_CONDITION_LENGTH)]
# Without `fail_fast`, each wrong entry gets an error of its own.
_History = Annotated[list[_Id], Field(max_length=MAX_HISTORY, fail_fast=True)] | None
_Listed = Annotated[list[_Id], Field(max_length=MAX_LISTED, fail_fast=True)] | None
_Count = Annotated[int | None, Field(ge=1, le=2**31)]


class ListRequest(BaseModel):
    """The rules that all lists take."""

    # A misspelt rule must not pass for none.
    model_config = ConfigDict(extra='forbid', coerce_numbers_to_str=True)

    k: int = Field(default=10, ge=1, le=MAX_K, description='The length of the list.')
    among: _Listed = Field(default=None, description='Only these items are listed.')
    exclude: _Listed = Field(default=None, description='These items are not listed.')
    where: list[_Condition] | None = Field(
        default=None,
        max_length=MAX_CONDITIONS,
        description='Conditions on the items, such as `language=de` or `age<=12`.',
    )
    max_per_series: _Count = Field(
        default=None, description='The most items of one series.'
    )
    max_per_group: _Count = Field(
        default=None, description='The most items of one author.'
    )
    skip_unbegun: bool = Field(
        default=True,
        description='Whether a new series is listed only by its first volume.',
    )
    on_unknown: Literal['raise', 'ignore'] = Field(
        default='raise',
        description='Whether an unknown id is a 404. Those in `among` and `exclude` '
        'never are.',
    )

    @model_validator(mode='before')
    @classmethod
    def _has_few_names(cls, given: Any) -> Any:
        if isinstance(given, dict) and len(given) > MAX_NAMES:
            raise ValueError(f'over {MAX_NAMES} names, most of them unknown')
        return given


class RecommendRequest(ListRequest):
    """Asks for the list of one user, or of one history."""

    user: _Id | None = Field(default=None, description="The user's id.")
    history: _History = Field(
        default=None, description='In place of `user`: the items taken, oldest first.'
    )
    recent: _History = Field(
        default=None, description='What the user has taken since the model was written.'
    )
    exclude_seen: bool | None = Field(
        default=None,
        description='Whether what was taken is left out. By default, as trained.',
    )
    novelty: float = Field(
        default=0,
        ge=0,
        le=1,
        description="Trades bestsellers for the user's own taste.",
    )


class SimilarRequest(ListRequest):
    """Asks for the items that are most like one."""

    item: _Id = Field(description="The item's id.")


class Entry(BaseModel):
    """One line of a list. An id is always text, as JavaScript rounds long numbers."""

    rank: int
    item: str
    title: str | None
    score: float
    reason: str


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
