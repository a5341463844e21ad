"""Writes CSV that is safe from formula injection and terminal escape sequences."""

import re
from collections.abc import Callable
from numbers import Number

import pandas as pd

from ..io.cells import disarm, map_distinct
from .output import printable

_NEGATIVE = re.compile(r'-\d+(\.\d+)?')
_LOSES_DIGITS = re.compile(r'0\d+|\d{12,}|\d+\.\d*0|\d+[Ee]\d+')


def as_csv(frame: pd.DataFrame) -> str:
    return _map_texts(frame, _harmless).to_csv(index=False, lineterminator='\n')


def as_editable_csv(frame: pd.DataFrame) -> str:
    """Like `as_csv`, for a table of items that will be edited, saved and read again."""
    # The ids have to match the log's, so they keep their control characters.
    item = _map_texts(frame[['item']], _without_formulas)['item']
    item = item.mask(item.str.fullmatch(_LOSES_DIGITS), '="' + item + '"')
    frame = _map_texts(frame, _harmless).assign(item=item)
    # The byte-order mark tells Excel that this is UTF-8.
    return '\ufeff' + frame.to_csv(index=False, lineterminator='\n')


def _map_texts(frame: pd.DataFrame, convert: Callable[[str], str]) -> pd.DataFrame:
    def of_cell(cell: object) -> object:
        is_text = not isinstance(cell, Number) and pd.isna(cell) is not True
        return convert(str(cell)) if is_text else cell

    texts = frame.select_dtypes(exclude='number')
    return frame.assign(**{name: map_distinct(texts[name], of_cell) for name in texts})


def _harmless(text: str) -> str:
    return '\t'.join(map(printable, _without_formulas(text).split('\t')))


def _without_formulas(text: str) -> str:
    text = text.replace('\r', '\n')  # pandas quotes a cell for \n, but not for \r.
    return text if _NEGATIVE.fullmatch(text) else disarm(text)
