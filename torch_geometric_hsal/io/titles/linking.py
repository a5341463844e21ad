"""Which titles of a catalogue make up a series."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from torch_geometric_hsal.io.titles.authors import author_keys, split_by_author
from torch_geometric_hsal.io.titles.forms import Claim, Form, Reading, name_key

# How far a bare number may lie past the one before it: 'Rocky III' follows
# 'Rocky', 'Super 8' does not follow 'Super'. A proven series may skip more.
FIRST_STEP = 2
LATER_STEP = 4


class Volume(NamedTuple):
    row: int
    claim: Claim
    year: int | None
    authors: str


# Unnumbered titles, by name and then by author (None: anyone).
Firsts = dict[tuple[str, str | None], list[Volume]]


def link(readings: list[Reading], authors: list[str]) -> Iterator[list[Volume]]:
    """Yields the volumes of each series."""
    support = Counter(name_key(c.name) for r in readings for c in r.claims)
    support.update(name_key(r.stem) for r in readings if not r.claims)

    namesakes = defaultdict(list)
    for row, (reading, names) in enumerate(zip(readings, authors)):
        if reading.claims:
            # Of two series the larger wins, so that a cycle stays in one piece.
            claim = max(reading.claims, key=lambda c: support[name_key(c.name)])
            key, is_show = name_key(claim.name), claim.form is Form.EPISODE
            namesakes[key, is_show].append(Volume(row, claim, reading.year, names))

    exact, subtitled = _index_firsts(readings, authors, {key for key, _ in namesakes})
    taken: set[int] = set()
    for (key, is_show), volumes in namesakes.items():
        for circle in _circles(volumes):
            if is_show:
                yield circle
                continue
            firsts = _firsts_for(circle, key, exact, taken)
            for run, first in _runs(circle, firsts):
                if not first:
                    first = _oldest(run, _firsts_for(run, key, subtitled, taken))
                if series := _believable(run, first):
                    taken.update(volume.row for volume in series)
                    yield series


def _index_firsts(
    readings: list[Reading], authors: list[str], wanted: set[str]
) -> tuple[Firsts, Firsts]:
    exact: Firsts = defaultdict(list)
    subtitled: Firsts = defaultdict(list)
    for row, (reading, names) in enumerate(zip(readings, authors)):
        if reading.claims:
            continue
        name = re.split(r': | - ', reading.stem)[0]
        for index, text in [(exact, reading.stem), (subtitled, name)]:
            if (key := name_key(text)) in wanted:
                first = Volume(row, Claim(Form.BARE, text, 1), reading.year, names)
                for author in [None, *author_keys(names)]:
                    index[key, author].append(first)
    return exact, subtitled


def _circles(volumes: list[Volume]) -> list[list[Volume]]:
    """Parts the volumes of one name into those of different authors."""
    circles = [
        [volumes[i] for i in circle]
        for circle in split_by_author([volume.authors for volume in volumes])
    ]
    credited = [circle for circle in circles if author_keys(circle[0].authors)]
    if len(credited) < 2:
        return [volumes]

    # Others may carry a named series on, but then they number on as well. That
    # does not hold for 'Poems, Vol. 1' and another poet's 'Poems, Vol. 2'.
    places = [
        place
        for circle in credited
        for place in {(v.claim.number, v.claim.episode) for v in circle}
    ]
    is_named = all(v.claim.form in (Form.NAMED, Form.EPISODE) for v in volumes)
    return [volumes] if is_named and len(places) == len(set(places)) else circles


def _firsts_for(
    volumes: list[Volume], key: str, index: Firsts, taken: set[int]
) -> list[Volume]:
    known = {author for volume in volumes for author in author_keys(volume.authors)}
    # Beside titles with authors, one without is a stranger's as likely as not.
    authors: list[str | None] = [*sorted(known)] if known else [None]
    found = {v.row: v for author in authors for v in index.get((key, author), [])}
    return [volume for row, volume in found.items() if row not in taken]


def _runs(
    volumes: list[Volume], firsts: list[Volume]
) -> Iterator[tuple[list[Volume], list[Volume]]]:
    """Gives each sequel to the latest original or remake that precedes it."""
    by_year = defaultdict(list)
    for first in firsts:
        by_year[first.year].append(first)
    years = sorted(year for year in by_year if year is not None)

    runs = defaultdict(list)
    for volume in volumes:
        if volume.year is None:
            start = years[0] if len(by_year) == len(years) == 1 else None
        else:
            earlier = bisect_right(years, volume.year)
            start = years[earlier - 1] if earlier else None
        runs[start].append(volume)

    for start, run in runs.items():
        yield run, by_year[start]


def _oldest(run: list[Volume], firsts: list[Volume]) -> list[Volume]:
    """Finds a first film with a subtitle: 'Star Trek: The Motion Picture'."""
    start = min(volume.year or 0 for volume in run)
    earlier = [first for first in firsts if first.year and first.year < start]
    return sorted(earlier, key=lambda first: first.year or 0)[:1]


def _believable(run: list[Volume], first: list[Volume]) -> list[Volume]:
    """Drops the bare numbers that continue nothing."""
    if any(volume.claim.number == 1 for volume in run):
        first = []
    series = list(first)
    numbers = {1.0} if first else set()
    last = 1.0
    for volume in sorted(run, key=lambda volume: volume.claim.number):
        step = LATER_STEP if len(numbers) > 1 else FIRST_STEP
        if volume.claim.form is not Form.BARE or volume.claim.number <= last + step:
            series.append(volume)
            last = volume.claim.number
            numbers.add(last)
    is_stated = any(volume.claim.form is not Form.BARE for volume in series)
    return series if is_stated or len(numbers) > 1 else []
