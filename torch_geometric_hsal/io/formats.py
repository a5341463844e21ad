"""From a file in any supported format to a `Table`."""

import csv
import gzip
import io
import json
import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import chardet
import pandas as pd

from torch_geometric_hsal.io.columns import NAMES, simplify
from torch_geometric_hsal.io.delimited import read_delimited
from torch_geometric_hsal.io.header import apply_header
from torch_geometric_hsal.io.limits import HEAD_ROWS, MAX_BYTES, check_size
from torch_geometric_hsal.io.messages import Option, ReadError
from torch_geometric_hsal.io.table import Table, as_text

_JSON = re.compile(r'\s*(?:[#/`].*\n)*(\[\s*)?\{\s*"')
# Code pages that differ from 1252 in a few letters cannot be told from it.
_ENCODINGS = (
    *('utf-8', 'utf-8-sig', 'utf-16', 'utf-16-le', 'utf-16-be', 'utf-32'),
    *('cp1252', 'cp1251', 'cp932', 'gb18030', 'cp949'),
)


def read_table(
    path: str | os.PathLike[str],
    expected: Iterable[str | None],
    *,
    names: str | Sequence[str] | None,
    sep: str | None,
    encoding: str | None,
    sheet: str | None,
    bare: bool = False,
) -> Table:
    """Reads a file. `expected` holds the headings that options have named.

    With `bare`, a single column without a known heading is a list of items.
    """
    path = Path(path).expanduser()
    known = {simplify(name) for name in expected if name}
    known.update(*NAMES.values(), ['id', 'name'])
    if isinstance(names, str):
        names = names.split(',')
    source: dict[str, Any]
    try:
        data = _read_bytes(path)
        if data.startswith(b'PAR1'):
            cells, source = _read_parquet(data), {'format': 'parquet'}
        elif data.startswith(b'PK\x03\x04'):
            grid, sheet = _read_xlsx(data, sheet)
            source = {'format': 'xlsx', 'sheet': sheet}
            cells = apply_header(grid, known, names, source, bare)
        elif data.startswith(b'\xd0\xcf\x11\xe0'):
            raise ValueError('is an xls or encrypted workbook; save it as xlsx or CSV')
        else:
            text, encoding = _decode(data, encoding)
            del data
            if _JSON.match(text):
                cells = _read_json(text)
                source = {'format': 'json', 'encoding': encoding}
            else:
                grid, sep = read_delimited(text, sep)
                source = {'format': 'csv', 'encoding': encoding, 'sep': sep}
                cells = apply_header(grid, known, names, source, bare)
        if cells.empty:
            raise ValueError('has no rows of data')
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise ReadError(f'{path.name}: is damaged or cut off ({error})') from None
    except ReadError as error:
        raise ReadError(f'{path.name}: ', *error.parts) from None
    except (ValueError, RecursionError, csv.Error) as error:
        raise ReadError(f'{path.name}: {" ".join(str(error).split())}') from None
    return Table(path.name, cells, {'file': path.name, **source, 'rows': len(cells)})


def _read_bytes(path: Path) -> bytes:
    check_size(size=path.stat().st_size)
    data = path.read_bytes()
    if data.startswith(b'\x1f\x8b'):
        with gzip.open(io.BytesIO(data)) as packed:
            # Seeking measures the content without holding it in memory.
            check_size(size=packed.seek(MAX_BYTES + 1))
        data = gzip.decompress(data)
    return data


def _decode(data: bytes, encoding: str | None) -> tuple[str, str]:
    encoding = encoding or str(
        chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)[
            'encoding'
        ]
    )
    try:
        text = data.decode(encoding)
    except (UnicodeError, LookupError):
        raise ReadError(
            f'cannot be read as text ({encoding}); if it is a table, name its '
            f'encoding with ',
            Option('encoding'),
        ) from None
    # Joined exports have a byte-order mark at each seam.
    text = text.replace('\ufeff', '').replace('\r\n', '\n').replace('\r', '\n')
    if '\0' in text:  # pandas would cut the cell short there
        row = text.count('\n', 0, text.index('\0')) + 1
        raise ValueError(f'row {row} holds a zero byte; the file is damaged')
    check_size(rows=text.count('\n'))
    return text, encoding


def _read_parquet(data: bytes) -> pd.DataFrame:
    try:
        from pyarrow import parquet
    except ImportError:
        raise ValueError('Parquet needs pyarrow: pip install pyarrow') from None
    meta = parquet.read_metadata(io.BytesIO(data))
    size = sum(meta.row_group(n).total_byte_size for n in range(meta.num_row_groups))
    check_size(size, meta.num_rows, meta.num_columns)
    # Nullable types keep long integer ids exact beside missing values.
    cells = pd.read_parquet(io.BytesIO(data), dtype_backend='numpy_nullable')
    cells = cells.reset_index(drop=not any(cells.index.names)).rename(columns=str)
    return cells.set_axis(cells.index + 1)


def _read_xlsx(data: bytes, sheet: str | None) -> tuple[pd.DataFrame, str]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if 'xl/workbook.xml' not in archive.namelist():
            raise ValueError('is an archive, not an xlsx workbook; unpack it first')
        check_size(size=sum(part.file_size for part in archive.infolist()))
    try:
        book = pd.ExcelFile(io.BytesIO(data), engine='openpyxl')
    except ImportError:
        raise ValueError('xlsx needs openpyxl: pip install openpyxl') from None
    with book:
        sheets = book.sheet_names
        extents = {
            page.title: (page.max_row or 0, page.max_column or 0)
            for page in book.book.worksheets
        }
        if sheet is None:  # a cover or a note is one column wide
            heads = pd.read_excel(book, None, header=None, nrows=HEAD_ROWS)
            tables = [name for name in sheets if heads[name].notna().any().sum() > 1]
            tables = tables or sheets[:1]
            sheet = tables[0] if len(tables) == 1 else None
        if sheet is None or sheet not in sheets:
            raise ReadError(f'choose among the sheets {sheets} with ', Option('sheet'))
        check_size(0, *extents[sheet])
        grid = pd.read_excel(book, sheet, header=None, dtype=object, na_filter=False)
    return grid.map(as_text).astype(object), sheet


def _read_json(text: str) -> pd.DataFrame:
    # Numbers stay text, so that long ids keep their digits.
    decode = json.JSONDecoder(
        parse_int=str, parse_float=lambda number: number.removesuffix('.0')
    ).decode
    is_array = text.lstrip().startswith('[')
    records: dict[int, Any] = {}
    keys: set[str] = set()
    for row, line in enumerate(decode(text) if is_array else text.split('\n'), 1):
        if is_array or line.strip():
            try:
                records[row] = line if is_array else decode(line)
                keys.update(records[row].keys())
            except (ValueError, AttributeError):
                raise ValueError(
                    f'row {row} is not one JSON object: {str(line)[:60]!r}'
                ) from None
    check_size(rows=len(records), columns=len(keys))
    return pd.DataFrame(list(records.values()), list(records), dtype=object)
