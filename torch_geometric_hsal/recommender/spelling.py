"""Ids from a file, a command or a URL are text; a model made in Python has any."""

import re
from collections.abc import Iterable

import pandas as pd

from ..data import IdMap
from ..io.table import as_text

_INTEGER = re.compile(r'0|-?[1-9]\d{0,19}')


def spelt(raw: object) -> str:
    """The text that stands for an id."""
    return raw if isinstance(raw, str) else as_text(raw)


class Spelling:
    """Finds the ids that texts spell. A new one is an integer where all others are."""

    def __init__(self, ids: IdMap) -> None:
        others = (raw for raw in ids.raw.tolist() if not isinstance(raw, str))
        self._known = {as_text(raw): raw for raw in others}
        self._are_numbers = pd.api.types.is_numeric_dtype(ids.raw)

    def __call__(self, texts: Iterable[str]) -> pd.Index:
        raw = [self._known.get(text, self._new(text)) for text in texts]
        return pd.Index(raw, dtype=object, tupleize_cols=False)

    def _new(self, text: str) -> str | int:
        return int(text) if self._are_numbers and _INTEGER.fullmatch(text) else text
