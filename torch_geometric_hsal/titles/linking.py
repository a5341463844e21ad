"""Which titles of a catalogue make up a series."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from statistics import multimode

import numpy as np

from .claims import (
    Form,
    ParsedTitle,
    Volume,
    author_keys,
    credited_teams,
    group_by,
    loose_key,
    make_claim,
    name_key,
    split_by_author,
)
from .forms import parse_title
from .plausibility import are_alike, has_imprint_name, has_many_authors, keep_editions
from .volumes import DESCRIPTION, HIGH_NUMBER

# How far a bare number may lie past the one before it: 'Rocky III' follows
# 'Rocky', 'Super 8' does not follow 'Super'. A proven series may skip more.
FIRST_STEP = 2
LATER_STEP = 4

# Without authors, 'The Dead Saga' is no sign that 'Dead' is the same series.
_COMMON = re.compile(r'(?:the )?\S+ (?:trilog|saga|cycl|chronic|quartet)', re.I)

# Titles without a number, which may be first volumes, by name and author. The
# author `None` has all of them, and `''` those that name no other series.
FirstVolumes = dict[tuple[str, str | None], list[Volume]]


def find_series(
    titles: list[str], authors: list[str], years: list[int | None], placed: set[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Returns each title's series and position, or `None` and NaN if it has none.

    `years` tell remakes apart.
    The rows in `placed` are known to be in a series, which then needs less evidence.
    """
    parsed = {title: parse_title(title) for title in set(titles)}
    found = [*_link(_dated([parsed[t] for t in titles], years), authors, placed)]
    series = np.full(len(titles), None, dtype=object)
    position = np.full(len(titles), np.nan)
    for name, volumes in zip(_distinct_names(found), found):
        rows = [volume.row for volume in volumes]
        series[rows] = name
        position[rows] = positions([volume.claim.place for volume in volumes])
    return series, position


def _dated(titles: list[ParsedTitle], years: list[int | None]) -> list[ParsedTitle]:
    """Dates remakes and their sequels. Other years may be those of a reissue."""
    if not any(years):
        return titles
    keys = [{c.key for c in t.claims} or {name_key(t.stem)} for t in titles]
    firsts = {(*k, y) for t, k, y in zip(titles, keys, years) if y and not t.claims}
    remade = {key for key, n in Counter(key for key, _ in firsts).items() if n > 1}
    return [
        title._replace(year=title.year or year) if key & remade else title
        for title, key, year in zip(titles, keys, years)
    ]


def _link(
    titles: list[ParsedTitle], authors: list[str], placed: set[int]
) -> Iterator[list[Volume]]:
    """Yields the volumes of each series."""
    unnumbered = {
        row: name_key(parsed.stem)
        for row, parsed in enumerate(titles)
        if not parsed.claims
    }
    claims = [
        Volume(row, claim, parsed.year, names, parsed.part)
        for row, (parsed, names) in enumerate(zip(titles, authors))
        for claim in parsed.claims
    ]
    support = Counter(unnumbered.values())
    namesakes = group_by(_choose(_respelled(claims), support, placed), _group)
    _join_chapters(namesakes)
    wanted = {key for key, _ in namesakes}
    exact, subtitled = _index_firsts(titles, authors, unnumbered, wanted)
    taken: set[int] = set()
    for (key, is_show), volumes in namesakes.items():
        is_known = any(volume.row in placed for volume in volumes)
        for team in _by_author(volumes):
            if is_show:
                if show := keep_editions(team, is_known):
                    yield show
                continue
            firsts = _firsts_for(team, key, exact, taken)
            for run, first in _runs(team, firsts):
                if not first:
                    first = _oldest(run, _firsts_for(run, key, subtitled, taken))
                series = keep_editions(_plausible(run, first), is_known)
                if series and (is_known or not _is_isolated(series)):
                    taken.update(volume.row for volume in series)
                    yield series


