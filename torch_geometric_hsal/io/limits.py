"""How large a file may be."""

import io

import numpy as np

MAX_BYTES = 2**31
MAX_ROWS = 50_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 500_000_000

#: The separator and the header are looked for among this many rows.
HEAD_ROWS = 100
SEPARATORS = ',;\t|'

_CHUNK = 2**18


def check_size(size: int = 0, rows: int = 0, columns: int = 0, cells: int = 0) -> None:
    for count, limit, unit in (
        (size, MAX_BYTES, 'bytes, unpacked'),
        (rows, MAX_ROWS, 'rows'),
        (columns, MAX_COLUMNS, 'columns'),
        (max(cells, rows * columns), MAX_CELLS, 'cells'),
    ):
        if count > limit:
            raise ValueError(f'is over the limit of {limit:,} {unit}; export less')


def check_stream(file: io.BufferedIOBase, is_text: bool) -> None:
    """Counts a file's bytes, lines and separators without holding it in memory."""
    chunk = file.read(_CHUNK)
    line = next(iter(chunk.lstrip().splitlines()), b'')
    separator = max(SEPARATORS.encode(), key=line.count)
    line_end = max(b'\n\r', key=chunk.count)
    if is_text and b'{' not in line:  # JSON may be one long line.
        check_size(columns=line.count(separator))
    size = rows = cells = 0
    while chunk:
        size += len(chunk)
        if is_text:
            codes = np.frombuffer(chunk, np.uint8)
            rows += int(np.count_nonzero(codes == line_end))
            cells += int(np.count_nonzero(codes == separator))
        check_size(size, rows, cells=cells)
        chunk = file.read(_CHUNK)
