"""Splitting delimited text into cells."""

import csv
import io
from itertools import islice
from typing import Any

import clevercsv
import pandas as pd

from torch_geometric_hsal.io.limits import HEAD_ROWS, check_size
from torch_geometric_hsal.io.messages import Option, ReadError

_HEAD_CHARACTERS = 100_000


def read_delimited(text: str, sep: str | None) -> tuple[pd.DataFrame, str]:
    """Returns every row, the header too, and the separator."""
    head = text[:_HEAD_CHARACTERS].split('\n')[:HEAD_ROWS]
    lines = [line for line in head if line.strip()]
    if not lines:
        raise ValueError('is empty')
    check_size(columns=max(map(lines[0].count, ',;\t|')))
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
    width = max(map(len, islice(rows, HEAD_ROWS)))
    check_size(rows=text.count('\n'), columns=width)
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
        raise ReadError(
            f'a row has too many cells ({problem.strip()}); quote the cells that '
            f'hold {sep!r}, or give another ',
            Option('sep'),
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
