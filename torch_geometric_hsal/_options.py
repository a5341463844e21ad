"""The options of a request for lists: their names, defaults, bounds and help.

`Recommender`, the commands and the server all take them from here. The command's parser
imports this module, so it must not import torch, NumPy or pandas.
"""

from collections.abc import Mapping
from numbers import Real
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
)

#: By default, nothing on a list rests on the histories of fewer users than this.
MIN_SUPPORT = 3

OnUnknown = Literal['raise', 'warn', 'ignore']


def _read_none(value: Any) -> Any:
    """A command line and a URL have only text, so the word `none` lifts a cap."""
    return None if isinstance(value, str) and value.lower() == 'none' else value


# Kernels take a count as a machine integer. No list is longer than this.
_Count = Annotated[int, Field(ge=1), AfterValidator(lambda count: min(count, 2**31))]
_Cap = Annotated[
    _Count | None,
    BeforeValidator(_read_none, json_schema_input_type=_Count | Literal['none'] | None),
]
_Switch = Annotated[bool, Field(strict=False)]
_SERIES_CAP = "The most items of one series in a list; 'none' lifts the cap."


class ListOptions(BaseModel):
    """The options that all lists share.

    Those of type `Any` are checked when they are looked up in the model's log.
    """

    model_config = ConfigDict(strict=True, frozen=True)

    k: _Count = Field(default=10, description='The length of a list.')
    among: Any = Field(default=None, description='Only these items are listed.')
    exclude: Any = Field(default=None, description='These items are not listed.')
    where: Any = Field(
        default=None,
        description="Conditions on the items, such as language=de or 'age<=12'.",
    )
    max_per_group: _Cap = Field(
        default=None, description='The most items of one author or brand in a list.'
    )
    on_unknown: OnUnknown = Field(
        default='raise', description='What an unknown user or item causes.'
    )
    min_support: _Count = Field(
        default=MIN_SUPPORT,
        description='Nothing rests on the histories of fewer users.',
    )

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> Self:
        """Checks the options among a function's arguments, and ignores the others.

        Raises:
            ValueError: For the first option of a wrong type, or out of its bounds.
        """
        given = {
            name: value.item() if _is_numpy_number(value) else value
            for name, value in arguments.items()
        }
        try:
            return cls.model_validate(given)
        except ValidationError as errors:
            name = errors.errors()[0]['loc'][0]
            raise ValueError(f'{name!r} {describe_error(errors)}') from None


class UpNextOptions(ListOptions):
    """The options of `up_next`."""

    recent: Any = Field(
        default=None, description='What the user has taken since the log ends.'
    )
    at: Any = Field(
        default=None, description="Answer for this date, not for the log's end."
    )
    exclude_seen: _Switch | None = Field(
        default=None,
        description='Whether volumes taken before are left out; by default not.',
    )


class RecommendOptions(UpNextOptions):
    """The options of `recommend`."""

    max_per_series: _Cap = Field(default=2, description=_SERIES_CAP)
    skip_unbegun: _Switch = Field(
        default=True,
        description='A series is listed in reading order, until a low rating.',
    )
    exclude_seen: _Switch | None = Field(
        default=None,
        description="Whether the user's own items are left out; by default as trained.",
    )
    skip_editions: _Switch = Field(
        default=True, description='Editions and box sets of a work count as one.'
    )
    novelty: float = Field(
        default=0.0,
        ge=0,
        le=1,
        description="From 0 to 1: how far bestsellers give way to the user's taste.",
    )


class SimilarOptions(ListOptions):
    """The options of `similar`."""

    #: An edition is the same item to a reader, not a similar one.
    skip_editions: ClassVar[bool] = True
    # Higher than for `recommend`, as an item's own series is what is most like it.
    max_per_series: _Cap = Field(default=5, description=_SERIES_CAP)
    skip_unbegun: _Switch = Field(
        default=True, description='A new series is listed only by its first volume.'
    )


def describe_error(errors: ValidationError) -> str:
    """The first error, as in "must be less than or equal to 1, got 1.5"."""
    error = errors.errors()[0]
    return f'{error["msg"].replace("Input should", "must")}, got {error["input"]!r}'


def _is_numpy_number(value: Any) -> bool:
    """pydantic's strict mode refuses NumPy's integers, which users often hold."""
    return isinstance(value, Real) and hasattr(value, 'item')
