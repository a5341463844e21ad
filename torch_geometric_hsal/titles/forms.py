"""Reading one title, taken alone, in whichever form it has."""

import html
import re
import unicodedata

from . import episodes, volumes
from .claims import Claim, Form, Reading
from .marks import DASH, DIGITS, ROMAN, Mark, find_marks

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


def read_title(title: str) -> Reading:
    # Shops leave entities in, and '&#146;' is no volume 146.
    title = unicodedata.normalize('NFKC', html.unescape(title))
    title = ' '.join(title.split()).replace(' :', ':')
    if len(title) > MAX_TITLE_LENGTH or _BOX_SET.search(title):
        return Reading()

    years = _YEAR.findall(title)
    year = int(years[-1]) if years else None
    undated = _YEAR.sub('', title) if years else title
    marks = find_marks(title)
    # A show keeps its year, which tells it from its remake.
    episode = tuple(episodes.episode_claims(title, marks))
    if episode and not _GOODREADS_END.search(title):
        return Reading(year=year, claims=episode if episode[0].key else ())

    brackets = tuple(_BRACKET.findall(undated))
    stem = _BRACKET.sub('', undated).strip() if brackets else undated.strip()
    reading = Reading(_TRAILING_ARTICLE.sub(r'\2 \1', stem), year, brackets)
    if not marks and not _ANY_NUMERAL.search(undated):
        return reading
    if claims := volumes.goodreads_claims(reading.stem, brackets):
        # A publisher's line may have the sign, and the series a word.
        others = tuple(text for text in brackets if '#' not in text)
        claims += volumes.bracket_claims(reading.stem, others)
    elif _is_many_volumes(title, marks) or episodes.is_unordered(title, marks):
        return Reading()
    else:
        claims = _claims_of_whole(undated, reading, marks)
    return reading._replace(
        claims=tuple(claim for claim in claims if claim.key), part=_part(marks)
    )


def _is_many_volumes(title: str, marks: list[Mark]) -> bool:
    return bool(_PLURAL.search(title)) or any(
        _GOES_ON.match(title, mark.end) for mark in marks
    )


def _claims_of_whole(undated: str, reading: Reading, marks: list[Mark]) -> list[Claim]:
    """Reads the title of a season, a book or a film."""
    stem, brackets, is_film = reading.stem, reading.brackets, reading.year is not None
    if is_film:  # Not 'Open Season 2'
        marks = [mark for mark in find_marks(undated) if mark.opens_phrase]
    if claims := episodes.season_claims(undated, marks):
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
