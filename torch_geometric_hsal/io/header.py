"""Finding where the table starts in a grid of cells."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from torch_geometric_hsal.io.columns import simplify
from torch_geometric_hsal.io.limits import HEAD_ROWS
from torch_geometric_hsal.io.messages import Option, ReadError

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
) -> pd.DataFrame:
    """Names the columns, and leaves out what is no data: titles and empty rows."""
    grid = grid.set_axis(grid.index + 1)
    grid = grid[~_rows_like(grid, [''] * grid.shape[1])]
    if grid.empty:
        raise ValueError('is empty')
    head = [[c.strip() for c in row] for row in grid.iloc[:HEAD_ROWS].to_numpy()]
    filled = [sum(map(bool, row)) for row in head]
    hits = [len(known.intersection(map(simplify, row))) for row in head]
    if max(hits) >= min(2, max(filled)):
        top = hits.index(max(hits))
    else:
        top = next(n for n, count in enumerate(filled) if 2 * count > max(filled))
    header = head[top]

    used = max(n for row in head for n, cell in enumerate(row, 1) if cell)
    if names is None and bare and used == 1 and not hits[top]:
        names = ['item']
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
        raise ReadError(f'has fewer columns than the {width} in ', Option('names'))
    for column in grid.columns[width:] if 'sep' in source else ():
        extra = grid[column][grid[column].to_numpy() != ''].str.strip()
        if (extra != '').any():
            raise ReadError(
                f'row {(extra != "").idxmax()} has more cells than the {width} '
                f'headings; quote the cells that hold {source["sep"]!r}, or give '
                f'another ',
                Option('sep'),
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
        candidates = candidates[
            np.array([value.strip() == cell for value in cells.tolist()], bool)
        ]
    return grid.index.isin(candidates)
