"""Telling apart the items of one title, in a log that has no ids for them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection

import numpy as np
import pandas as pd

from torch_geometric_hsal.io.columns import ARTISTS, NAMES, simplify
from torch_geometric_hsal.io.filters import Selection
from torch_geometric_hsal.io.id_columns import holds_titles
from torch_geometric_hsal.io.messages import Option
from torch_geometric_hsal.io.table import Table

_MAKERS = [*ARTISTS, *(name for name in NAMES['group'] if name != 'group')]
_SHOWS = ['show', 'showname', 'showtitle', 'podcast', 'seriestitle', 'seriesname']
_YEARS = ['releaseyear', 'year']


def choose_namesakes(
    table: Table, name: str | None, titles: pd.Series, taken: Collection[str | None]
) -> str | None:
    """Returns the column called `name`, by default one that says whose title it is."""
    if name is not None:
        return table.named(name, 'namesakes') if name else None
    if table.earlier.get('item') == titles.name:
        return table.as_before('namesakes')
    is_title = simplify(str(titles.name)) in NAMES['title']
    if table.legacy or not (is_title or holds_titles(table, titles)):
        return None
    for column in table.all_usual([*_MAKERS, *_SHOWS, 'series', *_YEARS]):
        if column not in (*taken, titles.name) and _is_about_items(
            table, titles, column
        ):
            return column
    return None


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
    makers = _makers(earlier) if simplify(column) in _MAKERS else {}
    id_of, merged = {}, []
    for title, given in marks_of.items():
        before = makers.get(title, {})
        usual = _usual_spellings(given, before)
        is_shared = len({*before, *usual.values()}) > 1
        # An earlier item may have the bare title, with nothing to say whose it is.
        is_bare = title in known and title not in before.values()
        for mark, spelling in usual.items():
            label = f'{title} ({spelling})'
            is_apart = label in known or (is_shared and split and not is_bare)
            id_of[title, mark] = before.get(spelling, label if is_apart else title)
        if split and len({id_of[title, m] for m in given}) < len({*usual.values()}):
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


def _is_about_items(table: Table, titles: pd.Series, column: str) -> bool:
    """An `Author` may be a review's, and a `Year` that of the event."""
    marks = table.text(column)
    if simplify(column) == 'year':
        times = [table.text(c)[:200] for c in table.all_usual(NAMES['time'])]
        if not times or any(all(map(_is_in_year, t, marks)) for t in times):
            return False
    counts = marks.groupby(titles, observed=True).agg(['size', 'nunique'])
    shared = (counts['nunique'] > 1).sum()
    return bool(shared <= max(10, (counts['size'] > 1).sum() / 2))


def _is_in_year(time: str, year: str) -> bool:
    if re.fullmatch(r'\d{10}(\d{3})*', time):
        time = str(np.datetime64(int(time[:10]), 's'))
    return year in time or time.partition(' ')[0][-2:] == year[2:]


def _makers(items: pd.DataFrame | None) -> dict[str, dict[str, str]]:
    """Maps each title to the ids of its items, by their authors or artists."""
    makers: dict[str, dict[str, str]] = defaultdict(dict)
    if items is not None and 'title' in items and 'group' in items:
        for item, title, group in items[['item', 'title', 'group']].dropna().to_numpy():
            if str(item).startswith(str(title)):
                makers[title][str(group)] = item
    return makers


def _usual_spellings(marks: list[str], earlier: Collection[str]) -> dict[str, str]:
    """Maps `Lee, Ann` and `Ann Lee & Bo Ng` to `Ann Lee`, where that is there too."""
    if len({*marks, *earlier}) == 1:
        return {marks[0]: marks[0]}
    spellings = {mark: _words(mark) for mark in earlier}
    usual = {}
    for mark in sorted(marks, key=lambda mark: (len(mark), mark)):
        words = _words(mark)
        alike = (
            m for m, other in spellings.items() if other <= words or words <= other
        )
        usual[mark] = mark if mark in spellings else next(alike, mark)
        spellings.setdefault(usual[mark], words)
    return usual


def _words(name: str) -> frozenset[str]:
    plain = re.sub('[\u0300-\u036f]', '', unicodedata.normalize('NFKD', name))
    return frozenset(re.findall(r'\w+', plain.casefold()) or [name])
