"""Which items are editions of one work, and which are box sets of others."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cache
from math import inf
from typing import NamedTuple

from .claims import Claim, Form, author_keys, group_by, loose_key, name_key, tidy
from .forms import MAX_TITLE_LENGTH, parse_title
from .languages import BOX, COMPLETE, EDITION, GENRE, IMPRINT, SERIES
from .marks import RANGE, UNIT_OF_WORD, UNITS, spans

_NOBODY = {
    *('', 'a n', 'anon', 'anonymous', 'author unknown', 'authors various', 'generic'),
    *('na', 'none', 'null', 'unbranded', 'unknown', 'various', 'artists various'),
    *('anonyme', 'collectif'),
}
_BRACKET = re.compile(r' ?[(\[]([^()\[\]]*)[)\]]')
_OF_PRINTING = re.compile(rf'\b(?:{EDITION}|{IMPRINT})\b', re.I)
_OF_SERIES = re.compile(rf'\b(?:{SERIES}|{GENRE}s?)\b', re.I)
_NTH_EDITION = re.compile(r'\d{1,3}\w\w (anniversary )?edition', re.I)
_NOT_THE_TEXT = re.compile(r'\b(?:graphic|manga|comics?)\b', re.I)
# 'Room: A Novel', 'Emma - Large Print' and 'Calculus, 3rd Edition'
_TAIL = re.compile(
    rf'(?:[:,]| -) (?:(?:an?|ein|una?) {GENRE}|roman'
    rf'|(?:(?!\d{{4}})\w+ ){{0,2}}edition|{EDITION})$',
    re.I,
)
_BOX = re.compile(rf'\b(?:{COMPLETE}|{BOX})\b', re.I)
_WHOLE = re.compile(rf'\b(?:{COMPLETE}\b|trilog|coffret)', re.I)
_COUNT = re.compile(rf'\b(\d\d?)[ -](?:{UNITS}|bände)s?\b(?! \d)|全(\d+)巻', re.I)
_PACKAGING = re.compile(
    rf"{_BOX.pattern}|\b(?:the|die|la|l['\u2019]|s[eé]ries?|saga|hardcover|paperback)\b",
    re.I,
)
# Words to ignore, so that 'The Great Dune Trilogy' matches 'Dune Chronicles'.
_FILLER = re.compile(r'\b(?:great|original|classic|definitive|ultimate|deluxe)\b', re.I)
_BETWEEN_DIGITS = re.compile(r'(\d)\W+(?=\d)')
_PART = re.compile(r'\bpart \d', re.I)
# A cheap first test, so that few titles need the other patterns.
_MAY_BE_BOX_SET = re.compile(
    rf'\d\D{{1,12}}\d|/|巻|part \d|\b(?:one|i)\b|{_BOX.pattern}'
)

#: The numbers of a series' volumes, in order, each with its row.
_Volumes = list[tuple[float, int]]


class Item(NamedTuple):
    """An item's entry in the catalogue. A missing value is `''`, or 0.

    `qualifier` tells namesakes apart, as a remake's year does.
    """

    title: str
    author: str
    series: str
    position: float
    work: str
    qualifier: str = ''

    @property
    def person(self) -> str:
        """The first author in one spelling, or `''` if nobody is named."""
        first = self.author and (*author_keys(self.author), '')[0]
        return '' if first in _NOBODY else first

    @property
    def volume(self) -> tuple[str, float]:
        return self.series, self.position


def title_key(title: str, is_placed: bool = False, has_author: bool = True) -> str:
    """Normalises a title, so that all editions of a work get the same key.

    Brackets go if they name a printing, and stay if they may name a colour, a size or
    a year. A series goes if the item `has_author`, its number if it `is_placed` too.
    """

    def without_noise(bracket: re.Match[str]) -> str:
        text = bracket[1]
        if _NOT_THE_TEXT.search(text):
            return bracket[0]
        if re.search(r'\d', text):
            is_series = is_placed and not re.search(r'\d{4}|\d ?[-\u2013] ?\d', text)
            is_printing = _NTH_EDITION.fullmatch(text)
        else:
            is_series = bool(_OF_SERIES.search(text))
            is_printing = _OF_PRINTING.search(text)
        return '' if is_printing or (is_series and has_author) else bracket[0]

    title = tidy(title)
    if len(title) <= MAX_TITLE_LENGTH:
        title = _BRACKET.sub(without_noise, title).strip()
        if (tail := _TAIL.search(title)) and not _NOT_THE_TEXT.search(tail[0]):
            title = title[: tail.start()]
    # '1.5 oz' is not '15 oz'.
    return name_key(_BETWEEN_DIGITS.sub(r'\1x', title))


def editions(items: Sequence[Item]) -> Iterator[list[int]]:
    """Yields groups of rows that share `work`, or a volume of a series."""
    works = (row for row, item in enumerate(items) if item.work)
    volumes = (row for row, item in enumerate(items) if item.series)
    yield from group_by(works, lambda row: items[row].work).values()
    yield from group_by(volumes, lambda row: items[row].volume).values()


def namesakes(items: Sequence[Item]) -> Iterator[list[int]]:
    """Yields groups of rows with one title, unless the catalogue tells them apart."""
    keys = [title_key(x.title, bool(x.series), bool(x.person)) for x in items]
    titled = (row for row, key in enumerate(keys) if key)
    by_title = group_by(titled, lambda row: (keys[row], items[row].qualifier))
    for rows in (rows for rows in by_title.values() if len(rows) > 1):
        by_author = group_by(rows, lambda row: items[row].person)
        # Records without an author may be those of the only one.
        for alike in [rows] if len({*by_author} - {''}) == 1 else by_author.values():
            works = {items[row].work for row in alike} - {''}
            volumes = {items[row].volume for row in alike if items[row].series}
            if len(alike) > 1 and len(works) < 2 and len(volumes) < 2:
                yield alike


def other_series(items: Sequence[Item]) -> Iterator[tuple[int, str, float]]:
    """Yields the row, name and number of each further series that a title names."""
    catalogue = _Catalogue(items)
    for row, item in enumerate(items):
        claims = _stated(item) if item.series and item.title.count('#') > 1 else []
        own = [claim for claim in claims if claim.number == item.position]
        own = [c for c in own if c.key == _unlabelled(item.series)] or own
        for claim in claims if own else []:
            if claim != own[0] and not _OF_PRINTING.search(claim.name):
                name = catalogue.name_of(claim, item)
                if name != item.series:
                    yield row, name, claim.number


def box_sets(items: Sequence[Item]) -> Iterator[tuple[int, set[int]]]:
    """Yields the row of each item that holds others, with their rows."""
    catalogue = _Catalogue(items)
    for row, item in enumerate(items):
        title = item.title
        if len(title) > MAX_TITLE_LENGTH or not _MAY_BE_BOX_SET.search(title.lower()):
            continue
        title, person = tidy(title), item.person
        held = catalogue.numbered(title, item) or catalogue.named(title, person)
        if not held and not item.series:
            held = catalogue.whole_series(title, person)
            for whole in catalogue.wholes_of_part(title, person):
                yield whole, {row}
        if held := held - {row}:
            yield row, held


def opening_boxes(items: Sequence[Item]) -> Iterator[tuple[int, int]]:
    """Finds a box of #1 to 3 whose series begins with #4. Yields the rows of both."""
    catalogue = _Catalogue(items)
    for row, item in enumerate(items):
        if (
            not item.series
            and '1' in item.title
            and len(item.title) <= MAX_TITLE_LENGTH
        ):
            for volumes, (first, last) in catalogue.ranges(tidy(item.title), item):
                at, after = next((x for x in volumes if x[0] >= 1), (0, row))
                if first == 1 and at == items[after].position == last + 1:
                    yield row, after


