"""Who wrote with whom."""

import re
import unicodedata

_BETWEEN_NAMES = re.compile(r'[;&/|]| and | with ')
_NOT_A_NAME = {'', 'jr', 'sr', 'ii', 'iii', 'phd', 'md', 'inc', 'ltd', 'llc'}


def author_keys(authors: str) -> list[str]:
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
    return people


def split_by_author(authors: list[str]) -> list[list[int]]:
    """Groups the rows that are joined by a chain of shared authors.

    Rows without an author form one group of their own.
    """
    people = {names: author_keys(names) or [''] for names in set(authors)}
    leader = {person: person for team in people.values() for person in team}

    def find(person: str) -> str:
        while leader[person] != person:
            leader[person] = leader[leader[person]]
            person = leader[person]
        return person

    for team in people.values():
        for person in team[1:]:
            leader[find(person)] = find(team[0])

    groups: dict[str, list[int]] = {}
    for row, names in enumerate(authors):
        groups.setdefault(find(people[names][0]), []).append(row)
    return list(groups.values())
