"""Which items are editions of one work, and which are box sets of others."""

import html
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from .claims import SEPARATORS, author_keys, name_key
from .forms import MAX_TITLE_LENGTH, parse_title
from .languages import any_of
from .marks import DASH, UNIT_OF_WORD

_NOBODY = {
    *('', 'a n', 'anon', 'anonymous', 'author unknown', 'authors various', 'generic'),
    *('na', 'none', 'null', 'unbranded', 'unknown', 'various', 'artists various'),
}
_BRACKET = re.compile(r' ?[(\[]([^()\[\]]*)[)\]]')
_OF_PRINTING = re.compile(rf'\b(?:{any_of("edition")}|{any_of("imprint")})\b', re.I)
_OF_SERIES = re.compile(rf'\b(?:{any_of("series")}|{any_of("genre")}s?)\b', re.I)
_NTH_EDITION = re.compile(r'\d{1,3}\w\w (anniversary )?edition', re.I)
_NOT_THE_TEXT = re.compile(r'\b(?:graphic|manga|comics?)\b', re.I)
# 'Room: A Novel', 'Emma - Large Print' and 'Calculus, 3rd Edition'
_TAIL = re.compile(
    rf'(?:[:,]| -) (?:(?:an?|ein|una?) {any_of("genre")}|roman'
    rf'|(?:(?!\d{{4}})\w+ ){{0,2}}edition|{any_of("edition")})$',
    re.I,
)
_ACCENT = re.compile('(?<=[a-zA-Z])[\u0300-\u036f]+')
_NUMBER = r'\d{1,3}(?:\.\d+)?(?!\d)'
_TO = rf' ?(?:[{DASH}~]|to|through|bis) ?#?'
_SPAN = re.compile(rf'({_NUMBER})(?:{_TO}({_NUMBER}))?', re.I)
_BOX = r'box(?:ed)? ?set|box|omnibus|bundle|collection|trilogy'
_VOLUME = '|'.join(word for word, unit in UNIT_OF_WORD.items() if unit == 'volume')
_NUMBERS = re.compile(
    rf'(?:(?:\b(?:(?:{_VOLUME})s?|series|{_BOX})\b[.:]? ?#?)|#) ?'
    rf'(?P<spans>{_NUMBER}(?:(?:{_TO}| ?(?:[,&+]|and) ?#?){_NUMBER})+)',
    re.I,
)
_PACKAGING = re.compile(
    rf'\b(?:{_BOX}|the|complete|entire|series|saga|set|hardcover|paperback)\b', re.I
)
_WHOLE = re.compile(r'\b(?:box(?:ed)? ?set|complete|trilogy)\b', re.I)
# Words to ignore, so that 'The Great Dune Trilogy' matches 'Dune Chronicles'.
_FILLER = re.compile(
    r'\b(?:great|original|classic|definitive|ultimate|deluxe|chronicles|cycle)\b', re.I
)
_PART = re.compile(r'\bpart \d', re.I)
# A cheap first test, so that few titles need the other patterns.
_MAY_BE_BOX_SET = re.compile(
    rf'\d(?:{_TO}| ?(?:[,&+]|and|&amp;) ?#?)\d|/|box|complete|trilogy|omnibus|part \d'
)


class Item(NamedTuple):
    """An item's entry in the catalogue. A missing value is `''`, or 0."""

    title: str
    author: str
    series: str
    position: float
    work: str

    @property
    def person(self) -> str:
        """The first author in one spelling, or `''` if nobody is named."""
        first = (*author_keys(self.author), '')[0]
        return '' if first in _NOBODY else first


def plain(title: str) -> str:
    """A title without entities, accents and odd spaces."""
    if not title.isascii() or '&' in title:
        title = _ACCENT.sub('', unicodedata.normalize('NFKD', html.unescape(title)))
        title = unicodedata.normalize('NFC', title)
    return ' '.join(title.split()).replace(' :', ':')


def title_key(title: str, is_placed: bool) -> str:
    """Normalises a title, so that all editions of a work get the same key.

    Brackets go if they name a printing or a series, and stay if they may name a colour,
    a size or a year. Their numbers go only if the item `is_placed` in a series.
    """

    def without_noise(bracket: re.Match[str]) -> str:
        text = bracket[1]
        if _NOT_THE_TEXT.search(text):
            return bracket[0]
        if re.search(r'\d', text):
            is_noise = is_placed and not re.search(r'\d{4}|\d ?[-\u2013] ?\d', text)
            is_noise |= bool(_NTH_EDITION.fullmatch(text))
        else:
            is_noise = bool(_OF_PRINTING.search(text) or _OF_SERIES.search(text))
        return '' if is_noise else bracket[0]

    title = plain(title)
    if len(title) <= MAX_TITLE_LENGTH:
        title = _BRACKET.sub(without_noise, title).strip()
        if (tail := _TAIL.search(title)) and not _NOT_THE_TEXT.search(tail[0]):
            title = title[: tail.start()]
    # '1.5 oz' is not '15 oz'.
    return name_key(re.sub(r'(?<=\d)\W+(?=\d)', 'x', title))


def editions(items: Sequence[Item]) -> Iterator[list[int]]:
    """Yields groups of rows that share `work`, a volume, or title and author."""
    alike: dict[object, list[int]] = defaultdict(list)
    by_author = defaultdict(list)
    for row, item in enumerate(items):
        if item.work:
            alike[item.work].append(row)
        if item.series:
            alike[item.series, item.position].append(row)
        if item.title and item.author:
            by_author[item.person].append(row)
    yield from (rows for rows in alike.values() if len(rows) > 1)

    for person, rows in by_author.items():
        if person and len(rows) > 1 and not all(items[row].work for row in rows):
            by_title = defaultdict(list)
            for row in rows:
                item = items[row]
                by_title[title_key(item.title, bool(item.series))].append(row)
            yield from (
                namesakes
                for key, namesakes in by_title.items()
                if key and len(namesakes) > 1 and _agree([items[r] for r in namesakes])
            )