def _stated(item: Item) -> list[Claim]:
    claims = parse_title(item.title).claims
    return [claim for claim in claims if claim.form in (Form.NAMED, Form.VOLUME)]


def _unlabelled(series: str) -> str:
    """Of two series with one name, each has its author in brackets."""
    return name_key(series.partition(' (')[0])


def _series_keys(name: str) -> tuple[str, str]:
    """`The Ember Boxed Set` gets the first key of `Ember`, `Ember Cycle` the second."""
    name = ' '.join(_PACKAGING.sub('', name).split())
    return name_key(name), '~' + loose_key(_FILLER.sub('', name))


def _between(volumes: _Volumes, first: float, last: float) -> set[int]:
    """The rows of these volumes. A box set 1-3 lacks the novella 2.5."""
    found = volumes[bisect_left(volumes, (first,)) : bisect_right(volumes, (last, inf))]
    return {row for at, row in found if at % 1 == 0 or first % 1 or last % 1}


class _Catalogue:
    """Looks up what a title names among the items of its author, or else among all."""

    def __init__(self, items: Sequence[Item]) -> None:
        self.items = items
        credited = (row for row, item in enumerate(items) if item.author)
        self.rows_of = group_by(credited, lambda row: items[row].person)
        self.rows_of[''] = [*range(len(items))]
        self.series, self.titles = cache(self._series), cache(self._titles)
        self.names = cache(self._names)

    def numbered(self, title: str, item: Item) -> set[int]:
        """Reads `Eragon & Eldest (Inheritance, #1-2)` and `Plum Box Set, Books 1-3`."""
        found = (_between(volumes, *span) for volumes, span in self.ranges(title, item))
        return set().union(*found)

    def ranges(
        self, title: str, item: Item
    ) -> Iterator[tuple[_Volumes, tuple[float, float]]]:
        """Yields each span of numbers in a title, with all volumes of its series."""
        for match in RANGE.finditer(title):
            unit = (match['unit'] or '').lower().rstrip('s. ')
            if UNIT_OF_WORD.get(unit) == 'episode' or (item.series and not unit):
                continue
            before, after = title[: match.start()], title[match.end() :]
            names = re.split(r'[(\[;]', before)[-1:] + re.split(r'[:(\[]', before)[::-1]
            names.append(after.removeprefix(' of'))
            found = (self.volumes(name, item.person) for name in names)
            volumes = next(filter(None, found), [])
            yield from ((volumes, span) for span in spans(match['numbers']))

    def named(self, title: str, person: str) -> set[int]:
        """Reads `Animal Farm / 1984` and `The Elf Trilogy: Homeland, Exile`."""
        is_box = _BOX.search(title)
        if not person or not (is_box or '/' in title):
            return set()
        title = re.sub(r'[(\[][^/]*?[)\]]', '', title)
        names = re.split(r'[/;,]' if is_box else '/', title.rpartition(': ')[2])
        keys = {*map(title_key, names)} - {''}
        found = [self.titles(person)[key] for key in keys if key in self.titles(person)]
        return {row for rows in found for row in rows} if len(found) > 1 else set()

    def whole_series(self, title: str, person: str) -> set[int]:
        """Reads `Ember: Complete`, `The Ember Trilogy` and `Ember 4-Book Bundle`."""
        last = 3 if 'trilog' in title.lower() else 10**6
        if count := _COUNT.search(title):
            title, last = _COUNT.sub('', title), int(count[1] or count[2])
        elif not _WHOLE.search(title):
            return set()
        return _between(self.volumes(title, person), 1, last)

    def wholes_of_part(self, title: str, person: str) -> set[int]:
        """Reads `Steel and Snow (A Song of Ice and Fire, #3: Part 1 of 2)`."""
        return {
            row
            for c in (parse_title(title).claims if _PART.search(title) else ())
            for row in _between(self.volumes(c.name, person), c.number, c.number)
            if not _PART.search(self.items[row].title)
        }

    def volumes(self, name: str, person: str) -> _Volumes:
        """The volumes of the series of this name, or the author's only one like it."""
        exact, loose = _series_keys(name)
        series = self.series(person)
        return series.get(exact) or series.get(loose if person else '', [])

    def name_of(self, claim: Claim, item: Item) -> str:
        """The series' name in the catalogue, or else a name that no other has."""
        is_taken = claim.key in self.names('')
        name = f'{claim.name} ({item.author})' if is_taken else claim.name
        return self.names(item.person).setdefault(claim.key, name)

    def _names(self, person: str) -> dict[str, str]:
        names = dict.fromkeys(self.items[row].series for row in self.rows_of[person])
        return {key(x): x for key in (_unlabelled, name_key) for x in names}

    def _series(self, person: str) -> dict[str, _Volumes]:
        places = []
        for row in self.rows_of[person]:
            if (item := self.items[row]).series:
                name = item.series.partition(' (')[0] if person else item.series
                places.append((name, item.position, row))
                if person:  # Its title may name a second series, or the column ids.
                    places += [(c.name, c.number, row) for c in _stated(item)]
        keys, series = cache(_series_keys), {}
        for key, found in group_by(places, lambda place: keys(place[0])[0]).items():
            # Episodes count as their season, and parts as their volume.
            numbers, rows = [at for _, at, _ in found], [row for *_, row in found]
            is_show = all(x % 1 for x in numbers) and any(
                round(x, 2) != x for x in numbers
            )
            numbers = [x // 1 if is_show or x % 1 < 0.05 else x for x in numbers]
            series[key] = sorted(zip(numbers, rows))
            loose = keys(found[0][0])[1]
            series[loose] = [] if loose in series else series[key]
        return series | {'': [], '~': []}

    def _titles(self, person: str) -> dict[str, list[int]]:
        items = self.items
        return group_by(
            self.rows_of[person],
            lambda row: title_key(items[row].title, bool(items[row].series)),
        )
