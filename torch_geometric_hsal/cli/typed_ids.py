"""Ids from a file or the command line are text; a model made in Python has any."""

import re
from collections.abc import Iterable

import pandas as pd

from ..data import IdMap
from ..io.table import as_text

_INTEGER = re.compile(r'0|-?[1-9]\d{0,19}')


def as_model_ids(texts: Iterable[str], ids: IdMap) -> pd.Index:
    """The ids that are spelled so. A new one is an integer where all the others are."""
    known = {as_text(raw): raw for raw in ids.raw.tolist() if not isinstance(raw, str)}
    are_numbers = pd.api.types.is_numeric_dtype(ids.raw)
    raw = [
        known.get(text, int(text) if are_numbers and _INTEGER.fullmatch(text) else text)
        for text in texts
    ]
    return pd.Index(raw, dtype=object, tupleize_cols=False)
