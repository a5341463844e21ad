"""Finding where the table starts in a grid of cells."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .columns import simplify
from .delimited import Delimited
from .limits import HEAD_ROWS
from .messages import NoRowsError, ReadError, RowsWarning, option, warn

# MovieLens files have no header. They are known by separator and width.
_RATINGS = ['user_id', 'movie_id', 'rating', 'timestamp']
_MOVIELENS = {
    ('::', 4): _RATINGS,
    ('\t', 4): _RATINGS,
    ('::', 3): ['movie_id', 'title', 'genres'],
    ('|', 24): ['movie_id', 'title', *(f'field {n}' for n in range(3, 25))],
}


def apply_header(
    grid: pd.DataFrame,
    known: set[str],
    names: Sequence[str] | None,
    source: dict[str, Any],
    bare: bool,
    text: Delimited | None = None,
) -> pd.DataFrame:
    """Names the columns, and drops the title lines and empty rows.

    `known` has the simplified headings by which the header is recognised. Its row
    number is added to `source`. `text` is the origin of a delimited file's `grid`.
    """
    grid = grid.set_axis(grid.index + 1)
    grid = _without_rows_like(grid, [''] * grid.shape[1])
    if grid.empty:
        raise NoRowsError('is empty')
    head = [[c.strip() for c in row] for row in grid.iloc[:HEAD_ROWS].to_numpy()]
    filled = [sum(map(bool, row)) for row in head]
    hits = [len(known.intersection(map(simplify, row))) for row in head]
    if max(hits) >= min(2, max(filled)):
        top = hits.index(max(hits))
    else:
        top = next(n for n, count in enumerate(filled) if 2 * count > max(filled))
    header = head[top]
    has_header = names is None or _is_header(head, top, known, names, source['file'])

    used = max(n for row in head for n, cell in enumerate(row, 1) if cell)
    if names is None and bare and used == 1 and not hits[top]:
        names, has_header = ['item'], False
    if names is None and header[0].isdigit() and not hits[top]:
        names = _MOVIELENS.get((source.get('sep', ''), used))
        if names is _RATINGS and not (header[3].isdigit() and len(header[3]) > 8):
            names = None
        has_header = names is None
    if has_header:
        source['header_row'] = int(grid.index[top])
        grid = grid.iloc[top + 1 :]
        grid = _without_rows_like(grid, header)  # Joined exports repeat it.
    if names is not None:
        header = [name.strip() for name in names]

    width = max((n for n, name in enumerate(header, 1) if name), default=0)
    if width > used and names is not None:
        raise ReadError(f'has fewer columns than the {width} in {option("names")}')
    if text is None:  # Drop rows that only have a note beside the sheet's table.
        grid = _without_rows_like(grid, [''] * width)
    else:
        _check_extra_cells(grid, width, text, source)
    headings: list[str] = []
    for number, name in enumerate(header[:width], 1):
        taken = not name or name in headings
        headings.append(f'{name} (column {number})'.strip() if taken else name)
    return grid.iloc[:, :width].set_axis(headings, axis=1)


def _is_header(
    head: list[list[str]], top: int, known: set[str], names: Sequence[str], file: str
) -> bool:
    """Tells whether a file has a header although `names` are given."""
    row, below = head[top], head[top + 1 :]
    filled = sum(map(bool, row))
    if any(2 * sum(map(bool, above)) > filled for above in head[:top]):
        return False
    hits = len(
        {*known, *map(simplify, names)}.intersection(map(simplify, filter(None, row)))
    )
    is_above_numbers = (
        len(below) > 1
        and not any(cell[:1].isdigit() for cell in row)
        and any(
            heading and all(cell[:1].isdigit() for cell in cells)
            for heading, *cells in zip(row, *below)
        )
    )
    shown = ', '.join(filter(None, row))[:60]
    if hits >= min(2, filled) or (hits and is_above_numbers):
        warn(
            file,
            f'the header {shown!r} is replaced by {option("names")}',
            category=RowsWarning,
        )
        return True
    if is_above_numbers and filled > 1:
        warn(
            file,
            f'{shown!r} counts as data; if it is a header, leave out {option("names")}',
            category=RowsWarning,
        )
    return False


def _check_extra_cells(
    grid: pd.DataFrame, width: int, text: Delimited, source: dict[str, Any]
) -> None:
    """Reports cells past the last heading, which an unquoted separator may cause."""
    extra = pd.Index([], int)
    for column in grid.columns[width:]:
        cells = grid[column][grid[column].to_numpy() != '']
        extra = extra.union(cells.index[cells.str.strip() != ''])
    if extra.empty:
        return
    counts = text.count_cells()
    # A header that ends in a separator has one more column, without a name.
    allowed = counts[source['header_row'] - 1] if 'header_row' in source else width
    too_long = extra[counts[extra - 1] > allowed]
    advice = f'quote the cells that hold {text.sep!r}, or give another {option("sep")}'
    if len(too_long):
        raise ReadError(
            f'row {too_long[0]} has more cells than the {width} headings; {advice}'
        )
    warn(
        source['file'],
        f'{len(extra):,} row(s) have a cell under no heading, which is ignored, first '
        f'row {extra[0]}; if it belongs to the cell before it, {advice}',
        category=RowsWarning,
    )


def _without_rows_like(grid: pd.DataFrame, row: Sequence[str]) -> pd.DataFrame:
    """Drops the rows that equal `row`, ignoring surrounding spaces."""
    candidates = np.arange(len(grid))
    for column, cell in zip(grid.columns, row):
        if not len(candidates):
            break
        cells = grid[column].array
        cells = np.asarray(cells if len(candidates) == len(grid) else cells[candidates])
        is_like = map(cell.__eq__, map(str.strip, cells))
        candidates = candidates[np.fromiter(is_like, bool, len(cells))]
    return grid.drop(grid.index[candidates]) if len(candidates) else grid
