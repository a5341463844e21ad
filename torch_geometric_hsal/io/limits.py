"""How large a file may be."""

import re
from collections.abc import Callable

import numpy as np

MAX_BYTES = 2**31
MAX_ROWS = 50_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 500_000_000

#: The separator and the header are looked for among this many rows.
HEAD_ROWS = 100
SEPARATORS = ',;\t|'

#: How each format starts.
PARQUET, ZIP, XLS, GZIP = b'PAR1', b'PK\x03\x04', b'\xd0\xcf\x11\xe0', b'\x1f\x8b'
JSON = re.compile(r'\s*(?:[#/`].*\n)*(\[\s*)?\{\s*"')

#: After this many unpacked bytes of a gzip file, the rest is estimated.
SAMPLE_BYTES = 2**27
# The estimate assumes that the rest expands by this share of the ratio so far.
_MIN_DENSITY = 0.85
_CHUNK = 2**18
_NO_SYNTAX = bytes(set(range(256)) - set(b'"{}[:,'))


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
    read: Callable[[int], bytes], share_read: Callable[[], float] | None
) -> None:
    """Counts a file's bytes, rows and cells without holding it in memory.

    Unpacking up to a limit takes many seconds. So for a gzip file, `share_read` gives
    the share that has been read, and the file is refused once the estimate of its
    total is clearly over a limit.
    """
    chunk = read(_CHUNK)
    count = _counter(chunk)
    size = rows = cells = 0
    while chunk:
        more_rows, more_cells = count(chunk)
        size, rows, cells = size + len(chunk), rows + more_rows, cells + more_cells
        check_size(size, rows, cells=cells)
        if share_read and size > SAMPLE_BYTES:
            scale = 1 + _MIN_DENSITY * (1 / share_read() - 1)
            try:
                check_size(size * scale, rows * scale, cells=cells * scale)
            except ValueError as error:
                raise ValueError(
                    f'to judge by its start, it {error}, or unpack it first'
                ) from None
        chunk = read(_CHUNK)


def _counter(start: bytes) -> Callable[[bytes], tuple[int, int]]:
    """Returns a function that counts the rows and cells in each chunk of a file."""
    if start.startswith((PARQUET, ZIP, XLS)):
        return lambda chunk: (0, 0)
    if JSON.match(start.decode('ascii', 'ignore').replace('\0', '')):
        return _JsonCounter()
    line = next(iter(start.lstrip().splitlines()), b'')
    separator = max(SEPARATORS.encode(), key=line.count)
    line_end = max(b'\n\r', key=start.count)
    check_size(columns=line.count(separator))
    return lambda chunk: (_count(chunk, line_end), _count(chunk, separator))


def _count(chunk: bytes, byte: int) -> int:
    return int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == byte))


class _JsonCounter:
    """Counts objects as rows, unless they are a key's value, and commas as cells."""

    def __init__(self) -> None:
        self.in_text = False
        self.escape = self.last = b''

    def __call__(self, chunk: bytes) -> tuple[int, int]:
        chunk = self.escape + chunk
        if b'\\' in chunk:  # The zero bytes are those of UTF-16.
            chunk = chunk.replace(b'\0', b'').replace(b'\\\\', b'').replace(b'\\"', b'')
        self.escape = b'\\' * chunk.endswith(b'\\')
        syntax = chunk.translate(None, _NO_SYNTAX)
        if not syntax:
            return 0, 0
        codes = np.frombuffer(syntax, np.uint8)
        in_text = np.logical_xor.accumulate(codes == ord('"')) ^ self.in_text
        opens = (codes == ord('{')) & ~in_text
        opens[0] &= self.last != b':'
        opens[1:] &= codes[:-1] != ord(':')
        self.in_text, self.last = bool(in_text[-1]), syntax[-1:]
        commas = (codes == ord(',')) & ~in_text
        return int(np.count_nonzero(opens)), int(np.count_nonzero(commas))
