"""How large a file may be."""

MAX_BYTES = 2**31
MAX_ROWS = 50_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 500_000_000

#: The separator and the header are looked for among this many rows.
HEAD_ROWS = 100


def check_size(size: int = 0, rows: int = 0, columns: int = 0) -> None:
    for count, limit, unit in (
        (size, MAX_BYTES, 'bytes, unpacked'),
        (rows, MAX_ROWS, 'rows'),
        (columns, MAX_COLUMNS, 'columns'),
        (rows * columns, MAX_CELLS, 'cells'),
    ):
        if count > limit:
            raise ValueError(f'is over the limit of {limit:,} {unit}; export less')
