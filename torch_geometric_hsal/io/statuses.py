"""Pointing out columns which may say that some rows are no events."""

import re

import numpy as np

from torch_geometric_hsal.io.columns import NAMES, simplify
from torch_geometric_hsal.io.filters import Selection
from torch_geometric_hsal.io.messages import Option
from torch_geometric_hsal.io.table import Table, as_text, map_distinct

_MAX_STATUSES = 12
_WISHES = ['toread', 'wanttoread', 'plantoread', 'plantowatch', 'wishlist', 'watchlist']
_NOT_TAKEN = re.compile(
    '|'.join([*_WISHES, 'trailer|teaser|preview|sample|refund|cancel|chargeback'])
)


def count_statuses(table: Table, used: list[str | None]) -> dict[str, dict[str, int]]:
    """Counts the values of the columns that have few, as a status does."""
    about_items = {*NAMES['title'], *NAMES['series'], *NAMES['group']}
    statuses = {}
    for column in table.cells:
        if column in used or simplify(column) in about_items:
            continue
        if len(set(map(as_text, table.cells[column].iloc[:1000]))) > _MAX_STATUSES:
            continue
        counts = table.text(column).value_counts()
        if 1 < len(counts) <= _MAX_STATUSES and len(counts) < len(table.cells):
            statuses[column] = {value[:60]: int(n) for value, n in counts.items()}
    return statuses


def is_not_taken(table: Table, kind: str | None) -> np.ndarray:
    """Marks the rows whose shelf, status or kind is a wish, a trailer or a refund."""
    found = np.zeros(len(table.cells), bool)
    for column in table.cells:
        endings = ('shelf', 'status', 'state', 'type', 'kind', 'action', 'event')
        if column == kind or simplify(column).endswith(endings):
            found |= map_distinct(
                table.text(column), lambda v: bool(_NOT_TAKEN.search(simplify(v))), bool
            ).to_numpy()
    return found


def warn_of_wishes(rows: Selection) -> None:
    """A shelf's export also lists what its owner only means to read."""
    for column in rows.table.cells:
        if simplify(column).endswith(('shelf', 'status')):
            values = rows.table.text(column)[rows.kept]
            wishes = values[map_distinct(values, simplify).isin(_WISHES)]
            if len(wishes):
                rows.warn(
                    f'{len(wishes):,} row(s) count as events although {column!r} is '
                    f'{wishes.iloc[0]!r}, first row {wishes.index[0]}; ',
                    Option('keep'),
                    ' or ',
                    Option('drop'),
                    ' leaves them out',
                )
