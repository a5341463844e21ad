"""Reading JSON objects as rows, with a column for each nested key."""

import json
import re
from collections.abc import Iterator
from itertools import count, islice
from typing import Any

import pandas as pd

from .columns import simplify
from .limits import check_size
from .table import Grid

# An object takes far more memory than its cells, so only a batch is held at once.
_BATCH_ROWS = 2_000
_ARRAY_START = re.compile(r'\s*\[\s*')
_AFTER_ELEMENT = re.compile(r'\s*(?:(?:,\s*)?(\])\s*\Z|,\s*)')
# Text that was cut within an emoji holds half of it, which pandas refuses.
_HALF_PAIR = re.compile(r'(?i)\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f]..))')


def read_json(text: str, known: set[str]) -> pd.DataFrame:
    """Reads an array of objects, or one object a line. `known` has usual headings."""
    keys: set[str] = set()

    def checked(record: dict[str, Any]) -> dict[str, Any]:
        if not keys.issuperset(record):
            keys.update(record)
            check_size(columns=len(keys))
        if list in map(type, record.values()):
            return {key: _by_key(value) for key, value in record.items()}
        return record

    # Numbers stay text, so that long ids keep their digits.
    decoder = json.JSONDecoder(
        object_hook=checked, parse_int=str, parse_float=_without_zero_decimals
    )
    text = _HALF_PAIR.sub(lambda match: '\ufffd' if match[1] else match[0], text)
    start = _ARRAY_START.match(text)
    records = _elements(text, start.end(), decoder) if start else _lines(text, decoder)
    grid = Grid()
    numbers: list[int] = []
    while batch := dict(islice(records, _BATCH_ROWS)):
        grid.add_frame(len(numbers), pd.json_normalize([*batch.values()]))
        numbers += batch
        check_size(rows=len(numbers), columns=len(grid.cells))
    # `"book": null` in some rows makes no column beside `book.title`.
    paths = [*map(str, grid.cells)]
    parents = {
        path[: dot.start()] for path in paths for dot in re.finditer(r'\.', path)
    }
    columns = [path for path in paths if path not in parents or any(grid.cells[path])]
    cells = grid.to_frame(pd.Index(numbers), columns)
    if len(cells) == 1 and known.isdisjoint(map(simplify, columns)):
        for path, cell in cells.iloc[0].items():
            if isinstance(cell, list) and '.' in path:  # An API's answer, saved whole.
                key = path.partition('.')[0]
                raise ValueError(f'has its rows under {key!r}; save that array alone')
    return cells


def _without_zero_decimals(number: str) -> str:
    return number.removesuffix('.0')


def _by_key(value: Any) -> Any:
    """Turns a list of objects into an object of lists, whose keys become columns."""
    if not (isinstance(value, list) and dict in map(type, value)):
        return value
    if not all(entry is None or isinstance(entry, dict) for entry in value):
        return value
    lists: dict[str, list[Any]] = {}
    for entry in filter(None, value):
        for key, cell in entry.items():
            lists.setdefault(key, []).append(cell)
    return {key: _by_key(cells) for key, cells in lists.items()}


def _lines(text: str, decoder: json.JSONDecoder) -> Iterator[tuple[int, Any]]:
    for row, match in enumerate(re.finditer(r'.*\n|.+', text), 1):
        if line := match[0].strip():
            record, end = _object_at(line, 0, row, decoder)
            if end < len(line):
                raise _no_object(row, line)
            yield row, record


def _elements(
    text: str, at: int, decoder: json.JSONDecoder
) -> Iterator[tuple[int, Any]]:
    for row in count(1):
        record, at = _object_at(text, at, row, decoder)
        yield row, record
        after = _AFTER_ELEMENT.match(text, at)
        if not after:
            raise ValueError(f'is damaged or cut off after row {row} of its JSON array')
        if after[1]:
            return
        at = after.end()


def _object_at(
    text: str, at: int, row: int, decoder: json.JSONDecoder
) -> tuple[dict[str, Any], int]:
    try:
        record, end = decoder.raw_decode(text, at)
    except json.JSONDecodeError as error:
        raise _no_object(row, text[at : at + 60], error.msg) from None
    if not isinstance(record, dict):
        raise _no_object(row, text[at:end])
    return record, end


def _no_object(row: int, text: str, cause: str = '') -> ValueError:
    return ValueError(
        f'row {row} is not one JSON object: {text[:60]!r}{cause and f" ({cause})"}; '
        f'the file has to be an array of objects, or have one on each line'
    )
