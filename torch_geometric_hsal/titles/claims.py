"""What a title says about its place in a series, and who wrote it."""

import re
import unicodedata
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

_BETWEEN_NAMES = re.compile(r'[;&/|]| and | with ')
_NOT_A_NAME = {'', 'jr', 'sr', 'ii', 'iii', 'phd', 'md', 'inc', 'ltd', 'llc'}

SEPARATORS = ' ,:;-\u2013\u2014'

_QUOTED = re.compile(
    r"""^['"\u2018\u201c\u201e«「『] ?(.+?) ?['"\u2019\u201c\u201d»」』]$"""
)
_CLOSING_STOP = re.compile(r'(?<=[^\W\d_A-Z]{3})\.$')
_KEY_NOISE = re.compile(r'^(?:the|an?) |, (?:the|an?)$|[ -](?:series?|reihe|novels?)$')
_PUNCTUATION = re.compile(r'[^\w+#]|_')


class Form(Enum):
    """How a title gives its number, which says how far it can be trusted."""

    NAMED = 'the series is named beside the title: Mort (Discworld, #4)'
    EPISODE = 'Lost S02E05'
    VOLUME = 'the title itself is numbered, in so many words: Bleach, Vol. 12'
    GUESSED = 'a volume number, and a guess at what it counts: Mort (Book 4)'
    BARE = 'a number that may mean anything: Rocky II, Apollo 13'


class Claim(NamedTuple):
    """A series and a number that a title suggests. Other titles may confirm it.

    `key` is the normalised `name`, and `own_title` the volume's own title, if any.
    """

    form: Form
    name: str
    key: str
    number: float
    episode: int | None = None
    own_title: str = ''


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


def make_claim(
    form: Form,
    name: str,
    number: float,
    episode: int | None = None,
    own_title: str = '',
) -> Claim:
    return Claim(form, *_name_and_key(name), float(number), episode, own_title)


@lru_cache(maxsize=4096)
def _name_and_key(text: str) -> tuple[str, str]:
    name = _QUOTED.sub(r'\1', text.lstrip(SEPARATORS).rstrip(SEPARATORS + '(['))
    # A library's record ends the name with a stop: 'Bleach. Vol. 2 /'.
    name = _CLOSING_STOP.sub('', name)
    return name, name_key(name)


def name_key(name: str) -> str:
    """Normalises a name: no case, punctuation, article or final `series`."""
    return _PUNCTUATION.sub('', _KEY_NOISE.sub('', name.casefold().replace('&', 'and')))


@lru_cache(maxsize=1024)
def author_keys(authors: str) -> tuple[str, ...]:
    """Returns one key a person, whatever the accents, dots and word order."""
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

    groups: dict[str, list[Volume]] = {}
    for volume in volumes:
        groups.setdefault(find(people[volume.authors][0]), []).append(volume)
    return list(groups.values())


def credited_teams(volumes: list[Volume]) -> list[list[Volume]]:
    """Returns the groups of `split_by_author` whose authors are known."""
    return [c for c in split_by_author(volumes) if author_keys(c[0].authors)]
