"""CSV whose cells a spreadsheet does not run."""

import re
from typing import Any

import pandas as pd

from ..io.table import FORMULA_STARTS, map_distinct

_NEGATIVE = re.compile(r'-\d+(\.\d+)?')
_LOSES_DIGITS = re.compile(r'0\d+|\d{12,}|\d+\.\d*0|\d+[Ee]\d+')


def as_csv(frame: pd.DataFrame) -> str:
    return _without_formulas(frame).to_csv(index=False, lineterminator='\n')


def as_editable_csv(frame: pd.DataFrame) -> str:
    """Like `as_csv`, for a table of items that will be edited, saved and read again."""
    frame = _without_formulas(frame)
    item = frame['item']
    frame['item'] = item.mask(item.str.fullmatch(_LOSES_DIGITS), '="' + item + '"')
    # The byte-order mark tells Excel that this is UTF-8.
    return '\ufeff' + frame.to_csv(index=False, lineterminator='\n')


def _without_formulas(frame: pd.DataFrame) -> pd.DataFrame:
    texts = frame.select_dtypes(exclude='number')
    return frame.assign(**{name: map_distinct(texts[name], _as_text) for name in texts})


def _as_text(cell: Any) -> Any:
    if not isinstance(cell, str) or _NEGATIVE.fullmatch(cell):
        return cell
    cell = cell.replace('\r', '\n')  # Only the second gets its cell quoted.
    return f"'{cell}" if cell.lstrip().startswith(FORMULA_STARTS) else cell