def _respelled(claims: list[Volume]) -> list[Volume]:
    """Gives a shop's spellings of a name one key, unless their numbers clash."""
    titled = [v for v in claims if v.claim.own_title and v.claim.form is not Form.BARE]
    titled = [v for v in titled if v.claim.number < HIGH_NUMBER]
    usual = {}
    for stem, alike in group_by(titled, lambda v: loose_key(v.claim.name)).items():
        for team in split_by_author(alike) if stem and len(alike) > 1 else []:
            if not team[0].authors and any(_COMMON.match(v.claim.name) for v in team):
                continue
            first = {v.claim.number: v.claim for v in team[::-1]}
            if all(
                v.claim.key == rival.key
                or are_alike(v.claim.own_title, rival.own_title)
                for v in team
                for rival in [first[v.claim.number]]
            ):
                key = min((v.claim.key for v in team), key=lambda key: (len(key), key))
                usual.update({(v.claim.key, v.authors): key for v in team})
    keys = (usual.get((v.claim.key, v.authors), v.claim.key) for v in claims)
    return [v.with_claim(key=key) for v, key in zip(claims, keys)]


def _choose(
    claims: list[Volume], support: Counter[str], placed: set[int]
) -> Iterator[Volume]:
    """Yields one claim for each title."""
    claimants = group_by(claims, _group)
    support.update(volume.claim.key for volume in claims)
    imprints = {
        (key, is_show)
        for (key, is_show), volumes in claimants.items()
        if not is_show
        and (has_imprint_name(volumes) or has_many_authors(volumes))
        and placed.isdisjoint(volume.row for volume in volumes)
    }
    numbers = Counter(key for key, _ in {(v.claim.key, v.claim.number) for v in claims})
    left = (volume for volume in claims if _group(volume) not in imprints)
    for first, *others in group_by(left, lambda volume: volume.row).values():
        if numbers[first.claim.key] > 1:  # 'Batman: Earth One' is no 'Earth One'.
            others = [v for v in others if v.claim.form is Form.NAMED]
        # The larger series wins, so that sub-series do not break it up.
        yield max([first, *others], key=lambda volume: support[volume.claim.key])


def _join_chapters(namesakes: dict[tuple[str, bool], list[Volume]]) -> None:
    """Moves episodes without a season into the show of their name."""
    for (key, is_show), show in namesakes.items():
        others = namesakes.get((key, False), []) if is_show else []
        if chapters := [v for v in others if v.claim.form is Form.CHAPTER]:
            others[:] = [v for v in others if v.claim.form is not Form.CHAPTER]
            # They are its first season, or go on from a manga's last volume.
            start = min(volume.claim.number for volume in chapters)
            goes_on = all(
                v.claim.number <= (v.claim.episode or 0) < start for v in show
            )
            season = max(volume.claim.number for volume in show) if goes_on else 1
            show += [
                v.with_claim(number=season, episode=v.claim.number) for v in chapters
            ]


def _group(volume: Volume) -> tuple[str, bool]:
    return volume.claim.key, volume.claim.form is Form.EPISODE


def _index_firsts(
    titles: list[ParsedTitle],
    authors: list[str],
    unnumbered: dict[int, str],
    wanted: set[str],
) -> tuple[FirstVolumes, FirstVolumes]:
    """Indexes possible first volumes by their whole title, and without a subtitle."""
    exact: FirstVolumes = defaultdict(list)
    subtitled: FirstVolumes = defaultdict(list)
    for row, key in unnumbered.items():
        parsed, names = titles[row], authors[row]
        name = re.split(r': | - ', parsed.stem)[0]
        short = key if name == parsed.stem else name_key(name)
        for index, text, found in [
            (exact, parsed.stem, key),
            (subtitled, name, short),
        ]:
            if found in wanted:
                claim = make_claim(Form.BARE, text, 1)
                first = Volume(row, claim, parsed.year, names)
                for author in author_keys(names):
                    index[found, author].append(first)
                index[found, None].append(first)
                if not _names_another_series(parsed, found):
                    index[found, ''].append(first)
    return exact, subtitled


