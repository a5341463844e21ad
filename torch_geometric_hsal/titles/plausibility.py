"""Rejecting what only looks like a series: a publisher's line, or clashing numbers."""

import re
from collections import Counter

from .claims import Form, Volume, credited_teams, group_by, name_key
from .languages import IMPRINT
from .marks import UNSPACED

# A real series may change its author once, or rotate among a few.
SOME_AUTHORS = 3
MANY_AUTHORS = 10

_IMPRINT = re.compile(rf'(?:\b|(?<=[{UNSPACED}])){IMPRINT}\b', re.I)


def has_imprint_name(volumes: list[Volume]) -> bool:
    """Detects a publisher's line by its name, unless one author wrote all of it."""
    claim = volumes[0].claim
    if claim.form not in (Form.NAMED, Form.GUESSED) or not _IMPRINT.search(claim.name):
        return False
    # A book may be named after its series ('The Invisible Library'), not its imprint.
    titles = [name_key(volume.claim.own_title) for volume in volumes]
    if any(not title or claim.key in title for title in titles):
        return False
    teams = credited_teams(volumes)
    return len(teams) != 1 or len(_numbers(teams[0])) == 1


def has_many_authors(volumes: list[Volume]) -> bool:
    """Detects a publisher's line by its many authors with few volumes each."""
    if len({volume.authors for volume in volumes}) < SOME_AUTHORS:
        return False
    sizes = [len(_numbers(team)) for team in credited_teams(volumes)]
    total = sum(sizes)
    if 4 * len(_numbers(volumes)) < 3 * total:
        return False  # Numbers repeat, so these are several series of one name.
    if len(sizes) >= MANY_AUTHORS:
        return 2 * max(sizes) < total
    return len(sizes) >= SOME_AUTHORS and 3 * len(sizes) > 2 * total


def _numbers(volumes: list[Volume]) -> set[float]:
    return {volume.claim.number for volume in volumes}


def keep_editions(series: list[Volume], is_known: bool) -> list[Volume]:
    """Drops the volumes that claim one position but are different works.

    If that holds for half of the positions, the numbers count seasons, or two series
    share the name. Then all volumes are dropped, unless the series `is_known`.
    """
    places = group_by(series, lambda volume: volume.claim.place)
    if len(places) == len(series):
        return series

    usual = Counter(volume.claim.form for volume in series).most_common(1)[0][0]
    kept = [_resolve_clash(rivals, usual) for rivals in places.values()]
    if not is_known and 2 * kept.count([]) >= len(kept):
        return []
    return [volume for editions in kept for volume in editions]


def _resolve_clash(rivals: list[Volume], usual: Form) -> list[Volume]:
    """Of the volumes that claim one position, returns those that may keep it."""
    parts = {volume.part for volume in rivals}
    episode = rivals[0].claim.episode
    if episode is not None and parts == {None, 2}:  # The first part is not marked.
        rivals, parts = [v._replace(part=v.part or 1) for v in rivals], {1, 2}
    if len(parts - {None}) > 1:
        if None not in parts:
            start, unit = (0, 1) if episode is None else (episode, 0.01)
            return [v.with_claim(episode=start + unit * (v.part or 0)) for v in rivals]
        # Keep the whole volume, or its halves would be recommended after it.
        rivals = [volume for volume in rivals if volume.part is None]
    if not _are_editions(rivals):
        rivals = [volume for volume in rivals if volume.claim.form is usual]
    if not _are_editions(rivals):  # 'Half-Life 2' stays, beside its add-ons.
        rivals = [volume for volume in rivals if not volume.claim.own_title]
    return rivals


def _are_editions(rivals: list[Volume]) -> bool:
    # One author's series has one third volume, whatever its translations are called.
    is_named = all(volume.claim.form is Form.NAMED for volume in rivals)
    if is_named and any(volume.authors for volume in rivals):
        return True
    titles = [v.claim.own_title for v in rivals if name_key(v.claim.own_title)]
    return all(are_alike(titles[0], title) for title in titles[1:])


def are_alike(title: str, other: str) -> bool:
    """Tells whether two titles have the same numbers, and most words in common."""
    ours, theirs = (set(re.findall(r'\w+', text.casefold())) for text in (title, other))
    differing = ours ^ theirs
    return name_key(title) == name_key(other) or (
        2 * len(differing) <= len(ours & theirs)
        and not any(map(str.isdecimal, differing))
    )
