"""From a file in any supported format to a `Table`."""

import gzip
import io
import json
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from torch_geometric_hsal.io.columns import NAMES, simplify
from torch_geometric_hsal.io.delimited import Delimited
from torch_geometric_hsal.io.header import apply_header
from torch_geometric_hsal.io.limits import check_size, check_stream
from torch_geometric_hsal.io.messages import NoRowsError, ReadError
from torch_geometric_hsal.io.parquet import decode_binary, read_parquet
from torch_geometric_hsal.io.table import Table
from torch_geometric_hsal.io.text import decode
from torch_geometric_hsal.io.workbook import read_workbook

_JSON = re.compile(r'\s*(?:[#/`].*\n)*(\[\s*)?\{\s*"')
_PARQUET, _ZIP, _XLS, _GZIP = b'PAR1', b'PK\x03\x04', b'\xd0\xcf\x11\xe0', b'\x1f\x8b'


def read_table(
    path: str | os.PathLike[str],
    expected: Iterable[str | None],
    *,
    names: str | Sequence[str] | None,
    sep: str | None,
    encoding: str | None,
    sheet: str | None,
    bare: bool = False,
    earlier: Mapping[str, str] | None = None,
    legacy: bool = False,
) -> Table:
    """Reads a file. `expected` holds the headings that options have named.

    With `bare`, a single column without a known heading is a list of items.
    """
    path = Path(path).expanduser()
    earlier = earlier or {}
    if isinstance(names, str):
        names = names.split(',')
    known = {simplify(name) for name in [*expected, *earlier.values()] if name}
    known.update(*NAMES.values(), ['id', 'name'])
    source: dict[str, Any] = {'file': path.name}
    try:
        with _opened(path) as file:
            if is_parquet := _starts_with(file, _PARQUET):
                cells = read_parquet(file)
            else:
                data = file.read()
        if is_parquet:
            source['format'] = 'parquet'
            if not legacy:
                decode_binary(path.name, cells, encoding)
        elif data.startswith(_ZIP):
            grid, sheet = read_workbook(data, sheet)
            source.update(format='xlsx', sheet=sheet)
            cells = apply_header(grid, known, names, source, bare)
        elif data.startswith(_XLS):
            raise ValueError('is an xls or encrypted workbook; save it as xlsx or CSV')
        else:
            text, encoding = decode(path.name, data, encoding)
            del data
            if _JSON.match(text):
                cells = _read_json(text)
                source.update(format='json', encoding=encoding)
            else:
                rows = Delimited.of(text, sep)
                source.update(format='csv', encoding=encoding, sep=rows.sep)
                cells = apply_header(rows.read(), known, names, source, bare, rows)
        if cells.empty:
            raise NoRowsError('has no rows of data')
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ReadError(f'{path.name}: is damaged or cut off ({error})') from None
    except ReadError as error:
        raise type(error)(f'{path.name}: ', *error.parts) from None
    except (ValueError, RecursionError) as error:
        raise ReadError(f'{path.name}: {" ".join(str(error).split())}') from None
    return Table(path.name, cells, {**source, 'rows': len(cells)}, earlier, legacy)


@contextmanager
def _opened(path: Path) -> Iterator[io.BufferedIOBase]:
    """The file, unpacked, once it is known to be within the limits."""
    check_size(size=path.stat().st_size)
    with path.open('rb') as opened:
        # A pipe can be read only once.
        stored = opened if opened.seekable() else io.BytesIO(opened.read())
        size = stored.seek(0, os.SEEK_END)
        is_packed = _starts_with(stored, _GZIP)
        file = gzip.GzipFile(fileobj=stored) if is_packed else stored
        is_text = not _starts_with(file, _PARQUET, _ZIP, _XLS)
        check_stream(
            file, is_text, (lambda: stored.tell() / size) if is_packed else None
        )
        # Parquet is read out of order, and gzip goes back by starting again.
        if is_packed and _starts_with(file, _PARQUET):
            file = io.BytesIO(file.read())
        yield file


def _starts_with(file: io.BufferedIOBase, *marks: bytes) -> bool:
    file.seek(0)
    start = file.read(4)
    file.seek(0)
    return start.startswith(marks)


def _read_json(text: str) -> pd.DataFrame:
    # Numbers stay text, so that long ids keep their digits.
    parse = json.JSONDecoder(
        parse_int=str, parse_float=lambda number: number.removesuffix('.0')
    ).decode
    is_array = text.lstrip().startswith('[')
    records: dict[int, Any] = {}
    keys: set[str] = set()
    for row, line in enumerate(parse(text) if is_array else text.split('\n'), 1):
        if is_array or line.strip():
            try:
                records[row] = line if is_array else parse(line)
                keys.update(records[row].keys())
            except (ValueError, AttributeError):
                raise ValueError(
                    f'row {row} is not one JSON object: {str(line)[:60]!r}'
                ) from None
    check_size(rows=len(records), columns=len(keys))
    return pd.DataFrame(list(records.values()), list(records), dtype=object)
