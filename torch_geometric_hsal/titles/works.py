"""Which items are editions of one work."""

import html
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .authors import author_keys
from .claims import name_key
from .forms import MAX_TITLE_LENGTH
from .words import any_of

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


class Item(NamedTuple):
    """What a catalogue says of an item. What it does not say is `''`, or 0."""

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
    """What the titles of all editions have in common.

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
    """Yields rows of one work: with one `work`, one volume, or one title and author."""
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
    """Tells whether the catalogue leaves room for these to be one work."""
    works = {item.work for item in items if item.work}
    volumes = {(item.series, item.position) for item in items if item.series}
    return len(works) < 2 and len(volumes) < 2