def _agree(items: list[Item]) -> bool:
    """Tells whether no work id or volume number says that these are different."""
    works = {item.work for item in items if item.work}
    volumes = {(item.series, item.position) for item in items if item.series}
    return len(works) < 2 and len(volumes) < 2


def box_sets(items: Sequence[Item]) -> Iterator[tuple[int, set[int]]]:
    """Yields the row of each item that holds others, with their rows."""
    titles = {
        row: plain(item.title)
        for row, item in enumerate(items)
        if len(item.title) <= MAX_TITLE_LENGTH
        and _MAY_BE_BOX_SET.search(item.title.lower())
    }
    if not titles:
        return
    catalogue = _Catalogue(items)
    for row, title in titles.items():
        item = items[row]
        held = catalogue.numbered(title, item.person) or catalogue.named(
            title, item.person
        )
        if not held and not item.series:
            held = catalogue.whole_series(title, item.person)
            for whole in catalogue.wholes_of_part(title, item.person):
                yield whole, {row}
        if held := held - {row}:
            yield row, held


def _series_key(name: str) -> str:
    """`The Ember Trilogy Boxed Set` and `Ember` get the same key."""
    return name_key(' '.join(_PACKAGING.sub('', name).split()).strip(SEPARATORS))


class _Catalogue:
    """Looks up what a box set's title names, among the items of its author."""

    def __init__(self, items: Sequence[Item]) -> None:
        self.items = items
        self.rows_of = defaultdict(list)
        for row, item in enumerate(items):
            self.rows_of[item.person if item.author else ''].append(row)
        self.volumes, self.titles = cache(self._volumes), cache(self._titles)

    def numbered(self, title: str, person: str) -> set[int]:
        """Reads `Eragon & Eldest (Inheritance, #1-2)` and `Plum Box Set, Books 1-3`."""
        held = set()
        for match in _NUMBERS.finditer(title):
            before = title[: match.start()]
            phrase = re.split(r'[(\[;]', before)[-1]
            names = [phrase, *re.split(r'[:(\[]', before)[::-1]]
            found = (self.volumes(person).get(_series_key(name)) for name in names)
            volumes = next(filter(None, found), [])
            for low, high in _SPAN.findall(match['spans']):
                first, last = float(low), float(high or low)
                # A box set 1-3 lacks the novella 2.5.
                is_whole = first.is_integer() and last.is_integer()
                held |= {
                    row
                    for number, row in volumes
                    if first <= number <= last and (number % 1 == 0 or not is_whole)
                }
        return held

    def named(self, title: str, person: str) -> set[int]:
        """Reads `Animal Farm / 1984` and `The Elf Trilogy: Homeland, Exile`."""
        is_box = re.search(rf'\b(?:{_BOX})\b', title, re.I)
        if not person or not (is_box or '/' in title):
            return set()
        title = re.sub(r'[(\[][^/]*?[)\]]', '', title)
        names = re.split(r'[/;,]' if is_box else '/', title.rpartition(': ')[2])
        keys = {title_key(name, False) for name in names} - {''}
        found = [self.titles(person)[key] for key in keys if key in self.titles(person)]
        return {row for rows in found for row in rows} if len(found) > 1 else set()

    def whole_series(self, title: str, person: str) -> set[int]:
        """Reads `Divergent Series Complete Box Set` and `The Earthsea Trilogy`."""
        if not _WHOLE.search(title):
            return set()
        last = 3 if 'trilogy' in title.lower() else float('inf')
        volumes = self.volumes(person).get(_series_key(title), [])
        if person and not volumes:
            volumes = self._named_loosely(title, person)
        return {row for at, row in volumes if 1 <= at <= last and at % 1 == 0}

    def wholes_of_part(self, title: str, person: str) -> set[int]:
        """Reads `Steel and Snow (A Song of Ice and Fire, #3: Part 1 of 2)`."""
        if not _PART.search(title):
            return set()
        return {
            row
            for claim in parse_title(title).claims
            for number, row in self.volumes(person).get(_series_key(claim.name), [])
            if number == claim.number and self.items[row].series
            if not _PART.search(self.items[row].title)
        }

    def _named_loosely(self, title: str, person: str) -> list[tuple[float, int]]:
        """The volumes of the author's only series that matches without filler words."""
        key = _series_key(_FILLER.sub('', title))
        series = {self.items[row].series for row in self.rows_of[person]}
        found = [x for x in series if _series_key(_FILLER.sub('', x)) == key]
        is_clear = key and len(found) == 1
        return self.volumes(person).get(_series_key(found[0]), []) if is_clear else []

    def _volumes(self, person: str) -> dict[str, list[tuple[float, int]]]:
        """The numbers and rows of each series' volumes."""
        volumes, key_of = defaultdict(list), cache(_series_key)
        for row in self.rows_of[person]:
            item = self.items[row]
            if item.series:
                # Of two series with one name, each has its author in brackets.
                name = item.series.partition(' (')[0] if person else item.series
                volumes[key_of(name)].append((item.position, row))
            if person and item.series:  # Its title may name a second series.
                for claim in parse_title(item.title).claims:
                    if claim.episode is None:
                        volumes[key_of(claim.name)].append((claim.number, row))
        volumes.pop('', None)
        return volumes

    def _titles(self, person: str) -> dict[str, list[int]]:
        titles = defaultdict(list)
        for row in self.rows_of[person]:
            item = self.items[row]
            titles[title_key(item.title, bool(item.series))].append(row)
        return titles
