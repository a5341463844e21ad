"""Telling a book club's list or a publisher's line from a series."""

import re

from .authors import credited_circles
from .claims import Form, Volume, name_key
from .marks import UNSPACED
from .words import any_of

# A series may change hands once, or be passed round a few writers who return to it.
SOME_AUTHORS = 3
MANY_AUTHORS = 10

_IMPRINT = re.compile(rf'(?:\b|(?<=[{UNSPACED}])){any_of("imprint")}\b', re.I)


def has_imprint_name(volumes: list[Volume]) -> bool:
    """Tells a list by its name, unless one author wrote all of it."""
    claim = volumes[0].claim
    if claim.form not in (Form.NAMED, Form.GUESSED) or not _IMPRINT.search(claim.name):
        return False
    # No book is called after its line, as 'The Invisible Library' is after its series.
    titles = [name_key(volume.claim.own_title) for volume in volumes]
    if any(not title or claim.key in title for title in titles):
        return False
    circles = credited_circles(volumes)
    return len(circles) != 1 or len(_numbers(circles[0])) == 1


def has_many_authors(volumes: list[Volume]) -> bool:
    """Tells a list by how seldom its authors return."""
    if len({volume.authors for volume in volumes}) < SOME_AUTHORS:
        return False
    sizes = [len(_numbers(circle)) for circle in credited_circles(volumes)]
    total = sum(sizes)
    if 4 * len(_numbers(volumes)) < 3 * total:
        return False  # Series with one name each count from 1.
    if len(sizes) >= MANY_AUTHORS:
        return 2 * max(sizes) < total
    return len(sizes) >= SOME_AUTHORS and 3 * len(sizes) > 2 * total


def _numbers(volumes: list[Volume]) -> set[float]:
    return {volume.claim.number for volume in volumes}
