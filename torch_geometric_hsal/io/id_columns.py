"""Choosing a log's columns of users and items, where several could be meant."""

from contextlib import suppress

import pandas as pd

from .columns import NAMES, WORKS, simplify
from .filters import Selection, by_fill
from .messages import Option, Part, ReadError
from .table import Table


def choose_user_and_item(
    rows: Selection, user: str | None, item: str | None
) -> tuple[str | None, str, list[str]]:
    """Returns both columns, and the others that could hold the items."""
    table = rows.table
    headings = [*NAMES['item'] * (item != ''), *NAMES['title']]
    if user == '':  # In one person's export, a name is an item's.
        user, headings = None, headings + ['name'] * (not table.legacy)
    else:
        user, others = choose_ids(rows, 'user', user, NAMES['user'])
        if user is None:
            raise table.missing('user')
        if others and user != table.all_usual(NAMES['user'])[0]:
            table.say_choice('user', user, others)
    item, others = choose_ids(rows, 'item', item, headings)
    if item is None:
        raise table.missing('item')
    if user == item:
        raise table.error(f'{user!r} cannot hold both the users and the items')
    # That an id wins over a title goes without saying.
    ids = [column for column in others if simplify(column) in NAMES['item']]
    table.say_choice('item', item, ids)
    return user, item, others


def advise_fuller_column(rows: Selection, item: str, others: list[str]) -> list[Part]:
    """Names the column that would keep more of the rows, if there is one."""
    fullest = max([item, *others], key=rows.filled_share) if others else item
    return [] if fullest == item else ['; ', Option('item'), f' {fullest!r} has more']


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
        columns.sort(key=lambda column: by_fill(rows.filled_share(column)))
    if not columns:
        return None, []
    return table.usual([simplify(columns[0])], role), columns[1:]


def first_with_ids(table: Table, columns: list[str], known: pd.DataFrame | None) -> str:
    """Returns the first of a catalogue's `columns` that has some of the `known` items.

    Without those, it is the first whose ids can be read.
    """
    for column in columns:
        with suppress(ReadError):  # A spreadsheet has rounded its ids.
            ids = table.ids(column).cat.categories
            if known is None or known['item'].astype(str).isin(ids).any():
                if column != columns[0]:
                    table.say_choice('item', column, columns[:1])
                return column
    return columns[0]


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
