"""Parsing one title, in whichever form it has, without regard to the others."""

import re

from . import volumes
from .claims import SEPARATORS, Claim, Form, ParsedTitle, make_claim, tidy
from .languages import MINISERIES, PREVIEW
from .marks import DASH, RANGE, ROMAN, Mark, find_marks, numeral_value, words_for

# Longer text is a blurb. The limit also bounds what the patterns can cost.
MAX_TITLE_LENGTH = 500

_YEAR = re.compile(rf' ?\(((?:18|19|20)\d\d)(?:[{DASH}]\d{{0,4}})?\)')
_BRACKET = re.compile(r' ?[(\[]((?:[^()\[\]]|\([^()]*\))*)[)\]]')
_TRAILING_ARTICLE = re.compile(r'^(.+), (the|an?)$', re.I)
_GOODREADS_END = re.compile(r'# ?[\d.]+\)$')
_ANY_NUMERAL = re.compile(r'\d|\b[IVX]+\b|[上中下]')
_BOX_SET = re.compile(rf'\bbox(?:ed)? ?set\b|\(includes\b|\d[{DASH}~〜]\d+巻', re.I)
_CODES = [
    re.compile(
        r'(?<![^\W_])[ST](\d{1,4})(?:[ .:]|, )?E(?:p\.? ?)?(\d{1,5})(?!\d)', re.I
    ),
    re.compile(r'[-:] (\d{1,2})x(\d\d)(?=$|:| -)', re.I),
    re.compile(r'\bv(\d{1,3}) ?c(\d{1,5}(?:\.\d)?)\b', re.I),
    # IMDb's 'Episode #1.10'. Without the sign, 12.5 may be half an episode.
    re.compile(
        rf'\b(?!ch){words_for("episode")}\.? (?:#|(?!\d+\.5\b))'
        r'(\d{1,4})\.(\d{1,5})\b',
        re.I,
    ),
]
# After an episode's number: 'S01E01b', 'Pilot - pt2', 'Pilot (2)'.
_EPISODE_PART = re.compile(
    rf'(?:^\.?|(?<![a-z])(?:{words_for("part")}|cd|dvd|dis[ck])\.? ?'
    r'|\((?=\d(?:/\d| of \d)?\)))'
    rf'([1-9a-d]|{ROMAN}|one|two|three)\b',
    re.I,
)
_MINISERIES = re.compile(rf': ?{MINISERIES}:', re.I)
_SHOW_AS_SEASON = re.compile(rf'^(.+?): ?\1(?: ?(\d\d?|{ROMAN}))?:', re.I)
_PREVIEW = re.compile(rf'(?:^|\(|[:\d] ){PREVIEW}(?: ?\d+)?(?:[:)_]|$)', re.I)
_COMPLETE = re.compile(r'\b(?:the |(?:the |die )?(?:complete|komplette) )$', re.I)
_ONLY_BRACKETS = re.compile(r'[)\]]?(?: ?[(\[].*[)\]]| / .*)?$')


def parse_title(title: str) -> ParsedTitle:
    """Finds the series that a title may belong to, without regard to other titles."""
    title = tidy(title)  # Or '&#146;' would be volume 146.
    if len(title) > MAX_TITLE_LENGTH or _BOX_SET.search(title):
        return ParsedTitle()

    years = _YEAR.findall(title)
    year = int(years[-1]) if years else None
    undated = _YEAR.sub('', title) if years else title
    marks = find_marks(title)
    # A show keeps its year, which tells it from its remake.
    episode, end = _episode(title, marks)
    if episode and not _GOODREADS_END.search(title):
        claims = [episode] if episode.key else []
        return ParsedTitle('', year, (), tuple(claims), _episode_part(title[end:]))

    brackets = tuple(_BRACKET.findall(undated))
    stem = _BRACKET.sub('', undated).strip() if brackets else undated.strip()
    parsed = ParsedTitle(_TRAILING_ARTICLE.sub(r'\2 \1', stem), year, brackets)
    if not marks and not _ANY_NUMERAL.search(undated):
        return parsed
    ranges = [match['unit'] for match in RANGE.finditer(undated) if match['unit']]
    if any('#' in unit for unit in ranges):
        return ParsedTitle()
    if claims := volumes.goodreads_claims(parsed.stem, brackets):
        # The `#` may be that of a publisher's line, with the series in other brackets.
        others = tuple(text for text in brackets if '#' not in text)
        claims += volumes.bracket_claims(parsed.stem, others)
    elif ranges or _PREVIEW.search(title) or _MINISERIES.search(title):
        return ParsedTitle()
    else:
        claims = _claims_of_whole(undated, parsed, marks)
    return parsed._replace(
        claims=tuple(claim for claim in claims if claim.key), part=_part(marks)
    )


