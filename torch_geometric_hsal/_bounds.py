"""Checks the fields of a dataclass against the bounds in their annotations."""

from dataclasses import fields
from functools import cache
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

#: A count that kernels may add to a 32-bit index.
Size = Annotated[int, Field(ge=1, le=2**30)]
Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0, le=1e6)]
Bits = Annotated[int, Field(ge=1, le=63)]


def check_bounds(instance: Any, names: tuple[str, ...] | None = None) -> None:
    """Raises `ValueError` for the first field of the wrong type or out of bounds.

    It checks the fields in `names`, or else all. NumPy's scalars are replaced with
    Python's, as neither Lightning nor a checkpoint takes them.
    """
    kind: type = type(instance)
    model = _model_of(kind, names)
    for name in model.model_fields:
        if isinstance(value := getattr(instance, name), np.generic):
            object.__setattr__(instance, name, value.item())
    try:
        model.model_validate(vars(instance))
    except ValidationError as errors:
        error = errors.errors()[0]
        rule = error['msg'].replace('Input should', 'must')
        raise ValueError(
            f'{error["loc"][0]!r} {rule}, got {error["input"]!r}'
        ) from None


@cache
def _model_of(kind: Any, names: tuple[str, ...] | None) -> type[BaseModel]:
    types: dict[str, Any] = {
        x.name: (x.type, ...) for x in fields(kind) if names is None or x.name in names
    }
    return create_model('Bounds', __config__=ConfigDict(strict=True), **types)
