"""Choosing a log's columns of users and items, where several could be meant."""

import pandas as pd

from torch_geometric_hsal.io.columns import NAMES, WORKS, simplify
from torch_geometric_hsal.io.filters import Selection
from torch_geometric_hsal.io.table import Table


def choose_ids(
    rows: Selection, role: str, name: str | None, headings: list[str]
) -> tuple[str | None, list[str]]:
    """Returns the column for `role`, and the others that it was chosen over.

    That is the one with the earliest of `headings`, unless it is mostly empty.
    """
    table = rows.table
    if name:
        return table.named(name, role), []
    if earlier := table.as_before(role):
        return earlier, []
    columns = table.all_usual(headings)
    if len(columns) > 1 and not table.legacy:
        filled = {column: rows.filled_share(column) for column in columns}
        columns.sort(key=lambda column: -1 if filled[column] > 0.5 else -filled[column])
    if not columns:
        return None, []
    return table.usual([simplify(columns[0])], role), columns[1:]


def is_log(table: Table) -> bool:
    """Tells whether a table lists events, and so may list an item many times."""
    return bool(table.all_usual([*NAMES['user'], *NAMES['time']]))


def holds_titles(table: Table, items: pd.Series) -> bool:
    """Tells whether a column such as `book` holds titles rather than ids."""
    heading, values = simplify(str(items.name)), items.iloc[:1000].tolist()
    titles = sum(' ' in value for value in values)
    if not table.legacy:
        titles += sum(v.isalpha() and v.istitle() and len(v) > 1 for v in values)
    headings = WORKS if table.legacy else [*WORKS, 'name']
    return heading in headings and 4 * titles > len(values)
