"""Reading the cells of an xlsx workbook that hold something.

A sheet's own extent says little: one styled or stray cell stretches it to the
last of a million rows or 16,384 columns.
"""

import io
import re
import warnings
import zipfile
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain, islice
from typing import Any

import pandas as pd

from .cells import as_text
from .limits import HEAD_ROWS, MAX_ROWS, check_size
from .messages import ReadError, option
from .table import Grid

#: A row's number, counted from 0, and its values.
Row = tuple[int, tuple[Any, ...]]

_ERRORS = {'#NULL!', '#DIV/0!', '#VALUE!', '#REF!', '#NAME?', '#NUM!', '#N/A'}
_MAX_GAP = 26
# Rows and cells that have only a style. They can go if the next has a reference.
_EMPTY = re.compile(
    rb'<row r=[^>]*+(?:(?<=/)>|>(?:<c [^>]*+(?<=/)>)*+</row>)(?=<row r=|</sheetData|\Z)'
    rb'|<c r=[^>]*+(?<=/)>(?=<c r=|</row>)'
)
# "Strict Open XML" has other namespaces, and openpyxl knows only the usual ones.
_STRICT = re.compile(rb'"http://purl\.oclc\.org/ooxml/(spreadsheetml|officeDocument)/')
_USUAL = rb'"http://schemas.openxmlformats.org/\1/2006/'


def read_workbook(
    data: bytes, sheet: str | None
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Returns a sheet's filled rows, the header too, and what to report of it."""
    with _damage_reported(), zipfile.ZipFile(io.BytesIO(data)) as archive:
        sizes = {part.filename: part.file_size for part in archive.infolist()}
    if 'xl/workbook.xml' not in sizes:
        raise ValueError('is an archive, not an xlsx workbook; unpack it first')
    check_size(size=sum(sizes.values()))
    try:
        from openpyxl import load_workbook
    except ImportError:
        raise ValueError('xlsx needs openpyxl: pip install openpyxl') from None
    with _damage_reported(), warnings.catch_warnings():
        warnings.simplefilter('ignore')  # openpyxl warns of styles that it drops.
        book = load_workbook(
            _for_openpyxl(data), read_only=True, data_only=True, keep_links=False
        )
    with closing(book):
        rows = {page.title: _filled_rows(page) for page in book.worksheets}
        heads = {
            name: [*islice(rows[name], HEAD_ROWS)]
            for name in rows
            if sheet in (None, name)
        }
        # A cover sheet or a sheet of notes has no row with two filled cells.
        tables = [
            name
            for name, head in heads.items()
            if any(len(row) - row.count(None) > 1 for _, row in head)
        ]
        tables = tables or [name for name in heads if heads[name]][:1] or [*heads][:1]
        if len(tables) != 1:
            raise ReadError(f'choose among the sheets {[*rows]} with {option("sheet")}')
        (sheet,) = tables
        about = {
            'sheet': sheet,
            'date_system': 1904 if book.epoch.year == 1904 else 1900,
        }
        return _as_grid(heads[sheet], rows[sheet]), about


@contextmanager
def _damage_reported() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # openpyxl passes on whatever a broken part causes.
        raise ValueError(f'is damaged or cut off ({error})') from None


def _for_openpyxl(data: bytes) -> io.BytesIO:
    """Copies a workbook without its empty cells, which are slow to load."""
    copy = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(copy, 'w') as new:
        for name in dict.fromkeys(old.namelist()):
            if name.startswith('xl/media/'):
                continue
            with old.open(name) as source, new.open(name, 'w') as target:
                rest = _STRICT.sub(_USUAL, source.read(2**20))
                while chunk := source.read(2**22):
                    rows, mark, last = (rest + chunk).rpartition(b'<row ')
                    target.write(_EMPTY.sub(b'', rows if mark else last))
                    rest = mark + last if mark else b''
                target.write(_EMPTY.sub(b'', rest))
    return copy


def _filled_rows(page: Any) -> Iterator[Row]:
    page.reset_dimensions()
    number = 0
    with _damage_reported():
        for number, row in enumerate(islice(page.values, MAX_ROWS + 1)):
            if row.count(None) < len(row):
                yield number, row
    check_size(rows=number + 1)


def _as_grid(head: list[Row], rest: Iterator[Row]) -> pd.DataFrame:
    """Returns the cells of the columns that the first rows use, as the header must."""
    used = {n for _, row in head for n, cell in enumerate(row) if cell is not None}
    check_size(columns=len(used))
    # Empty columns are kept, except in the wide gap before a stray cell.
    columns = sorted({n for last in used for n in range(last - _MAX_GAP, last + 1)})
    columns = [n for n in columns if n >= 0]
    grid = Grid()
    numbers: list[int] = []
    for number, row in chain(head, rest):
        reached = columns[: bisect_left(columns, len(row))]
        grid.add_row(len(numbers), [_as_text(row[n]) for n in reached])
        numbers.append(number)
    return grid.to_frame(pd.Index(numbers, int), range(len(columns)))


def _as_text(cell: Any) -> str:
    return '' if cell is None or cell in _ERRORS else as_text(cell)
