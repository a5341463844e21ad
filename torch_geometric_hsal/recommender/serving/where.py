"""Conditions on the columns of the items, such as an age limit."""

import operator
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like, is_scalar

from ..._dates import DateOrderError, parse_dates
from ...events.timestamps import ticks_per_second
from ...io.cells import as_numbers, as_text, comparable
from ...io.columns import simplify

#: `{'language': ['de', 'fr'], 'age': {'<=': 12}}`, or `['language=de', 'age<=12']`.
Where = Mapping[str, Any] | Iterable[str]

#: Bounds the time of Unicode normalization, which is quadratic in a run of accents.
MAX_CONDITION_LENGTH = 1000

_ORDERS = {'<': operator.lt, '<=': operator.le, '>': operator.gt, '>=': operator.ge}
_SIGNS = ('=', '!=', *_ORDERS)
_CONDITION = re.compile(r'([^<>=!]+)(<=|>=|!=|==?|<|>)(?![<>=])(.*)', re.DOTALL)
#: A longer text is no number and no date.
_MAX_NUMBER_LENGTH = 120
_BOOLEANS = {'yes': 'true', 'no': 'false'}


class Condition(NamedTuple):
    """`=` asks for any of the `values`; every other sign must hold for all."""

    column: str
    sign: str
    values: list[Any]


def conditions_of(where: Where) -> Iterator[Condition]:
    """Checks `where`, in either of its forms, and yields its conditions."""
    for column, asked in as_mapping(where).items():
        by_sign = asked if isinstance(asked, Mapping) else {'=': asked}
        for sign, given in by_sign.items():
            if sign not in _SIGNS:
                raise ValueError(
                    f"'where' compares with {' '.join(_SIGNS)}, got {sign!r} for "
                    f'{column!r}'
                )
            is_list = is_list_like(given) and not isinstance(given, Mapping)
            values = [*given] if is_list else [given]
            if not all(map(is_scalar, values)) or (sign in _ORDERS and not values):
                raise ValueError(
                    f"'where' needs texts, numbers or dates for {column!r}, got "
                    f'{given!r:.60}'
                )
            if any(
                isinstance(x, str) and len(x) > MAX_CONDITION_LENGTH for x in values
            ):
                raise ValueError(
                    f"'where' takes texts of at most {MAX_CONDITION_LENGTH:,} "
                    f'characters, got a longer one for {column!r}'
                )
            yield Condition(str(column), sign, values)


def as_mapping(where: Where) -> Mapping[str, Any]:
    """Turns texts such as `age<=12` into the other form of `where`."""
    if isinstance(where, Mapping):
        return where
    by_column: dict[str, dict[str, list[str]]] = {}
    for text in where if is_list_like(where) else [where]:
        if not (isinstance(text, str) and (match := _CONDITION.fullmatch(text))):
            raise ValueError(
                f"'where' takes conditions such as language=de or age<=12, got "
                f'{text!r:.60}'
            )
        column, sign, value = (part.strip() for part in match.groups())
        column = next((x for x in by_column if simplify(x) == simplify(column)), column)
        by_sign = by_column.setdefault(column, {})
        by_sign.setdefault(sign.replace('==', '='), []).append(value)
    return by_column


class ItemColumns:
    """Evaluates conditions on a table of items. A column is parsed on first use."""

    def __init__(self, items: pd.DataFrame) -> None:
        self._items = items.drop(columns='features', errors='ignore')
        self._columns: dict[Any, _Column] = {}

    def matching(self, where: Where) -> np.ndarray:
        """A mask of the items that meet all conditions."""
        mask = np.ones(len(self._items), bool)
        for name, sign, values in conditions_of(where):
            column = self._column(name)
            if sign in _ORDERS:
                for value in values:
                    mask &= column.compared(sign, value)
            else:
                mask &= column.is_any_of(values) == (sign == '=')
        return mask

    def _column(self, name: str) -> '_Column':
        names = [x for x in self._items if str(x) == name] or [
            x for x in self._items if simplify(str(x)) == simplify(name)
        ]
        if len(names) != 1:
            raise ValueError(
                f"'where' names the column {name!r}, but the items have "
                f'{list(self._items)}'
            )
        if names[0] not in self._columns:
            self._columns[names[0]] = _Column(self._items[names[0]])
        return self._columns[names[0]]


class _Column:
    """One column, parsed from its text, so that files and typed tables match alike."""

    def __init__(self, cells: pd.Series) -> None:
        self._name = cells.name
        self._texts = pd.Series([*map(as_text, cells.tolist())], dtype=object)

    def is_any_of(self, values: list[Any]) -> np.ndarray:
        cell, owner, code, spellings = self._entries
        wanted = [spellings.get(_spelling(as_text(x)), -1) for x in values]
        return np.isin(cell, owner[np.isin(code, wanted)])

    def compared(self, sign: str, value: Any) -> np.ndarray:
        """An empty cell, or one that cannot be read, passes no comparison."""
        text = pd.Series([as_text(value)], dtype=object)
        if np.isfinite(bound := as_numbers(text).iloc[0]):
            noun, cells = 'number', self._numbers
        elif np.isfinite(bound := _as_dates(text)[0]):
            noun, cells = 'date', self._dates
        else:
            raise ValueError(
                f"'where' needs a number or a date such as 2024-03-14 after "
                f'{self._name}{sign}, got {value!r}'
            )
        if np.isnan(cells).all() and (self._texts != '').any():
            raise ValueError(
                f"'where' compares {self._name!r} with a {noun}, but that column has "
                f'values such as {self._texts[self._texts != ""].iloc[0]!r:.40}'
            )
        return _ORDERS[sign](cells, bound)

    @cached_property
    def _entries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, dict[str, int]]:
        """Each item's distinct cell, each entry's cell and code, and the values' codes.

        A cell such as `Fantasy; Humour` counts whole, and with each of its entries.
        """
        cell, distinct = pd.factorize(self._texts)
        spellings: dict[str, int] = {}
        sizes, codes = [], []
        for text in distinct:
            entries = text.replace(';', ',').replace('|', ',').split(',')
            if len(entries) > 1 and len(text) <= MAX_CONDITION_LENGTH:
                entries.append(text)
            sizes.append(len(entries))
            codes += [
                spellings.setdefault(_spelling(x), len(spellings)) for x in entries
            ]
        return cell, np.arange(len(sizes)).repeat(sizes), np.array(codes), spellings

    @cached_property
    def _short_texts(self) -> pd.Series:
        return self._texts.mask(self._texts.map(len) > _MAX_NUMBER_LENGTH, '')

    @cached_property
    def _numbers(self) -> np.ndarray:
        # Age limits are often written as 12+.
        numbers = as_numbers(self._short_texts.str.removesuffix('+')).to_numpy()
        return np.where(np.isinf(numbers), np.nan, numbers)

    @cached_property
    def _dates(self) -> np.ndarray:
        if self._name != 'release':
            return _as_dates(self._short_texts)
        return self._numbers / ticks_per_second(self._numbers[~np.isnan(self._numbers)])


def _spelling(text: str) -> str:
    """The form in which values are compared, whatever their case or format."""
    text = comparable(text.strip()).removesuffix(' 00:00:00')
    return _BOOLEANS.get(text, text)


def _as_dates(texts: pd.Series) -> np.ndarray:
    try:
        return parse_dates(texts)[0]
    except DateOrderError as error:
        raise ValueError(
            f"'where' met the date {texts[error.rows].iloc[0]!r}, which {error}; write "
            f'it as 2021-03-14'
        ) from None
