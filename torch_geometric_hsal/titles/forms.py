"""Parsing one title, in whichever form it has, without regard to the others."""

import html
import re
import unicodedata

from . import volumes
from .claims import SEPARATORS, Claim, Form, ParsedTitle, make_claim
from .languages import any_of
from .marks import DASH, DIGITS, ROMAN, Mark, find_marks, numeral_value

# Longer text is a blurb. The limit also bounds what the patterns can cost.
MAX_TITLE_LENGTH = 500

_YEAR = re.compile(rf' ?\(((?:18|19|20)\d\d)(?:[{DASH}]\d{{0,4}})?\)')
_BRACKET = re.compile(r' ?[(\[]((?:[^()\[\]]|\([^()]*\))*)[)\]]')
_TRAILING_ARTICLE = re.compile(r'^(.+), (the|an?)$', re.I)
_GOODREADS_END = re.compile(r'# ?[\d.]+\)$')
_ANY_NUMERAL = re.compile(r'\d|\b[IVX]+\b|[上中下]')
_RANGE_END = (
    rf' ?(?:[{DASH},&+~]|and|to|through|und|bis|et|à|y|e|al?) ?#?'
    rf'(?:{DIGITS}|{ROMAN}|two|three)(?=$| ?[:;,()\[\]&+])'
)
_RANGE = rf'(?:{DIGITS}|{ROMAN}|one){_RANGE_END}'
_BOX_SET = re.compile(rf'\bbox(?:ed)? ?set\b|\(includes\b|# ?{_RANGE}', re.I)
_PLURAL = re.compile(
    rf'\b(?:book|volume|vol|part|season)s\b\.? ?{_RANGE}|\d[{DASH}~〜]\d+巻', re.I
)
_GOES_ON = re.compile(_RANGE_END, re.I)
_CODES = [
    re.compile(r'(?<![^\W_])[ST](\d{1,4})(?:[ .:]|, )?Ep?(\d{1,5})(?!\d)', re.I),
    re.compile(r'[-:] (\d{1,2})x(\d\d)(?=$|:| -)', re.I),
]
_MINISERIES = re.compile(rf': ?{any_of("miniseries")}:', re.I)
_SHOW_AS_SEASON = re.compile(rf'^(.+?): ?\1(?: ?(\d\d?|{ROMAN}))?:', re.I)
_PREVIEW = re.compile(rf'(?:^|\(|[:\d] ){any_of("preview")}(?: ?\d+)?(?:[:)_]|$)', re.I)
_COMPLETE = re.compile(r'\b(?:the |(?:the |die )?(?:complete|komplette) )$', re.I)
_ONLY_BRACKETS = re.compile(r'[)\]]?(?: ?[(\[].*[)\]])?$')


def parse_title(title: str) -> ParsedTitle:
    """Finds the series that a title may belong to, without regard to other titles."""
    # Shops leave HTML entities in, and '&#146;' must not become volume 146.
    title = unicodedata.normalize('NFKC', html.unescape(title))
    title = ' '.join(title.split()).replace(' :', ':')
    if len(title) > MAX_TITLE_LENGTH or _BOX_SET.search(title):
        return ParsedTitle()

    years = _YEAR.findall(title)
    year = int(years[-1]) if years else None
    undated = _YEAR.sub('', title) if years else title
    marks = find_marks(title)
    # A show keeps its year, which tells it from its remake.
    episode = tuple(_episode_claims(title, marks))
    if episode and not _GOODREADS_END.search(title):
        return ParsedTitle(year=year, claims=episode if episode[0].key else ())

    brackets = tuple(_BRACKET.findall(undated))
    stem = _BRACKET.sub('', undated).strip() if brackets else undated.strip()
    parsed = ParsedTitle(_TRAILING_ARTICLE.sub(r'\2 \1', stem), year, brackets)
    if not marks and not _ANY_NUMERAL.search(undated):
        return parsed
    if claims := volumes.goodreads_claims(parsed.stem, brackets):
        # The `#` may be that of a publisher's line, with the series in other brackets.
        others = tuple(text for text in brackets if '#' not in text)
        claims += volumes.bracket_claims(parsed.stem, others)
    elif _is_many_volumes(title, marks) or _is_unordered(title, marks):
        return ParsedTitle()
    else:
        claims = _claims_of_whole(undated, parsed, marks)
    return parsed._replace(
        claims=tuple(claim for claim in claims if claim.key), part=_part(marks)
    )


def _is_many_volumes(title: str, marks: list[Mark]) -> bool:
    return bool(_PLURAL.search(title)) or any(
        _GOES_ON.match(title, mark.end) for mark in marks
    )


def _claims_of_whole(
    undated: str, parsed: ParsedTitle, marks: list[Mark]
) -> list[Claim]:
    """Reads the title of a season, a book or a film."""
    stem, brackets, is_film = parsed.stem, parsed.brackets, parsed.year is not None
    if is_film:  # Not 'Open Season 2'
        marks = [mark for mark in find_marks(undated) if mark.opens_phrase]
    if claims := _season_claims(undated, marks):
        return claims
    # A film's brackets hold its other titles, not its series.
    beside = [] if is_film else volumes.bracket_claims(stem, brackets)
    if any(claim.form is Form.NAMED for claim in beside):
        return beside
    return volumes.volume_claims(stem, is_film) or [
        *volumes.nameless_claims(undated, stem, brackets),
        *beside,
        *volumes.bare_claims(stem, is_film),
    ]


def _part(marks: list[Mark]) -> int | None:
    """Finds the 2 of `Tower, Part 2 (Thorn, #3)` and `Bookworm: Part 1 Volume 2`."""
    is_split = len(marks) > 1 or any(mark.unit == 'part' for mark in marks)
    return int(marks[-1].number) if is_split else None


def _episode_claims(title: str, marks: list[Mark]) -> list[Claim]:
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


def _season_claims(title: str, marks: list[Mark]) -> list[Claim]:
    """Reads the title of a whole season."""
    return [
        make_claim(Form.VOLUME, _show_before(title, mark), mark.number)
        for mark in marks
        if mark.unit == 'season'
        and not mark.is_ambiguous
        and _ONLY_BRACKETS.match(title, mark.end)
    ][:1]


def _is_unordered(title: str, marks: list[Mark]) -> bool:
    """Detects a trailer, or an episode of which only the season is given."""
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
