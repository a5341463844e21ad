"""Reading lists of items: another system's recommendations, and what is in stock."""

import os
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from .columns import NAMES, simplify
from .formats import read_table
from .messages import option
from .row_filters import Conditions, Selection
from .statuses import SOLD_OUT, leave_out
from .table import Table

_RANKS = ['rank', 'ranking', 'position', 'pos', 'slot', 'place']
_SCORES = ['score', 'prediction', 'probability', 'relevance']
_RECOMMENDED = [
    *['recommendeditemid', 'recommendeditem', 'recommendeditems', 'recommended'],
    *['recommendation', 'recommendations', 'recs', 'items', 'itemids'],
]
_NUMBERED = re.compile(
    r'(?:rec|recommendation|item|itemid|product|book|top|rank)?(\d+)'
)
_AMOUNTS = [
    *['instock', 'stock', 'available', 'quantity', 'qty', 'onhand', 'inventory'],
    *['copies', 'availability', 'stockstatus'],
]


def read_recommendations(
    path: str | os.PathLike[str],
    *,
    user: str | None = None,
    item: str | None = None,
    rank: str | None = None,
    log_user: str | None = None,
    log_item: str | None = None,
    names: str | Sequence[str] | None = None,
    sep: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Reads the lists that another recommender made.

    The file has a row for each user and item, or a row for each user with
    numbered columns (`rec_1`, `rec_2`) or a JSON array. Without users, it is one
    list for everyone. The options not listed here are those of :func:`read_events`.

    Args:
        path: A file in any format that :func:`read_events` takes.
        user: The column of users, or `''` if there is none.
            (default: a usual heading)
        item: The column of items. (default: a usual heading, or numbered columns)
        rank: The column of ranks, lowest first, or `''` to go by row order.
            (default: a usual heading, else a score, highest first, else row order)
        log_user: The heading of the log's users. If this file has it too, it is
            the default for `user`. (default: :obj:`None`)
        log_item: The same for `item`. (default: :obj:`None`)

    Returns:
        The columns `user`, if there are users, and `item`; each list best first.
    """
    expected = [user, item, rank, log_user, log_item, *_RANKS, *_RECOMMENDED]
    table = read_table(
        path, expected, names=names, sep=sep, encoding=encoding, sheet=sheet, bare=True
    )
    is_for_everyone = user == ''
    user = table.find('user', table.like(log_user) if user is None else user)
    rows = Selection(table)
    order = _best_first(rows, rank)
    columns = [] if item else _numbered_columns(table)
    if not columns:
        item = item or table.first_like(_RECOMMENDED, 'item')
        columns = [_find_item(table, item, log_item, ids=user is None)]

    cells = table.cells[columns].iloc[order[rows.kept[order]]]
    listed = pd.Series(cells.to_numpy().ravel(), cells.index.repeat(len(columns)))
    listed = listed.explode().to_frame(columns[0])
    frame = Table(table.name, listed).ids(columns[0]).to_frame('item').astype(object)
    if user:
        users = table.ids(user)
        rows.drop_empty(users)
        frame.insert(0, 'user', users.loc[frame.index].to_numpy(object))
    frame = frame[(frame != '').all(axis=1)].reset_index(drop=True)
    # Repeated items suggest several lists, whose column of users was not found.
    if not (user or is_for_everyone) and frame['item'].duplicated().any():
        raise table.missing('user')
    return frame


def read_stock(
    path: str | os.PathLike[str],
    *,
    user: str | None = None,
    item: str | None = None,
    log_user: str | None = None,
    log_item: str | None = None,
    keep: Conditions = None,
    drop: Conditions = None,
    at_least: Conditions = None,
    sold_out: bool = False,
    names: str | Sequence[str] | None = None,
    sep: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Reads items for `among` or `exclude`, from a table or from one id a line.

    The options not listed here are those of :func:`read_events` and
    :func:`read_recommendations`.

    Args:
        path: A file in any format that :func:`read_events` takes.
        sold_out: Whether to keep the rows whose stock is 0, as a list for `exclude`
            should. (default: :obj:`False`)

    Returns:
        The columns `user`, if there are users, and `item`. `attrs['report']` counts
        the rows that were dropped.
    """
    expected = [user, item, log_user, log_item, *_AMOUNTS]
    table = read_table(
        path, expected, names=names, sep=sep, encoding=encoding, sheet=sheet, bare=True
    )
    users = table.find('user', table.like(log_user) if user is None else user)
    ids = {'user': table.ids(users)} if users else {}
    ids['item'] = table.ids(_find_item(table, item, log_item, ids=not users))
    rows = Selection(table)
    rows.keep_and_drop(keep, drop)
    rows.apply_minimums(at_least)
    if not sold_out:
        leave_out(rows, SOLD_OUT, 'out of stock')
    for values in ids.values():
        rows.drop_empty(values)
    frame = pd.DataFrame(ids)[rows.kept].astype(object)
    if user is None and not users and table.cells.shape[1] > 1:
        _warn_of_repeats(table, frame['item'])
    frame = frame.drop_duplicates(ignore_index=True)
    frame.attrs['report'] = {**table.source, 'dropped': rows.dropped}
    return frame


def _find_item(table: Table, name: str | None, log_item: str | None, ids: bool) -> str:
    usual = [*NAMES['item'], *['id'] * ids, *NAMES['title']]
    column = table.find('item', name) if name else table.like(log_item)
    column = column or table.first_like(usual, 'item')
    if column is None:
        raise table.missing('item')
    return column


def _numbered_columns(table: Table) -> list[str]:
    """The columns `rec_1`, `rec_2` and so on, in order, if the table has them."""
    matches = {column: _NUMBERED.fullmatch(simplify(column)) for column in table.cells}
    numbers = {column: int(match[1]) for column, match in matches.items() if match}
    if 1 not in numbers.values():  # Other numbers are ids, in a file with no header.
        return []
    return sorted(numbers, key=numbers.__getitem__) if 2 in numbers.values() else []


def _best_first(rows: Selection, name: str | None) -> np.ndarray:
    """The positions of the rows, by rising rank or falling score."""
    table = rows.table
    column, sign = table.named(name, 'rank') if name else None, 1
    if name is None:
        column = table.first_like(_RANKS, 'rank')
        if column is None:
            column, sign = table.first_like(_SCORES, 'rank'), -1
    if column is None:
        return np.arange(len(table.cells))
    values = table.text(column)
    numbers = rows.numbers(values.str.replace(r'^(-?\d+),', r'\1.', regex=True), '#?')
    table.refuse(
        values,
        numbers.isna() & rows.kept,
        f"is no number; give '' for {option('rank')} to go by row order",
    )
    return np.argsort(sign * numbers.to_numpy(), kind='stable')


def _warn_of_repeats(table: Table, items: pd.Series) -> None:
    """Repeated items suggest several lists, whose column of users was not found."""
    if items.duplicated().any():
        table.warn(
            f'{items[items.duplicated()].iloc[0]!r} is listed more than once, and the '
            'file counts for everyone; if it has a column of users, name it with '
            f"{option('user')} (or give '')"
        )
