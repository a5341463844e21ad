"""What a title says about its place in a series, and who wrote it."""

import html
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from enum import Enum
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from .languages import FILLER, GENRE, SERIES

_BETWEEN_NAMES = re.compile(r'[;&/|]| and | with ')
_NOT_A_NAME = {'', 'jr', 'sr', 'ii', 'iii', 'phd', 'md', 'inc', 'ltd', 'llc', 'author'}
# A library adds dates to a name, with a calling before them and a role after.
_DATES = re.compile(
    r'(?<!,)(?: [a-zà-ÿ]{4,}(?: [a-zà-ÿ]+){0,3})?(?:, (?:[a-z]+\.? ?|-)?\d{4}'
    r'|(?: ?[(\[][^()\[\]]{0,40}?|,? (?:[a-z]+\. ?)?)\d\d[\d.?]{2}\?? ?[-\u2013])'
    r'[^;|&]*'
)

K = TypeVar('K')
V = TypeVar('V')

SEPARATORS = ' ,:;|-\u2013\u2014'

_QUOTED = re.compile(
    r"""^['"\u2018\u201c\u201e«「『] ?(.+?) ?['"\u2019\u201c\u201d»」』]$"""
)
_CLOSING_STOP = re.compile(r'(?<=[^\W\d_A-Z]{3})\.$')
_KEY_NOISE = re.compile(r'^(?:the|an?) |, (?:the|an?)$|[ -](?:series?|reihe|novels?)$')
_PUNCTUATION = re.compile(r'[^\w+#]|_')
_ACCENT = re.compile('(?<=[a-z])[\u0300-\u036f]+')
# A series' comics are numbered apart from it.
_KIND = re.compile(rf'\b(?!graphic|manga)(?:{SERIES}|{GENRE}|{FILLER})s?\b', re.I)


class Form(Enum):
    """How a title gives its number, which says how far it can be trusted."""

    NAMED = 'the series is named beside the title: Mort (Discworld, #4)'
    EPISODE = 'Lost S02E05'
    VOLUME = 'the title itself is numbered, in so many words: Bleach, Vol. 12'
    CHAPTER = 'an episode without a season: Lost, Episode 5'
    GUESSED = 'a volume number, and a guess at what it counts: Mort (Book 4)'
    BARE = 'a number that may mean anything: Rocky II, Apollo 13'


class Claim(NamedTuple):
    """A series and a number that a title suggests. Other titles may confirm it.

    `key` is the normalised `name`, and `own_title` the volume's own title, if any.
    The parts of episode 5 are 5.01 and 5.02.
    """

    form: Form
    name: str
    key: str
    number: float
    episode: float | None = None
    own_title: str = ''

    @property
    def place(self) -> tuple[float, float | None]:
        return self.number, self.episode


class ParsedTitle(NamedTuple):
    """A parsed title. `stem` is the title without its year and brackets."""

    stem: str = ''
    year: int | None = None
    brackets: tuple[str, ...] = ()
    claims: tuple[Claim, ...] = ()
    part: int | None = None  # For a volume that is split into parts.


class Volume(NamedTuple):
    """A row of the catalogue, with the claim that was chosen for it."""

    row: int
    claim: Claim
    year: int | None
    authors: str
    part: int | None = None

    def with_claim(self, **changes: Any) -> 'Volume':
        return self._replace(claim=self.claim._replace(**changes))


def make_claim(
    form: Form, name: str, number: float, title: str = '', episode: float | None = None
) -> Claim:
    return Claim(form, *_name_and_key(name), float(number), episode, title)


@lru_cache(maxsize=4096)
def _name_and_key(text: str) -> tuple[str, str]:
    name = _QUOTED.sub(r'\1', text.lstrip(SEPARATORS).rstrip(SEPARATORS + '(['))
    # A library's record ends the name with a stop: 'Bleach. Vol. 2 /'.
    name = _CLOSING_STOP.sub('', name)
    return name, name_key(name)


def tidy(title: str) -> str:
    """A title without odd spaces, a library's closing slash, and HTML entities."""
    title = unicodedata.normalize('NFKC', html.unescape(title))
    return ' '.join(title.split()).replace(' :', ':').removesuffix(' /')


def name_key(name: str) -> str:
    """Normalises a name: no case, accents, punctuation, article or final `series`."""
    name = name.casefold().replace('&', 'and')
    if not name.isascii():
        name = _ACCENT.sub('', unicodedata.normalize('NFD', name))
        name = unicodedata.normalize('NFC', name)
    return _PUNCTUATION.sub('', _KEY_NOISE.sub('', name))


@lru_cache(maxsize=4096)
def loose_key(name: str) -> str:
    """Gives `A Mara Voss Mystery` and `The Mara Voss Chronicles` one key."""
    return name_key(_KIND.sub('', name).strip())


@lru_cache(maxsize=2**16)  # A catalogue's authors are gone through several times.
def author_keys(authors: str) -> tuple[str, ...]:
    """Returns one key a person, whatever the accents, dots, dates and word order."""
    authors = _DATES.sub('', unicodedata.normalize('NFC', authors))
    authors = re.sub(r'\([^()]*\)', '', unicodedata.normalize('NFKD', authors))
    people = []
    for text in _BETWEEN_NAMES.split(authors.casefold()):
        names = [
            re.sub(r'[^\w\s]', '', name.replace('.', ' ')).split()
            for name in text.split(',')
        ]
        names = [words for words in names if ''.join(words) not in _NOT_A_NAME]
        if len(names) == 2 and min(map(len, names)) == 1:  # Herbert, Frank
            names = [names[0] + names[1]]
        people += [' '.join(sorted(words)) for words in names]
    return tuple(people)


def group_by(values: Iterable[V], key: Callable[[V], K]) -> dict[K, list[V]]:
    groups = defaultdict(list)
    for value in values:
        groups[key(value)].append(value)
    return groups


def split_by_author(volumes: list[Volume]) -> list[list[Volume]]:
    """Groups the volumes that are joined by a chain of shared authors.

    Those without an author form one group of their own.
    """
    people = {v.authors: author_keys(v.authors) or ('',) for v in volumes}
    leader = {person: person for team in people.values() for person in team}

    def find(person: str) -> str:
        while leader[person] != person:
            leader[person] = leader[leader[person]]
            person = leader[person]
        return person

    for team in people.values():
        for person in team[1:]:
            leader[find(person)] = find(team[0])

    return [*group_by(volumes, lambda v: find(people[v.authors][0])).values()]


def credited_teams(volumes: list[Volume]) -> list[list[Volume]]:
    """Returns the groups of `split_by_author` whose authors are known."""
    return [c for c in split_by_author(volumes) if author_keys(c[0].authors)]
