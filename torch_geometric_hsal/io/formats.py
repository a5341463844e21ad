"""From a file in any supported format to a `Table`."""

import csv
import gzip
import io
import json
import os
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import chardet
import clevercsv
import pandas as pd

from torch_geometric_hsal.io.columns import NAMES, option, simplify
from torch_geometric_hsal.io.table import Table, as_text

MAX_BYTES = 2**31
MAX_ROWS = 50_000_000
MAX_COLUMNS = 2_000

_HEAD_ROWS = 100  # the header is looked for among these
_HEAD_CHARACTERS = 100_000
# Code pages that differ from 1252 in a few letters cannot be told from it.
_ENCODINGS = (
    *('utf-8', 'utf-8-sig', 'utf-16', 'utf-16-le', 'utf-16-be', 'utf-32'),
    *('cp1252', 'cp1251', 'cp932', 'gb18030', 'cp949'),
)
# MovieLens files have no header. They are known by separator and width.
_RATINGS = ['user_id', 'movie_id', 'rating', 'timestamp']
_MOVIELENS = {
    ('::', 4): _RATINGS,
    ('\t', 4): _RATINGS,
    ('::', 3): ['movie_id', 'title', 'genres'],
    ('|', 24): ['movie_id', 'title', *(f'field {n}' for n in range(3, 25))],
}


def read_table(
    path: str | os.PathLike[str],
    expected: Iterable[str | None],
    *,
    names: str | Sequence[str] | None,
    sep: str | None,
    encoding: str | None,
    sheet: str | None,
) -> Table:
    """Reads a file. `expected` holds the headings that options have named."""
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
            cells = _apply_header(grid, known, names, source)
        elif data.startswith(b'\xd0\xcf\x11\xe0'):
            raise ValueError('is an xls or encrypted workbook; save it as xlsx or CSV')
        else:
            text, encoding = _decode(data, encoding)
            del data
            if text[:_HEAD_CHARACTERS].lstrip().startswith('{'):
                cells = _read_json_lines(text)
                source = {'format': 'jsonl', 'encoding': encoding}
            else:
                grid, sep = _read_delimited(text, sep)
                source = {'format': 'csv', 'encoding': encoding, 'sep': sep}
                cells = _apply_header(grid, known, names, source)
        if cells.empty:
            raise ValueError('has no rows of data')
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise ValueError(f'{path.name}: is damaged or cut off ({error})') from None
    except (ValueError, csv.Error) as error:
        raise ValueError(f'{path.name}: {" ".join(str(error).split())}') from None
    return Table(path.name, cells, {'file': path.name, **source, 'rows': len(cells)})


def _check_size(size: int = 0, rows: int = 0, columns: int = 0) -> None:
    for count, limit, unit in (
        (size, MAX_BYTES, 'bytes, unpacked'),
        (rows, MAX_ROWS, 'rows'),
        (columns, MAX_COLUMNS, 'columns'),
    ):
        if count > limit:
            raise ValueError(f'is over the limit of {limit:,} {unit}; export less')


def _read_bytes(path: Path) -> bytes:
    _check_size(size=path.stat().st_size)
    data = path.read_bytes()
    if data.startswith(b'\x1f\x8b'):
        with gzip.open(io.BytesIO(data)) as packed:
            # Seeking measures the content without holding it in memory.
            _check_size(size=packed.seek(MAX_BYTES + 1))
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
        raise ValueError(
            f'cannot be read as text ({encoding}); if it is a table, name its '
            f'encoding with {option("encoding")}'
        ) from None
    # Joined exports have a byte-order mark at each seam.
    text = text.replace('\ufeff', '').replace('\r\n', '\n').replace('\r', '\n')
    if '\0' in text:  # pandas would cut the cell short there
        row = text.count('\n', 0, text.index('\0')) + 1
        raise ValueError(f'row {row} holds a zero byte; the file is damaged')
    _check_size(rows=text.count('\n'))
    return text, encoding


def _read_parquet(data: bytes) -> pd.DataFrame:
    try:
        from pyarrow import parquet
    except ImportError:
        raise ValueError('Parquet needs pyarrow: pip install pyarrow') from None
    meta = parquet.read_metadata(io.BytesIO(data))
    size = sum(meta.row_group(n).total_byte_size for n in range(meta.num_row_groups))
    _check_size(size, meta.num_rows, meta.num_columns)
    # Nullable types keep long integer ids exact beside missing values.
    cells = pd.read_parquet(io.BytesIO(data), dtype_backend='numpy_nullable')
    cells = cells.reset_index(drop=not any(cells.index.names)).rename(columns=str)
    return cells.set_axis(cells.index + 1)


def _read_xlsx(data: bytes, sheet: str | None) -> tuple[pd.DataFrame, str]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if 'xl/workbook.xml' not in archive.namelist():
            raise ValueError('is an archive, not an xlsx workbook; unpack it first')
        _check_size(size=sum(part.file_size for part in archive.infolist()))
    try:
        book = pd.ExcelFile(io.BytesIO(data), engine='openpyxl')
    except ImportError:
        raise ValueError('xlsx needs openpyxl: pip install openpyxl') from None
    with book:
        sheets = book.sheet_names
        if sheet is None:  # a cover or a note is one column wide
            tables = [
                name
                for name in sheets
                if book.parse(name, header=None, nrows=_HEAD_ROWS).count().gt(0).sum()
                > 1
            ] or sheets[:1]
            sheet = tables[0] if len(tables) == 1 else None
        if sheet is None or sheet not in sheets:
            raise ValueError(f'choose among the sheets {sheets} with {option("sheet")}')
        grid = book.parse(sheet, header=None, dtype=object, na_filter=False)
    _check_size(columns=grid.shape[1])
    return grid.map(as_text).astype(object), sheet


