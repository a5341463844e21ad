"""Telling apart namesakes: different items with one title, in a log without ids.

A qualifier is what tells them apart: an artist, author, show or year. It is added to
the title, as in `Intro (Ash)`.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from .cells import as_numbers
from .columns import ARTISTS, NAMES, simplify
from .id_columns import holds_titles
from .messages import RowsWarning, option
from .row_filters import Selection
from .table import Table

_CREATORS = [*ARTISTS, *(name for name in NAMES['group'] if name != 'group')]
_SHOWS = ['show', 'showname', 'showtitle', 'podcast', 'seriestitle', 'seriesname']
_MAX_NAMESAKES = 5  # With more authors for the average title, they are reviewers.
_MAX_LOG_YEARS = 25  # Years with a wider range are those of the items.


def choose_namesakes(
    table: Table,
    name: str | None,
    titles: pd.Series,
    user: str | None,
    time: str | None = None,
) -> str | None:
    """Returns the column of qualifiers: that called `name`, by default a usual one."""
    if name is not None:
        return table.named(name, 'namesakes') if name else None
    if table.earlier.get('item') == titles.name:
        return table.earlier_for('namesakes')
    is_title = simplify(str(titles.name)) in NAMES['title']
    if not (is_title or holds_titles(titles)):
        return None
    columns = [
        column
        for column in table.all_like(
            [*_CREATORS, *_SHOWS, 'series', *NAMES['year'], 'director']
        )
        if column not in (user, time, titles.name)
    ]
    first = None
    for column in columns:
        qualifiers = table.text(column)
        counts = qualifiers.groupby(titles, observed=True).agg(['size', 'nunique'])
        if _is_about_items(table, qualifiers, counts[counts['size'] > 1], user):
            # One author's books of one title are editions, whatever their years.
            if simplify(column) in _CREATORS or (counts['nunique'] > 1).any():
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
    """Returns the titles as ids, with the qualifier in `column` where one is shared.

    The `earlier` items keep their ids. Without `split`, no other title is changed.
    """
    # A log has few distinct pairs of a title and a qualifier.
    codes, texts = pd.factorize(rows.table.text(column))
    codes, found = pd.factorize(titles.cat.codes.to_numpy(int) * len(texts) + codes)
    title_codes, text_codes = divmod(found, len(texts))
    pairs = [*zip(titles.cat.categories[title_codes], texts[text_codes])]
    by_title = defaultdict(list)
    for title, qualifier in pairs:
        if title and qualifier:
            by_title[title].append(qualifier)

    known = set() if earlier is None else set(earlier['item'].tolist())
    is_creator = simplify(column) in _CREATORS
    earlier_ids = _ids_by_qualifier(earlier, is_creator)
    unqualified = _unqualified_ids(known, earlier_ids, by_title) if split else {}
    id_of, merged = {}, []
    for title, given in by_title.items():
        before = earlier_ids.get(title, {})
        spellings = _usual_spellings(given, before, is_creator)
        # An earlier item with no stored qualifier may be several namesakes.
        is_bare = title in known and title not in before.values()
        is_split = split and not is_bare and len({*before, *spellings.values()}) > 1
        for qualifier, spelling in spellings.items():
            label = f'{title} ({spelling})'
            if spelling in before:
                id_of[title, qualifier] = before[spelling]
            elif label in known:
                id_of[title, qualifier] = label
            else:
                alike = (
                    f'{title} ({other})'
                    for other in unqualified.get(title, ())
                    if _is_contained(_words(other), _words(spelling))
                )
                id_of[title, qualifier] = next(alike, label if is_split else title)
        if split and len({id_of[title, m] for m in given}) < len({*spellings.values()}):
            merged.append(title)

    new = sorted({i for (title, _), i in id_of.items() if i != title} - known)
    if new:
        rows.warn(
            f'{len(new):,} item(s) share their title with another and are told apart '
            f"by {column!r}, such as {new[0]!r}; '' for {option('namesakes')} goes by "
            'the title alone'
        )
    if merged:
        rows.warn(
            f'{len(merged):,} title(s), such as {merged[0]!r}, differ in {column!r} '
            f'but stay one item, as they were before'
        )
    ids = pd.Categorical([id_of.get(pair, pair[0]) for pair in pairs])
    return pd.Series(ids[codes], titles.index, name=titles.name)


def stored_qualifiers(
    table: Table, ids: pd.Series, column: str, earlier: pd.DataFrame | None
) -> pd.Series:
    """The qualifiers to store, by which a later export can tell a new namesake.

    A known item keeps its own. If it has none, it may stand for several namesakes,
    and so gets none.
    """
    qualifiers = table.text(column)
    if earlier is not None:
        known = dict(earlier.reindex(columns=['item', 'namesake']).to_numpy(object))
        qualifiers = qualifiers.mask(ids.isin([*known]), ids.astype(object).map(known))
    return qualifiers.mask(qualifiers == '')


def _is_about_items(
    table: Table, qualifiers: pd.Series, repeated: pd.DataFrame, user: str | None
) -> bool:
    """Tells whether a column describes the items.

    An `Author` may be a review's, and a `Year` that of the event or the user.
    `repeated` counts the rows and qualifiers of each title that has several rows.
    """
    heading = simplify(str(qualifiers.name))
    if heading not in ('author', 'authorname', 'year'):
        return True
    are_few = (repeated['nunique'] > 1).sum() <= max(10, len(repeated) / 2)
    # A financial or school year may differ by one from the calendar's.
    if heading == 'year' and _may_date_events(
        table, qualifiers, slack=int(not are_few)
    ):
        return False
    if are_few or not (
        repeated['nunique'].mean() > _MAX_NAMESAKES
        or _follows_user(table, qualifiers, user)
    ):
        return True
    table.warn(
        f'rows of one title count as one item, as {qualifiers.name!r} seems to be '
        'about the users; if it tells the items apart, name it with '
        f'{option("namesakes")}',
        category=RowsWarning,
    )
    return False


def _follows_user(table: Table, qualifiers: pd.Series, user: str | None) -> bool:
    """Tells whether nearly all users have one value in all their rows."""
    if user is None:
        return False
    counts = qualifiers.groupby(table.text(user)).agg(['size', 'nunique'])
    return bool(5 * (counts['nunique'] > 1).sum() < (counts['size'] > 1).sum())


def _may_date_events(table: Table, qualifiers: pd.Series, slack: int) -> bool:
    """Tells whether a column of years is within `slack` of the events' own years."""
    years = as_numbers(qualifiers)
    years = years[np.isfinite(years)].astype(int)
    if not (columns := table.all_like(NAMES['time'])):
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


