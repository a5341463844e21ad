"""Operations on the text of single cells."""

import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

#: What databases and people write for a number or a date that is not there.
ABSENT = frozenset({'', '-', '--', 'na', 'n/a', '#n/a', 'nan', 'none', 'null', r'\n'})

_THOUSANDS = re.compile(r"(?<=\d)[ '](?=\d{3}(?!\d))")
_WHOLE_NUMBER, _WORD_AND_STOP = re.compile(r'(\d+)[.,]0+$'), re.compile(r'[^\W\d]\.')

# With their full-width and small forms, which East Asian spreadsheets accept.
_SIGN = r'[-=+@\uff1d\uff0b\uff0d\uff20\ufe66\ufe62\ufe63\ufe6b\u2212]'
_AT_START = rf'(?=\s*{_SIGN})'
# A spreadsheet that expects another separator starts a cell there, quoted or not.
_BREAK, _AFTER_BREAK = r'(?<=[;\t\n])', rf'(?=(?:[^\S\t\n]|")*{_SIGN})'


def disarm(text: str) -> str:
    """Puts an apostrophe wherever a formula could start."""
    return re.sub(f'^{_AT_START}|{_BREAK}{_AFTER_BREAK}', "'", text)


def restore(text: str) -> str:
    """Takes off the apostrophes of `disarm`."""
    if "'" not in text:
        return text
    return re.sub(f"^'{_AT_START}", '', re.sub(f"{_BREAK}'{_AFTER_BREAK}", '', text))


def as_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, list | np.ndarray):
        return '; '.join(map(as_text, cell))
    if isinstance(cell, bytes):
        return cell.hex()
    if pd.isna(cell):
        return ''
    if isinstance(cell, float | np.floating) and cell.is_integer():
        return str(int(cell)) if abs(float(cell)) <= 2**53 else f'{cell:.15E}'
    if isinstance(cell, Decimal):  # A column's scale pads 17 to 17.000000000.
        digits = f'{cell:f}'
        return digits.rstrip('0').removesuffix('.') if '.' in digits else digits
    return str(cell)


def map_distinct(
    values: pd.Series, convert: Callable[[Any], Any], dtype: type = object
) -> pd.Series:
    """Like `Series.map`, but calls `convert` once for each distinct value."""
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    converted: np.ndarray = np.array([*map(convert, distinct.tolist())], dtype)
    return pd.Series(converted[codes], values.index, dtype, values.name)


def comparable(value: str) -> str:
    """Spells `Read.` as `read` and `5.0` as `5`, whatever the width of the letters."""
    value = unicodedata.normalize('NFKC', value).casefold()
    if whole := _WHOLE_NUMBER.match(value):
        return whole[1]
    return value[:-1] if _WORD_AND_STOP.fullmatch(value[-2:]) else value


def as_numbers(values: pd.Series, prefix: str = '') -> pd.Series:
    """Returns NaN for an empty cell, and infinity for one that is no number."""
    # 1,234 could be a thousand or a fraction, so it is no match.
    pattern = re.compile(
        rf'{prefix}([+-]?(?:\d*\.\d+|\d+(?:,\d\d?)?)(?:[eE][+-]?\d+)?)'
    )

    def convert(value: str) -> float:
        text = _THOUSANDS.sub('', unicodedata.normalize('NFKC', value))
        if match := pattern.fullmatch(text):
            return float(match[1].replace(',', '.'))
        return np.nan if value.casefold() in ABSENT else np.inf

    return map_distinct(values, convert, float)