def _read_json_lines(text: str) -> pd.DataFrame:
    decode = json.JSONDecoder(parse_int=str, parse_float=str).decode  # ids as typed
    records, keys = {}, set()
    for row, line in enumerate(text.split('\n'), 1):
        if not line.strip():
            continue
        try:
            records[row] = decode(line)
            keys.update(records[row].keys())
        except (ValueError, AttributeError, RecursionError):
            raise ValueError(
                f'row {row} is not one JSON object: {line[:60]!r}'
            ) from None
    _check_size(columns=len(keys))
    return pd.DataFrame(list(records.values()), list(records), dtype=object).fillna('')


def _read_delimited(text: str, sep: str | None) -> tuple[pd.DataFrame, str]:
    head = text[:_HEAD_CHARACTERS].split('\n')[:_HEAD_ROWS]
    lines = [line for line in head if line.strip()]
    if not lines:
        raise ValueError('is empty')
    _check_size(columns=max(map(lines[0].count, ',;\t|')))
    if sep is None and 2 * sum('::' in line for line in lines) > len(lines):
        sep = '::' if '::' in lines[0] or not set(lines[0]) & set(',;\t|') else None
    if sep is None:
        dialect = clevercsv.Detector().detect('\n'.join(lines), delimiters=[*',;\t|'])
        sep = dialect.delimiter if dialect and dialect.delimiter else ','
    sep = sep.replace(r'\t', '\t')
    style: dict[str, Any] = {'delimiter': sep, 'skipinitialspace': True}
    if len(sep) != 1:  # the fast parser splits at one character
        text = text.replace(sep, '\x1f')
        style = {'delimiter': '\x1f', 'quoting': csv.QUOTE_NONE}

    rows = csv.reader(io.StringIO(text[:_HEAD_CHARACTERS]), **style)
    width = max(map(len, islice(rows, _HEAD_ROWS)))
    _check_size(columns=width)
    try:
        grid = pd.read_csv(
            io.BytesIO(text.encode()),
            header=None,
            names=range(width + 1),  # room for a trailing separator
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            **style,
        )
    except pd.errors.ParserError as error:
        _check_quotes(text, style)
        problem = str(error).rpartition('error: ')[2]
        raise ValueError(
            f'a row has too many cells ({problem.strip()}); quote the cells that '
            f'hold {sep!r}, or give another {option("sep")}'
        ) from None
    if len(grid) < text.count('\n') + (not text.endswith('\n')):
        _check_quotes(text, style)
    return grid, sep


def _check_quotes(text: str, style: dict[str, Any]) -> None:
    """Finds a stray quote, after which pandas reads many rows as one cell."""
    row = 1
    try:
        for _ in csv.reader(io.StringIO(text), strict=True, **style):
            row += 1
    except csv.Error as error:
        raise ValueError(
            f'row {row} opens a quote (") that is not closed properly ({error})'
        ) from None


def _apply_header(
    grid: pd.DataFrame,
    known: set[str],
    names: Sequence[str] | None,
    source: dict[str, Any],
) -> pd.DataFrame:
    """Names the columns, and leaves out what is no data: titles and empty rows."""
    grid = grid.set_axis(grid.index + 1)
    grid = grid[~_rows_like(grid, [''] * grid.shape[1])]
    if grid.empty:
        raise ValueError('is empty')
    head = [[c.strip() for c in row] for row in grid.to_numpy()[:_HEAD_ROWS]]
    filled = [sum(map(bool, row)) for row in head]
    hits = [len(known.intersection(map(simplify, row))) for row in head]
    if max(hits) >= min(2, max(filled)):
        top = hits.index(max(hits))
    else:
        top = next(n for n, count in enumerate(filled) if 2 * count > max(filled))
    header = head[top]

    used = max(n for row in head for n, cell in enumerate(row, 1) if cell)
    if names is None and header[0].isdigit() and not hits[top]:
        names = _MOVIELENS.get((source.get('sep', ''), used))
        if names is _RATINGS and not (header[3].isdigit() and len(header[3]) > 8):
            names = None
    if names is None:
        source['header_row'] = int(grid.index[top])
        grid = grid.iloc[top + 1 :]
        grid = grid[~_rows_like(grid, header)]  # joined exports repeat it
    else:
        header = [name.strip() for name in names]

    width = max((n for n, name in enumerate(header, 1) if name), default=0)
    if width > used and names is not None:
        raise ValueError(f'has fewer columns than the {width} in {option("names")}')
    for column in grid.columns[width:] if 'sep' in source else ():
        extra = grid[column][grid[column].to_numpy() != ''].str.strip()
        if (extra != '').any():
            raise ValueError(
                f'row {(extra != "").idxmax()} has more cells than the {width} '
                f'headings; quote the cells that hold {source["sep"]!r}, or give '
                f'another {option("sep")}'
            )
    headings: list[str] = []
    for number, name in enumerate(header[:width], 1):
        taken = not name or name in headings
        headings.append(f'{name} (column {number})'.strip() if taken else name)
    return grid.iloc[:, :width].set_axis(headings, axis=1)


def _rows_like(grid: pd.DataFrame, row: Sequence[str]) -> Any:
    """Marks the rows that equal `row`, but for padding."""
    candidates = grid.index
    for column, cell in zip(grid.columns, row):
        cells = grid[column] if candidates is grid.index else grid[column][candidates]
        candidates = candidates[[value.strip() == cell for value in cells.to_numpy()]]
    return grid.index.isin(candidates)
