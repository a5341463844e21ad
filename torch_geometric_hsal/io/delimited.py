"""Decoding text files, and splitting delimited text into cells."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from .limits import HEAD_ROWS, SEPARATORS, check_size
from .messages import NoRowsError, ReadError, option, warn
from .table import Grid

# Code pages that differ from 1252 in a few letters cannot be told from it.
_ENCODINGS = (
    *('ascii', 'utf-8', 'utf-8-sig', 'utf-16', 'utf-16-le', 'utf-16-be', 'utf-32'),
    *('cp1252', 'cp1251', 'cp932', 'gb18030', 'cp949'),
)
_HEAD = re.compile(rf'\s*((?:.*\n?){{,{HEAD_ROWS}}})')
_LONG_QUOTE = re.compile(rf'(?<![^{SEPARATORS}\n])"(?:[^"]|""){{200,}}+"?')
_LONG_RUN = re.compile(rf'([^{SEPARATORS}:"\n]{{60}})[^{SEPARATORS}:"\n]+')
_SAMPLE_CHARACTERS = 100_000
_SMALL_CELLS = 2**20


def decode(file: str, data: bytes, encoding: str | None) -> tuple[str, str]:
    """Returns the text, with `\\n` for each line's end, and its encoding."""
    is_guess = not encoding
    if not encoding:
        import chardet  # Imported late, as only reading files needs it.

        guess = chardet.detect(
            data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS
        )['encoding']
        # chardet has no answer for a short text with a control character.
        encoding = 'utf-8' if guess in ('ascii', None) else str(guess)
    try:
        text = data.decode(encoding)
    except (UnicodeError, LookupError) as error:
        raise ReadError(
            f'cannot be read as text ({encoding}{_place(error)}); if it is a table, '
            f'name its encoding with {option("encoding")}'
        ) from None
    # Joined exports have a byte-order mark at each seam.
    text = text.replace('\ufeff', '').replace('\r\n', '\n').replace('\r', '\n')
    if '\0' in text:  # pandas would cut the cell short there
        row = text.count('\n', 0, text.index('\0')) + 1
        raise ValueError(f'row {row} holds a zero byte; the file is damaged')
    if is_guess and not encoding.lower().startswith('utf'):
        _show_a_word(file, text, encoding)
    return text, encoding


def _place(error: Exception) -> str:
    if not isinstance(error, UnicodeDecodeError):
        return ''
    line = error.object.count(b'\n', 0, error.start) + 1
    around = error.object[max(error.start - 12, 0) : error.end + 12]
    return f' fails in line {line}, at {around!r}'


def _show_a_word(file: str, text: str, encoding: str) -> None:
    """Shows a decoded word, so that the user can check the guessed encoding."""
    if found := re.search(r'[^\x00-\x7f]', text):
        at, breaks = found.start(), r'[ \t\n,;|:"]'
        before = re.split(breaks, text[max(at - 20, 0) : at])[-1]
        after = re.split(r'[\t\n,;|:"]', text[at : at + 30])[0]
        line = text.count('\n', 0, at) + 1
        warn(
            file,
            f'is not UTF-8, and was read as {encoding}, so that line {line} has '
            f'{before + after!r}; if that is garbled, name the right one with '
            f'{option("encoding")}',
        )


@dataclass
class Delimited:
    """A text and the separator of its cells."""

    text: str
    sep: str
    style: dict[str, Any]

    @classmethod
    def of(cls, text: str, sep: str | None) -> 'Delimited':
        if not text or text.isspace():
            raise NoRowsError('is empty')
        sep = _find_separator(text) if sep is None else sep.replace(r'\t', '\t')
        if len(sep) == 1:
            return cls(text, sep, {'delimiter': sep, 'skipinitialspace': True})
        # pandas' fast parser takes only a separator of one character.
        style = {'delimiter': '\x1f', 'quoting': csv.QUOTE_NONE}
        return cls(text.replace(sep, '\x1f'), sep, style)

    def read(self) -> pd.DataFrame:
        """Returns every row, the header too."""
        width = int(self.count_cells(HEAD_ROWS).max())
        lines = self.text.count('\n')
        check_size(rows=lines, columns=width)
        cells = lines + self.text.count(self.style['delimiter'])
        if lines * width > max(3 * cells, _SMALL_CELLS):  # Most rows are short.
            return self._read_short_rows()
        try:
            grid = pd.read_csv(
                io.BytesIO(self.text.encode()),
                header=None,
                names=range(width + 1),  # One more, for a trailing separator.
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
                **self.style,
            )
        except pd.errors.ParserError:
            counts = self.count_cells(strict=True)
            row = (counts > width + 1).argmax()
            raise ReadError(
                f'a row has too many cells ({counts[row]} in line {row + 1}); quote '
                f'the cells that hold {self.sep!r}, or give another {option("sep")}'
            ) from None
        if len(grid) < lines + (not self.text.endswith('\n')):
            self.count_cells(strict=True)
        return grid

    def count_cells(self, rows: int | None = None, strict: bool = False) -> np.ndarray:
        """Returns the length of each row, which pandas hides by padding.

        With `strict`, it finds a stray quote, after which many rows are one cell.
        """
        return np.fromiter(map(len, self._rows(rows, strict)), int)

    def _read_short_rows(self) -> pd.DataFrame:
        """Reads sparsely, as pandas pads each row to full width, at 8 bytes a cell."""
        grid, height, width = Grid(), 0, 0
        for height, row in enumerate(self._rows(None, strict=True), 1):
            width = max(width, len(row))
            if width == len(row):
                check_size(columns=width)
            grid.add_row(height - 1, row)
        return grid.to_frame(pd.RangeIndex(height), range(width))

    def _rows(self, rows: int | None, strict: bool) -> Iterator[list[str]]:
        lines = (line[0] for line in re.finditer(r'.*\n|.+', self.text))
        done = 0
        limit = csv.field_size_limit(2**31 - 1)
        try:
            for row in islice(csv.reader(lines, strict=strict, **self.style), rows):
                yield row
                done += 1
        except csv.Error as error:
            raise ValueError(
                f'row {done + 1} opens a quote (") that is not closed '
                f'properly ({error})'
            ) from None
        finally:
            csv.field_size_limit(limit)


def _find_separator(text: str) -> str:
    head = next(_HEAD.finditer(text))[0]
    import clevercsv  # Imported late, as only reading files needs it.

    # clevercsv's time grows with the square of a cell's length.
    head = _LONG_RUN.sub(r'\1', _LONG_QUOTE.sub('"text"', head)[:_SAMPLE_CHARACTERS])
    lines = [line for line in head.split('\n') if line.strip()] or ['']
    check_size(columns=max(map(lines[0].count, SEPARATORS)))
    if 2 * sum('::' in line for line in lines) > len(lines) and (
        '::' in lines[0] or not set(lines[0]) & set(SEPARATORS)
    ):
        return '::'
    dialect = clevercsv.Detector().detect('\n'.join(lines), delimiters=[*SEPARATORS])
    return dialect.delimiter if dialect and dialect.delimiter else ','
