"""The titles of a show's episodes and seasons."""

import re

from .claims import SEPARATORS, Claim, Form, make_claim
from .marks import ROMAN, Mark, numeral_value
from .words import any_of

_CODES = [
    re.compile(r'(?<![^\W_])[ST](\d{1,4})(?:[ .:]|, )?Ep?(\d{1,5})(?!\d)', re.I),
    re.compile(r'[-:] (\d{1,2})x(\d\d)(?=$|:| -)', re.I),
]
_MINISERIES = re.compile(rf': ?{any_of("miniseries")}:', re.I)
_SHOW_AS_SEASON = re.compile(rf'^(.+?): ?\1(?: ?(\d\d?|{ROMAN}))?:', re.I)
_PREVIEW = re.compile(rf'(?:^|\(|[:\d] ){any_of("preview")}(?: ?\d+)?(?:[:)_]|$)', re.I)
_COMPLETE = re.compile(r'\b(?:the |(?:the |die )?(?:complete|komplette) )$', re.I)
_ONLY_BRACKETS = re.compile(r'[)\]]?(?: ?[(\[].*[)\]])?$')


def episode_claims(title: str, marks: list[Mark]) -> list[Claim]:
    """Reads `Lost S02E05`, `Lost: Season 2: Found (Episode 5)` and their like."""
    for pattern in _CODES:
        if match := pattern.search(title):
            show = title[: match.start()]
            if ' ' not in show:  # A file name: The.Wire.S01E02
                show = re.sub(r'[._]', ' ', show)
            return [make_claim(Form.EPISODE, show, int(match[1]), int(match[2]))]
    if not marks:
        return []

    # Netflix ends a title with the episode's number, whatever its name holds.
    last = marks[-1]
    closing = last.unit == 'episode' and title[last.end :] == ')'
    closing = closing and title[: last.start].endswith('(')
    season = _find_season(title, marks[:-1] if closing else marks, closing)
    if season is None:
        return _without_season(title, marks) if closing else []

    later = [mark for mark in marks if mark.start >= season.end]
    episode = last if closing else _find_episode(title, season, later)
    if episode is None:
        return []
    # Each half of a split season may count its episodes from 1.
    halves = [f'{m.number:g}' for m in later if m.unit == 'part' and m != episode]
    show, number = _show_before(title, season), int(episode.number)
    return [make_claim(Form.EPISODE, show, season.number, number, ' '.join(halves))]


def season_claims(title: str, marks: list[Mark]) -> list[Claim]:
    """Reads the title of a whole season."""
    return [
        make_claim(Form.VOLUME, _show_before(title, mark), mark.number)
        for mark in marks
        if mark.unit == 'season'
        and not mark.is_ambiguous
        and _ONLY_BRACKETS.match(title, mark.end)
    ][:1]


def is_unordered(title: str, marks: list[Mark]) -> bool:
    """Tells a trailer, and an episode of which only the season is given."""
    if _PREVIEW.search(title) or _MINISERIES.search(title):
        return True
    return any(
        mark.unit == 'season'
        and mark.opens_phrase
        and not _ONLY_BRACKETS.match(title, mark.end)
        for mark in marks
    )


def _find_season(title: str, marks: list[Mark], has_episode: bool) -> Mark | None:
    for mark in marks:
        if mark.unit == 'season' and mark.closes_phrase:
            return mark
    if match := _MINISERIES.search(title):
        return Mark('season', '', 1, match.start(), match.end(), True, True)
    if match := _SHOW_AS_SEASON.match(title):  # 'Odd Town: Odd Town 2: Found'
        number = numeral_value(match[2] or '1') or 1
        return Mark('season', '', number, match.end(1), match.end(), True, True)
    for mark in marks:
        # In 'Maid: Part 2 (Episode 2)' the part is the episode's name.
        is_name = has_episode and title[mark.end] not in ':,'
        if mark.unit in ('volume', 'part') and mark.closes_phrase and not is_name:
            return mark
    return None


def _find_episode(title: str, season: Mark, later: list[Mark]) -> Mark | None:
    def follows_season(mark: Mark) -> bool:
        return not title[season.end : mark.start].strip(SEPARATORS + '.')

    for mark in later:
        if mark.unit == 'episode' and (mark.opens_phrase or follows_season(mark)):
            return mark
    for mark in later if season.unit == 'season' else []:  # 'Season 2, Part 1'
        if follows_season(mark) and title[mark.end : mark.end + 2] in ('', ' (', ' ['):
            return mark
    return None


def _without_season(title: str, marks: list[Mark]) -> list[Claim]:
    """Reads `Maid: Sea Glass (Episode 3)`, where the name may be `Chapter 3: Sea`."""
    end = next(mark.start for mark in marks if mark.opens_phrase)
    show = title[:end].rpartition(':')[0]
    name = title[len(show) : marks[-1].start]
    claim = make_claim(Form.EPISODE, show, 1, int(marks[-1].number), name)
    return [claim] if show else []


def _show_before(title: str, season: Mark) -> str:
    return _COMPLETE.sub('', title[: season.start])