def _names_another_series(parsed: ParsedTitle, key: str) -> bool:
    """Tells `Fever (Chemical Garden)` from `Fever (Unabridged)`."""
    return parsed.year is None and not all(
        DESCRIPTION.search(text) or key in name_key(text) for text in parsed.brackets
    )


def _by_author(volumes: list[Volume]) -> list[list[Volume]]:
    """Splits the volumes of one series name by author."""
    if len(credited := credited_teams(volumes)) < 2:
        return [volumes] if volumes else []

    # Another author may continue a named series, but then no number occurs twice.
    # 'Poems, Vol. 1' and another poet's 'Poems, Vol. 2' name none, and stay apart.
    places = [place for team in credited for place in {v.claim.place for v in team}]
    is_named = all(v.claim.form in (Form.NAMED, Form.EPISODE) for v in volumes)
    is_continued = is_named and len(places) == len(set(places))
    return [volumes] if is_continued else split_by_author(volumes)


def _firsts_for(
    volumes: list[Volume], key: str, index: FirstVolumes, taken: set[int]
) -> list[Volume]:
    """The unnumbered titles that could be the first of `volumes`."""
    forms = {volume.claim.form for volume in volumes}
    if forms == {Form.GUESSED}:  # 'Gate' is an edition of 'Gate (Book 3)'.
        return []
    known = {author for volume in volumes for author in author_keys(volume.authors)}
    # If the volumes have authors, a first volume must share one of them.
    authors: list[str | None] = [*sorted(known)] or [
        '' if Form.NAMED in forms else None
    ]
    found = {v.row: v for author in authors for v in index.get((key, author), [])}
    if authors == [''] and len(found) > 1:  # A common title: any of them could be it.
        return []
    return [volume for row, volume in found.items() if row not in taken]


def _runs(
    volumes: list[Volume], firsts: list[Volume]
) -> Iterator[tuple[list[Volume], list[Volume]]]:
    """Assigns each sequel to the latest original or remake before it."""
    by_year = group_by(firsts, lambda first: first.year)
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


def _plausible(run: list[Volume], first: list[Volume]) -> list[Volume]:
    """Adds the first volume, and drops bare numbers that are far from the last."""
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
    return series


def _is_isolated(series: list[Volume]) -> bool:
    """Tells whether a series rests on weak claims whose numbers are all far apart."""
    numbers = sorted({volume.claim.number for volume in series})
    forms = {volume.claim.form for volume in series}
    if forms & {Form.VOLUME, Form.CHAPTER}:
        return False
    if Form.NAMED in forms and numbers[0] < HIGH_NUMBER:
        return False
    titles = {volume.claim.own_title for volume in series}
    if forms == {Form.GUESSED} and len(titles) == 1 and all(titles):
        return True  # 'Boot (Black, 8)' and 'Boot (Black, 9)'
    return all(later - earlier > LATER_STEP for earlier, later in pairwise(numbers))


def positions(places: list[tuple[float, float | None]]) -> list[float]:
    """One series' numbers and episodes as positions: episode 5 of season 2 is 2.005."""
    digits = max(3, len(str(int(max(episode or 0 for _, episode in places)))))
    return [round(n + (episode or 0) / 10**digits, digits + 2) for n, episode in places]


def _distinct_names(found: list[list[Volume]]) -> list[str]:
    """Names each series as most of its titles do, plus author or year if needed."""
    names = [
        min(multimode(v.claim.name for v in volumes), key=len) for volumes in found
    ]
    uses = Counter(names)
    given: Counter[str] = Counter()
    distinct = []
    for name, volumes in zip(names, found):
        addition = volumes[0].authors or volumes[0].year
        label = f'{name} ({addition})' if uses[name] > 1 and addition else name
        given[label] += 1
        distinct.append(label if given[label] == 1 else f'{label} [{given[label]}]')
    return distinct
