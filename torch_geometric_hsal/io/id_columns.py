"""Choosing the columns of users and items, and telling namesakes apart.

Namesakes are different items with one title, in a log that has no ids for them.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from .cells import as_numbers
from .columns import ARTISTS, NAMES, WORKS, simplify
from .messages import Option, Part, ReadError, RowsWarning, warn
from .row_filters import Selection, by_fill
from .table import Table

#: The user of all rows in a log of one person.
ONE_USER = 'me'

_MAKERS = [*ARTISTS, *(name for name in NAMES['group'] if name != 'group')]
_SHOWS = ['show', 'showname', 'showtitle', 'podcast', 'seriestitle', 'seriesname']
_YEARS = ['releaseyear', 'yearreleased', *(f'{work}year' for work in WORKS), 'year']
_MAX_NAMESAKES = 5  # More authors than this for the average title are its reviewers.
_MAX_LOG_YEARS = 25  # Years that span more are not those of a log's events.


def choose_user_and_item(
    rows: Selection, user: str | None, item: str | None, earlier: pd.DataFrame | None
) -> tuple[str | None, str, list[str]]:
    """Returns both columns, and the others that could hold the items."""
    table = rows.table
    headings = [*NAMES['item'] * (item != ''), *NAMES['title']]
    if user == '':  # In one person's export, a name is an item's.
        user, headings = None, [*headings, 'name']
    else:
        user, others = choose_ids(rows, 'user', user, NAMES['user'])
        if user is None:
            raise table.missing('user')
        if others and user != table.all_usual(NAMES['user'])[0]:
            table.say_choice('user', user, others)
    item, others = choose_ids(rows, 'item', item, headings)
    if item is None:
        raise table.missing('item')
    if others and earlier is not None:
        columns = [item, *others]
        item = max(columns, key=lambda x: known_rows(rows, earlier, user, x).sum())
        others = [column for column in columns if column != item]
    if user == item:
        raise table.error(f'{user!r} cannot hold both the users and the items')
    # That an id wins over a title goes without saying.
    ids = [column for column in others if simplify(column) in NAMES['item']]
    table.say_choice('item', item, ids)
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
    earlier = earlier[earlier['item'].astype(str).isin(items)]
    ours, theirs = [users, items], [earlier[x].astype(str) for x in ('user', 'item')]
    if seconds is not None:
        ours.append(np.floor(seconds))
        theirs.append(earlier['time'])
    known = set(zip(*theirs))
    return np.array([row in known for row in zip(*ours)], bool)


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
    if len(columns) > 1:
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


def holds_titles(items: pd.Series) -> bool:
    """Tells whether a column such as `book` holds titles rather than ids."""
    values = items.iloc[:1000].tolist()
    titles = sum(
        ' ' in v or (v.isalpha() and v.istitle() and len(v) > 1) for v in values
    )
    return simplify(str(items.name)) in (*WORKS, 'name') and 4 * titles > len(values)


def choose_namesakes(
    table: Table,
    name: str | None,
    titles: pd.Series,
    user: str | None,
    time: str | None = None,
) -> str | None:
    """Returns the column called `name`, by default one that says whose title it is."""
    if name is not None:
        return table.named(name, 'namesakes') if name else None
    if table.earlier.get('item') == titles.name:
        return table.as_before('namesakes')
    is_title = simplify(str(titles.name)) in NAMES['title']
    if not (is_title or holds_titles(titles)):
        return None
    columns = [
        column
        for column in table.all_usual(
            [*_MAKERS, *_SHOWS, 'series', *_YEARS, 'director']
        )
        if column not in (user, time, titles.name)
    ]
    first = None
    for column in columns:
        marks = table.text(column)
        counts = marks.groupby(titles, observed=True).agg(['size', 'nunique'])
        if _is_about_items(table, marks, counts[counts['size'] > 1], user):
            # One author's books of one title are editions, whatever their years.
            if simplify(column) in _MAKERS or (counts['nunique'] > 1).any():
                return column
            first = first or column
    return first


def tell_apart(
    rows: Selection,
    titles: pd.Series,
    column: str,
    earlier: pd.DataFrame | None,
    split: bool = True,
) -> pd.Series:
    """Returns the titles as ids, with `Intro (Band A)` where a title is shared.

    The `earlier` items keep their ids. Without `split`, no other title is changed.
    """
    mark_codes, marks = pd.factorize(rows.table.text(column))
    codes, pairs = pd.factorize(
        titles.cat.codes.to_numpy(int) * len(marks) + mark_codes
    )
    pairs = [
        *zip(titles.cat.categories[pairs // len(marks)], marks[pairs % len(marks)])
    ]
    marks_of = defaultdict(list)
    for title, mark in pairs:
        if title and mark:
            marks_of[title].append(mark)

    known = set() if earlier is None else set(earlier['item'].tolist())
    is_maker = simplify(column) in _MAKERS
    earlier_ids = _ids_by_mark(earlier, is_maker)
    unmarked = _unmarked_ids(known, earlier_ids, marks_of) if split else {}
    id_of, merged = {}, []
    for title, given in marks_of.items():
        before = earlier_ids.get(title, {})
        spellings = _usual_spellings(given, before, is_maker)
        # An earlier item with no recorded mark may stand for several namesakes.
        is_bare = title in known and title not in before.values()
        is_split = split and not is_bare and len({*before, *spellings.values()}) > 1
        for mark, spelling in spellings.items():
            label = f'{title} ({spelling})'
            if spelling in before:
                id_of[title, mark] = before[spelling]
            elif label in known:
                id_of[title, mark] = label
            else:
                alike = (
                    f'{title} ({other})'
                    for other in unmarked.get(title, ())
                    if _is_contained(_words(other), _words(spelling))
                )
                id_of[title, mark] = next(alike, label if is_split else title)
        if split and len({id_of[title, m] for m in given}) < len({*spellings.values()}):
            merged.append(title)

    new = sorted({i for (title, _), i in id_of.items() if i != title} - known)
    if new:
        rows.warn(
            f'{len(new):,} item(s) share their title with another and are told apart '
            f"by {column!r}, such as {new[0]!r}; '' for ",
            Option('namesakes'),
            ' goes by the title alone',
        )
    if merged:
        rows.warn(
            f'{len(merged):,} title(s), such as {merged[0]!r}, differ in {column!r} '
            f'but stay one item, as they were before'
        )
    ids = pd.Categorical([id_of.get(pair, pair[0]) for pair in pairs])
    return pd.Series(ids[codes], titles.index, name=titles.name)


def marks_to_keep(
    table: Table, ids: pd.Series, column: str, earlier: pd.DataFrame | None
) -> pd.Series:
    """What tells each row's item from a namesake that only a later export has.

    A known item keeps its mark, or its lack of one: it may stand for several.
    """
    marks = table.text(column)
    if earlier is not None:
        known = dict(earlier.reindex(columns=['item', 'namesake']).to_numpy(object))
        marks = marks.mask(ids.isin([*known]), ids.astype(object).map(known))
    return marks.mask(marks == '')


def _is_about_items(
    table: Table, marks: pd.Series, repeated: pd.DataFrame, user: str | None
) -> bool:
    """An `Author` may be a review's, and a `Year` that of the event or the user.

    `repeated` counts the rows and the marks of each title that has several rows.
    """
    heading = simplify(str(marks.name))
    if heading not in ('author', 'authorname', 'year'):
        return True
    is_usual = (repeated['nunique'] > 1).sum() <= max(10, len(repeated) / 2)
    # A financial or school year is up to one off, and would split most titles.
    if heading == 'year' and _may_date_events(table, marks, slack=int(not is_usual)):
        return False
    if is_usual or not (
        repeated['nunique'].mean() > _MAX_NAMESAKES or _follows_user(table, marks, user)
    ):
        return True
    warn(
        table.name,
        f'rows of one title count as one item, as {marks.name!r} seems to be about '
        f'the users; if it tells the items apart, name it with ',
        Option('namesakes'),
        category=RowsWarning,
    )
    return False


def _follows_user(table: Table, marks: pd.Series, user: str | None) -> bool:
    if user is None:
        return False
    counts = marks.groupby(table.text(user)).agg(['size', 'nunique'])
    return bool(5 * (counts['nunique'] > 1).sum() < (counts['size'] > 1).sum())


def _may_date_events(table: Table, marks: pd.Series, slack: int) -> bool:
    years = as_numbers(marks)
    years = years[np.isfinite(years)].astype(int)
    if not (columns := table.all_usual(NAMES['time'])):
        return not years.max() - years.min() > _MAX_LOG_YEARS
    years = years.iloc[:200]
    for column in columns:
        dated = [(t, y) for t, y in zip(table.text(column)[years.index], years) if t]
        near = range(-slack, slack + 1)
        if dated and all(any(_is_in_year(t, y + n) for n in near) for t, y in dated):
            return True
    return False


def _is_in_year(time: str, year: int) -> bool:
    if re.fullmatch(r'\d{10}(\d{3})*', time):
        time = str(np.datetime64(int(time[:10]), 's'))
    elif re.fullmatch(r'\d{5}(\.\d+)?', time):  # A spreadsheet's number of the day.
        time = str(np.datetime64('1899-12-30') + int(time[:5]))
    return str(year) in time or time.partition(' ')[0][-2:] == str(year)[2:]


def _ids_by_mark(
    items: pd.DataFrame | None, is_maker: bool
) -> dict[str, dict[str, str]]:
    """Maps each title to the ids of its items, by their authors, years or shows."""
    ids: dict[str, dict[str, str]] = defaultdict(dict)
    if items is not None and 'namesake' in items:
        for item, mark in items[['item', 'namesake']].dropna().to_numpy():
            ids[str(item).removesuffix(f' ({mark})')][str(mark)] = item
    elif items is not None and is_maker and 'title' in items and 'group' in items:
        for item, title, group in items[['item', 'title', 'group']].dropna().to_numpy():
            if str(item).startswith(str(title)):
                ids[title][str(group)] = item
    return ids


def _unmarked_ids(
    known: set[Any], marked: dict[str, dict[str, str]], titles: Collection[str]
) -> dict[str, list[str]]:
    """Finds ids such as `Intro (Ash)` with no recorded mark: `{'Intro': ['Ash']}`."""
    recorded = {item for ids in marked.values() for item in ids.values()}
    found = defaultdict(list)
    for item in sorted(map(str, known - recorded), key=lambda x: (len(x), x)):
        if item.endswith(')') and item not in titles:
            for bracket in re.finditer(r' \(', item):
                found[item[: bracket.start()]].append(item[bracket.end() : -1])
    return found


def _is_contained(words: frozenset[str], other: frozenset[str]) -> bool:
    """Tells whether one name has all the words of the other, either way round."""
    return words <= other or other <= words


def _usual_spellings(
    marks: list[str], earlier: Collection[str], is_maker: bool
) -> dict[str, str]:
    """Maps `Lee, Ann` and `Ann Lee & Bo Ng` to `Ann Lee`, where that is there too.

    Only makers share a name so: `Tides` and `Tides: Origins` are two shows.
    """
    if len({*marks, *earlier}) == 1:
        return {marks[0]: marks[0]}
    spellings = {mark: _words(mark) for mark in earlier}
    usual = {}
    for mark in sorted(marks, key=lambda mark: (len(mark), mark)):
        words = _words(mark)
        alike = (
            m
            for m, other in spellings.items()
            if other == words or (is_maker and _is_contained(other, words))
        )
        usual[mark] = mark if mark in spellings else next(alike, mark)
        spellings.setdefault(usual[mark], words)
    return usual


def _words(name: str) -> frozenset[str]:
    plain = re.sub('[\u0300-\u036f]', '', unicodedata.normalize('NFKD', name))
    return frozenset(re.findall(r'\w+', plain.casefold()) or [name])
