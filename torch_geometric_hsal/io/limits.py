"""How large a file may be."""

import io
from collections.abc import Callable

import numpy as np

MAX_BYTES = 2**31
MAX_ROWS = 50_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 500_000_000

#: The separator and the header are looked for among this many rows.
HEAD_ROWS = 100
SEPARATORS = ',;\t|'

#: After this much of a packed file, the rest is estimated.
SAMPLE_BYTES = 2**27
# The rest is taken to hold at least this much, for its size, of what the start did.
_MIN_DENSITY = 0.85
_CHUNK = 2**18


def check_size(
    size: float = 0, rows: float = 0, columns: int = 0, cells: float = 0
) -> None:
    for count, limit, unit in (
        (size, MAX_BYTES, 'bytes, unpacked'),
        (rows, MAX_ROWS, 'rows'),
        (columns, MAX_COLUMNS, 'columns'),
        (max(cells, rows * columns), MAX_CELLS, 'cells'),
    ):
        if count > limit:
            raise ValueError(f'is over the limit of {limit:,} {unit}; export less')


def check_stream(
    file: io.BufferedIOBase, is_text: bool, share_read: Callable[[], float] | None
) -> None:
    """Counts a file's bytes, lines and separators without holding it in memory.

    Unpacking up to a limit takes many seconds. So for a packed file, `share_read`
    tells how much of it the counts stand for, and a clear excess ends the count.
    """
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
        if share_read and size > SAMPLE_BYTES:
            scale = 1 + _MIN_DENSITY * (1 / share_read() - 1)
            try:
                check_size(size * scale, rows * scale, cells=cells * scale)
            except ValueError as error:
                raise ValueError(
                    f'to judge by its start, it {error}, or unpack it first'
                ) from None
        chunk = file.read(_CHUNK)