def _ids_by_qualifier(
    items: pd.DataFrame | None, is_creator: bool
) -> dict[str, dict[str, str]]:
    """Maps each title to the ids of its items, by their authors, years or shows."""
    ids: dict[str, dict[str, str]] = defaultdict(dict)
    if items is not None and 'namesake' in items:
        for item, qualifier in items[['item', 'namesake']].dropna().to_numpy():
            ids[str(item).removesuffix(f' ({qualifier})')][str(qualifier)] = item
    elif items is not None and is_creator and 'title' in items and 'group' in items:
        for item, title, group in items[['item', 'title', 'group']].dropna().to_numpy():
            if str(item).startswith(str(title)):
                ids[title][str(group)] = item
    return ids


def _unqualified_ids(
    known: set[Any], stored: dict[str, dict[str, str]], titles: Collection[str]
) -> dict[str, list[str]]:
    """Finds ids like `Intro (Ash)` with no stored qualifier: `{'Intro': ['Ash']}`."""
    recorded = {item for ids in stored.values() for item in ids.values()}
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
    qualifiers: list[str], earlier: Collection[str], is_creator: bool
) -> dict[str, str]:
    """Maps `Lee, Ann` and `Ann Lee & Bo Ng` to `Ann Lee`, where that occurs too.

    Only creators match by a part: `Tides` and `Tides: Origins` are two shows.
    """
    if len({*qualifiers, *earlier}) == 1:
        return {qualifiers[0]: qualifiers[0]}
    spellings = {qualifier: _words(qualifier) for qualifier in earlier}
    usual = {}
    for qualifier in sorted(
        qualifiers, key=lambda qualifier: (len(qualifier), qualifier)
    ):
        words = _words(qualifier)
        alike = (
            m
            for m, other in spellings.items()
            if other == words or (is_creator and _is_contained(other, words))
        )
        usual[qualifier] = (
            qualifier if qualifier in spellings else next(alike, qualifier)
        )
        spellings.setdefault(usual[qualifier], words)
    return usual


def _words(name: str) -> frozenset[str]:
    plain = re.sub('[\u0300-\u036f]', '', unicodedata.normalize('NFKD', name))
    return frozenset(re.findall(r'\w+', plain.casefold()) or [name])