def _claims_of_whole(
    undated: str, parsed: ParsedTitle, marks: list[Mark]
) -> list[Claim]:
    """Reads the title of a season, a book or a film."""
    stem, brackets, is_film = parsed.stem, parsed.brackets, parsed.year is not None
    if is_film:  # Not 'Open Season 2'
        marks = [mark for mark in find_marks(undated) if mark.opens_phrase]
    for mark in marks:
        if mark.unit == 'season':
            show, rest = _show_before(undated, mark), undated[mark.end :]
            is_whole = _ONLY_BRACKETS.match(rest)
            if is_whole and not mark.is_ambiguous:
                return [make_claim(Form.VOLUME, show, mark.number)]
            if not is_whole and mark.opens_phrase:
                # The name is the season's, or that of one of several episodes.
                return [make_claim(Form.GUESSED, show, mark.number, rest)]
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


def _episode_part(rest: str) -> int | None:
    match = _EPISODE_PART.search(rest)
    return match and int(numeral_value(match[1]) or ord(match[1].lower()) - 96)


def _episode(title: str, marks: list[Mark]) -> tuple[Claim | None, int]:
    """Reads `Lost S02E05`, `Lost: Season 2: Found (Episode 5)` and their like.

    It also returns where the episode's number ends.
    """
    for pattern in _CODES:
        if match := pattern.search(title):
            show = title[: match.start()]
            if ' ' not in show:  # A file name: The.Wire.S01E02
                show = re.sub(r'[._]', ' ', show)
            claim = make_claim(Form.EPISODE, show, int(match[1]), '', float(match[2]))
            return claim, match.end()
    if not marks:
        return None, 0

    # Netflix ends a title with the episode's number, whatever its name holds.
    last = marks[-1]
    closing = last.unit == 'episode' and title[last.end :] == ')'
    closing = closing and title[: last.start].endswith('(')
    season = _find_season(title, marks[:-1] if closing else marks, closing)
    if season is None:
        return _without_season(title, marks) if closing else None, last.end

    later = [mark for mark in marks if mark.start >= season.end]
    episode = last if closing else _find_episode(title, season, later)
    if episode is None:
        return None, 0
    # Each half of a split season may count its episodes from 1.
    half = ' '.join(
        f'{m.number:g}' for m in later if m.unit == 'part' and m.end <= episode.start
    )
    show = _show_before(title, season)
    claim = make_claim(Form.EPISODE, show, season.number, half, episode.number)
    return claim, episode.end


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


def _without_season(title: str, marks: list[Mark]) -> Claim | None:
    """Reads `Maid: Sea Glass (Episode 3)`, where the name may be `Chapter 3: Sea`."""
    end = next(mark.start for mark in marks if mark.opens_phrase)
    show = title[:end].rpartition(':')[0]
    name = title[len(show) : marks[-1].start]
    return make_claim(Form.EPISODE, show, 1, name, marks[-1].number) if show else None


def _show_before(title: str, season: Mark) -> str:
    return _COMPLETE.sub('', title[: season.start])
