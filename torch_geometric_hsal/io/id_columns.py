"""Choosing the columns of users and items, where several could be meant."""

from contextlib import suppress

import numpy as np
import pandas as pd

from .columns import NAMES, WORKS, simplify
from .messages import ReadError, option
from .row_filters import Selection, by_fill
from .table import Table

#: The user of all rows in a log of one person.
ONE_USER = 'me'


def choose_user_and_item(
    rows: Selection, user: str | None, item: str | None, earlier: pd.DataFrame | None
) -> tuple[str | None, str, list[str]]:
    """Returns both columns, and the others that could hold the items.

    Of several item columns, the one that repeats most `earlier` events is taken.
    """
    table = rows.table
    headings = [*NAMES['item'] * (item != ''), *NAMES['title']]
    if user == '':  # In one person's export, a column `name` holds items.
        user, headings = None, [*headings, 'name']
    else:
        user, others = choose_ids(rows, 'user', user, NAMES['user'])
        if user is None:
            raise table.missing('user')
        if others and user != table.all_like(NAMES['user'])[0]:
            table.warn_of_choice('user', user, others)
    item, others = choose_ids(rows, 'item', item, headings)
    if item is None:
        raise table.missing('item')
    if others and earlier is not None:
        columns = [item, *others]
        item = max(columns, key=lambda x: known_rows(rows, earlier, user, x).sum())
        others = [column for column in columns if column != item]
    if user == item:
        raise table.error(f'{user!r} cannot hold both the users and the items')
    # Preferring an id to a title needs no warning.
    ids = [column for column in others if simplify(column) in NAMES['item']]
    table.warn_of_choice('item', item, ids)
    return user, item, others


def known_rows(
    rows: Selection,
    earlier: pd.DataFrame,
    user: str | None,
    item: str,
    seconds: np.ndarray | None = None,
) -> np.ndarray:
    """Marks the sampled rows that `earlier` events have, if read by these columns.

    With `seconds`, one for each sampled row, their times have to match as well.
    """
    table, sample = rows.table, rows.sample(item).index
    try:
        items = table.ids(item)[sample].tolist()
    except ReadError:  # A spreadsheet has rounded these ids.
        return np.zeros(len(sample), bool)
    users = table.ids(user)[sample].tolist() if user else [ONE_USER] * len(sample)
    earlier = earlier[earlier['user'].astype(str).isin(users)]
    ids = earlier['item'].astype(str)
    ours, rest = [items, users], [earlier['user'].astype(str)]
    if seconds is not None:
        ours.append(np.floor(seconds))
        rest.append(earlier['time'])
    # A namesake's id is its title with an addition, as in `Intro (Ash)`.
    titles = ids.str.replace(r' \([^()]*\)$', '', regex=True)
    known = {*zip(ids, *rest), *zip(titles, *rest)}
    return np.array([row in known for row in zip(*ours)], bool)


def advise_fuller_column(rows: Selection, item: str, others: list[str]) -> str:
    """Returns advice to use another item column, if one has fewer empty cells."""
    fullest = max([item, *others], key=rows.filled_share) if others else item
    return '' if fullest == item else f'; {option("item")} {fullest!r} has more'


def choose_ids(
    rows: Selection, role: str, name: str | None, headings: list[str]
) -> tuple[str | None, list[str]]:
    """Returns the column for `role`, and the others that it was chosen over.

    That is the one with the earliest of `headings`, unless it is mostly empty.
    """
    table = rows.table
    if name:
        return table.named(name, role), []
    if earlier := table.earlier_for(role):
        return earlier, []
    columns = table.all_like(headings)
    if len(columns) > 1:
        columns.sort(key=lambda column: by_fill(rows.filled_share(column)))
    if not columns:
        return None, []
    return table.first_like([simplify(columns[0])], role), columns[1:]


def first_with_ids(table: Table, columns: list[str], known: pd.DataFrame | None) -> str:
    """Returns the first of a catalogue's `columns` that has some `known` items.

    If none are known, it is the first whose ids can be read.
    """
    for column in columns:
        with suppress(ReadError):  # A spreadsheet has rounded its ids.
            ids = table.ids(column).cat.categories
            if known is None or known['item'].astype(str).isin(ids).any():
                if column != columns[0]:
                    table.warn_of_choice('item', column, columns[:1])
                return column
    return columns[0]


def is_log(table: Table) -> bool:
    """Tells whether a table lists events, and so may list an item many times."""
    return bool(table.all_like([*NAMES['user'], *NAMES['time']]))


def holds_titles(items: pd.Series) -> bool:
    """Tells whether a column such as `book` holds titles rather than ids."""
    values = items.iloc[:1000].tolist()
    titles = sum(
        ' ' in v or (v.isalpha() and v.istitle() and len(v) > 1) for v in values
    )
    return simplify(str(items.name)) in (*WORKS, 'name') and 4 * titles > len(values)
