"""From a file in any supported format to a `Table`."""

import gzip
import io
import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from .columns import NAMES, simplify
from .delimited import Delimited, decode
from .header import apply_header
from .json_rows import read_json
from .limits import GZIP, JSON, PARQUET, XLS, ZIP, check_size, check_stream
from .messages import NoRowsError, ReadError
from .parquet import decode_binary_columns, read_parquet
from .table import Table
from .workbook import read_workbook

# A longer pipe is kept in a temporary file.
_PIPE_MEMORY = 2**28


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
    decode_binary: bool = True,
) -> Table:
    """Reads a file. `expected` has the headings that options name, to find the header.

    With `bare`, a single column without a known heading is a list of items.
    """
    path = Path(path).expanduser()
    if path.name in ('', '..'):  # Messages need the folder's own name.
        path = path.resolve()
    earlier = earlier or {}
    if isinstance(names, str):
        names = names.split(',')
    known = {simplify(name) for name in [*expected, *earlier.values()] if name}
    known.update(*NAMES.values(), ['id', 'name'])
    source: dict[str, Any] = {'file': path.name}
    try:
        if is_parquet := path.is_dir():
            cells = read_parquet(path)
        else:
            with _opened(path) as file:
                if is_parquet := _starts_with(file, PARQUET):
                    cells = read_parquet(file)
                else:
                    data = file.read()
        if is_parquet:
            source['format'] = 'parquet'
            if decode_binary:
                decode_binary_columns(path.name, cells, encoding)
        elif data.startswith(ZIP):
            grid, about = read_workbook(data, sheet)
            source.update(format='xlsx', **about)
            cells = apply_header(grid, known, names, source, bare)
        elif data.startswith(XLS):
            raise ValueError('is an xls or encrypted workbook; save it as xlsx or CSV')
        else:
            text, encoding = decode(path.name, data, encoding)
            del data
            if JSON.match(text):
                cells = read_json(text, known)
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
        raise type(error)(f'{path.name}: {error.template}') from None
    except (ValueError, RecursionError) as error:
        raise ReadError(f'{path.name}: {" ".join(str(error).split())}') from None
    return Table(path.name, cells, {**source, 'rows': len(cells)}, earlier)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """Opens and decompresses a file, after checking that it is within the limits."""
    size = path.stat().st_size
    check_size(size)
    with path.open('rb') as opened, tempfile.SpooledTemporaryFile(_PIPE_MEMORY) as copy:
        is_packed = opened.peek(2).startswith(GZIP)
        is_pipe = not opened.seekable()
        counted: Any = _Copying(opened, copy) if is_pipe else opened
        check_stream(
            (gzip.GzipFile(fileobj=counted, mode='rb') if is_packed else counted).read,
            (lambda: opened.tell() / size) if is_packed and not is_pipe else None,
        )
        file: Any = copy if is_pipe else opened
        file.seek(0)
        if is_packed:
            file = gzip.GzipFile(fileobj=file, mode='rb')
            # Parquet needs random access, which gzip has only by starting again.
            if _starts_with(file, PARQUET):
                file = io.BytesIO(file.read())
        yield file


class _Copying:
    """Copies what is read from a pipe, so that it can be read a second time."""

    def __init__(self, pipe: IO[bytes], copy: IO[bytes]) -> None:
        self.pipe, self.copy = pipe, copy

    def read(self, size: int) -> bytes:
        self.copy.write(chunk := self.pipe.read(size))
        check_size(self.copy.tell())
        return chunk


def _starts_with(file: IO[bytes], mark: bytes) -> bool:
    start = file.read(len(mark))
    file.seek(0)
    return start == mark
