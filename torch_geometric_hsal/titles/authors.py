"""Who wrote with whom."""

import re
import unicodedata
from functools import lru_cache

from .claims import Volume

_BETWEEN_NAMES = re.compile(r'[;&/|]| and | with ')
_NOT_A_NAME = {'', 'jr', 'sr', 'ii', 'iii', 'phd', 'md', 'inc', 'ltd', 'llc'}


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


def credited_circles(volumes: list[Volume]) -> list[list[Volume]]:
    """Returns the groups of `split_by_author` that have an author."""
    return [c for c in split_by_author(volumes) if author_keys(c[0].authors)]
