"""What one title, taken alone, says about its place in a series."""

import re
import unicodedata
from enum import Enum
from typing import NamedTuple

# Longer text is a blurb. The limit also bounds what the patterns can cost.
MAX_TITLE_LENGTH = 500


class Form(Enum):
    NAMED = 'the series is named beside the title: Mort (Discworld, #4)'
    EPISODE = 'Lost S02E05'
    VOLUME = 'the title itself is numbered, in so many words: Bleach, Vol. 12'
    BARE = 'a number that may mean anything: Rocky II, Apollo 13'


class Claim(NamedTuple):
    """A series that a title may belong to."""

    form: Form
    name: str
    number: float
    episode: int | None = None


class Reading(NamedTuple):
    """A title without its year and brackets, and the claims it makes."""

    stem: str = ''
    year: int | None = None
    claims: tuple[Claim, ...] = ()


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE)


_CARDINALS = (
    'one two three four five six seven eight nine ten eleven twelve thirteen '
    'fourteen fifteen sixteen seventeen eighteen nineteen twenty'
)
_ORDINALS = 'first second third fourth fifth sixth seventh eighth ninth tenth'
_ROMAN_UNITS = ['', 'i', 'ii', 'iii', 'iv', 'v', 'vi', 'vii', 'viii', 'ix']
_NUMBER_OF_WORD = {
    **{word: n for n, word in enumerate(_CARDINALS.split(), start=1)},
    **{word: n for n, word in enumerate(_ORDINALS.split(), start=1)},
    **{'x' * (n // 10) + _ROMAN_UNITS[n % 10]: n for n in range(1, 40)},
}
_DIGITS = r'\d{1,5}(?:\.\d+)?'
_ROMAN = r'(?=[IVX])X{0,3}(?:IX|IV|V?I{0,3})(?<=[IVX])'
_NUMBER = rf'(?P<number>{_DIGITS}|{_ROMAN}|{_CARDINALS.replace(" ", "|")})\b'
_ORDINAL = rf'(?P<number>\d\d?|{_ORDINALS.replace(" ", "|")})(?:st|nd|rd|th)?'
_VOLUME_WORD = r'(?P<word>book|bk|volume|vol|part|pt|episode|chapter|issue|tome|band)'
_DASH = r'\-\u2013\u2014'
_SEPARATORS = ' ,:;-\u2013\u2014'
# After a number comes the end, a subtitle or a count, but no further words:
# 'Book One Hundred Tales' and 'The Part I Hate' number nothing.
_END = rf'(?: of (?:\d+|two|three))?(?=\.?$| ?[:;,()\[\]]|\. | ?[{_DASH}] | /(?!\S))'

_YEAR = re.compile(rf' ?\(((?:18|19|20)\d\d)(?:[{_DASH}]\d{{0,4}})?\)')
_BRACKET = re.compile(r' ?[(\[]((?:[^()\[\]]|\([^()]*\))*)[)\]]')
_TRAILING_ARTICLE = _pattern(r'^(.+), (the|an?)$')
_RANGE = (
    rf'(?:{_DIGITS}|{_ROMAN}|one) ?(?:[{_DASH},&+]|and|to|through) ?#?'
    rf'(?:{_DIGITS}|{_ROMAN}|two|three)(?=$| ?[:;,()\[\]&+])'
)
_BOX_SET = _pattern(rf'\bbox(?:ed)? ?set\b|\(includes\b|# ?{_RANGE}')
_MANY_VOLUMES = _pattern(rf'\b(?:book|volume|vol|part|season)s?\b\.? ?{_RANGE}')
_UNNUMBERED_EPISODE = _pattern(r': season \d+: ')
_GOODREADS = _pattern(
    rf'(?:^|[;,])([^#;]*?)(?:\b(?:book|part|volume|vol\.?|issue) )?'
    rf'(?<!\b[CF])# ?({_DIGITS})'
)
_EPISODES = [
    _pattern(r'(?<![^\W_])S(?P<number>\d{1,4})[ .:]?E(?P<episode>\d{1,5})(?!\d)'),
    _pattern(r'[-:] (?P<number>\d{1,2})x(?P<episode>\d\d)(?=$|:| -)'),
    _pattern(r': limited series:.* \(episode (?P<episode>\d{1,5})\)$'),
    _pattern(
        rf'\b(?:season|series|part|volume|book) {_NUMBER}'
        r'.*\b(?:episode|ep\.?) ?(?P<episode>\d{1,5})\b'
    ),
    _pattern(rf'\bseason {_NUMBER}[,:]? part (?P<episode>\d{{1,2}})$'),
    _pattern(rf'\b{_ORDINAL} season\b.*\b(?:episode|part) (?P<episode>\d{{1,5}})\b'),
    _pattern(r':[^:]* \(episode (?P<episode>\d{1,5})\)$'),
]
_SEASONS = [
    _pattern(rf'\bseason {_NUMBER}[)\]]?(?: \(.*\))?$'),
    _pattern(rf'\b(?:the )?(?:complete )?{_ORDINAL} season[)\]]?(?: \(.*\))?$'),
]
_VOLUME = _pattern(rf'\b{_VOLUME_WORD}(?:\. ?| #?){_NUMBER}{_END}')
_VOLUME_OF = _pattern(
    rf'(?:^|[:,-] )(?:book|volume|vol\.?|part) {_NUMBER} (?:of|in) '
    r'(?!\d+$|two$|three$)(?P<name>[^:]+)$'
)
_NUMBERED_SERIES = _pattern(
    rf'^(?P<name>.+ (?:series|trilogy|saga)),? (?P<number>{_DIGITS})$'
)
_ISSUE = re.compile(rf' #(?P<number>{_DIGITS}){_END}')
_BARE = re.compile(rf' (?P<number>[1-9]\d?|{_ROMAN})(?=$|:| [{_DASH}] )')
# Kings, queens, popes and wars are numbered just as sequels are.
_REGNAL = _pattern(
    r'\b(?:alexander|catherine|charles|edward|elizabeth|frederick|george|henry|ivan|'
    r'james|john|leo|louis|mary|napoleon|nicholas|paul|peter|philip|pius|ramses|'
    r'richard|william|world war|vatican)$'
)
_DESCRIPTION = _pattern(r'^(?:an?|the) (?:graphic )?(?:novel|memoir|manga|biography)$')
_KEY_NOISE = re.compile(r'^(?:the|an?) |, (?:the|an?)$| series$')


def name_key(name: str) -> str:
    """Returns what all spellings of one name have in common."""
    name = _KEY_NOISE.sub('', name.casefold().replace('&', 'and'))
    return re.sub(r'[^\w+#]|_', '', name)


def read_title(title: str) -> Reading:
    title = ' '.join(unicodedata.normalize('NFKC', title).split())
    if len(title) > MAX_TITLE_LENGTH or _BOX_SET.search(title):
        return Reading()

    years = _YEAR.findall(title)
    year = int(years[-1]) if years else None
    undated = _YEAR.sub('', title)
    brackets = _BRACKET.findall(undated)
    stem = _TRAILING_ARTICLE.sub(r'\2 \1', _BRACKET.sub('', undated).strip())

    # A show keeps its year, which tells it from its remake.
    claims = _goodreads_claims(brackets) or _episode_claims(title)
    if not claims:
        if _MANY_VOLUMES.search(title) or _UNNUMBERED_EPISODE.search(title):
            return Reading()
        # A film's brackets hold its other titles, not its series.
        is_film = year is not None
        claims = (
            _season_claims(undated)
            or _shop_claims(stem, [] if is_film else brackets)
            or _volume_claims(stem, brackets, is_film)
            or _bare_claims(stem, is_film)
        )
    return Reading(stem, year, tuple(c for c in claims if name_key(c.name)))


def _claim(form: Form, name: str, number: str, episode: int | None = None) -> Claim:
    # A pattern's i also matches the Turkish ones, which lower() leaves distinct.
    value = _NUMBER_OF_WORD.get(re.sub('(?i)i', 'i', number).lower()) or number
    name = name.lstrip(_SEPARATORS).rstrip(_SEPARATORS + '([')
    # A library's record ends the name with a stop: 'Bleach. Vol. 2 /'.
    name = re.sub(r'(?<=[a-z]{3})\.$', '', name)
    return Claim(form, name, float(value), episode)


def _goodreads_claims(brackets: list[str]) -> list[Claim]:
    return [
        _claim(Form.NAMED, name, number)
        for bracket in brackets
        for name, number in _GOODREADS.findall(bracket)
        if name_key(name)
    ]


def _episode_claims(title: str) -> list[Claim]:
    for pattern in _EPISODES:
        if match := pattern.search(title):
            show = title[: match.start()]
            if ' ' not in show:  # A file name: The.Wire.S01E02
                show = re.sub(r'[._]', ' ', show)
            season = match.groupdict().get('number', '1')
            return [_claim(Form.EPISODE, show, season, int(match['episode']))]
    return []


def _season_claims(title: str) -> list[Claim]:
    for pattern in _SEASONS:
        if match := pattern.search(title):
            return [_claim(Form.VOLUME, title[: match.start()], match['number'])]
    return []


def _shop_claims(stem: str, brackets: list[str]) -> list[Claim]:
    for text in [*brackets, stem]:
        if match := _VOLUME_OF.search(text):
            return [_claim(Form.NAMED, match['name'], match['number'])]
    for text in brackets:
        if (match := _VOLUME.search(text)) and match.start() > 0:
            return [_claim(Form.NAMED, text[: match.start()], match['number'])]
        if match := _NUMBERED_SERIES.search(text):
            return [_claim(Form.NAMED, match['name'], match['number'])]
    return []


def _volume_claims(stem: str, brackets: list[str], is_film: bool) -> list[Claim]:
    match = _VOLUME.search(stem)
    if match is None:
        for text in brackets:  # The Talisman (Volume 1)
            if match := _VOLUME.fullmatch(text):
                return [_claim(Form.VOLUME, stem.partition(':')[0], match['number'])]
        return []

    name = stem[: match.start()]
    if match['word'].casefold() in ('book', 'bk'):
        if is_film:  # The Jungle Book 2
            return []
        own_title, _, series = name.rstrip(_SEPARATORS).rpartition(': ')
        if own_title and not _DESCRIPTION.search(series):
            return [_claim(Form.NAMED, series, match['number'])]
    return _with_short_name(_claim(Form.VOLUME, name, match['number']), is_film)


def _bare_claims(stem: str, is_film: bool) -> list[Claim]:
    if match := _ISSUE.search(stem):
        form = Form.BARE if is_film else Form.VOLUME
        return [_claim(form, stem[: match.start()], match['number'])]
    match = _BARE.search(stem)
    if match is None:
        return []
    name = stem[: match.start()]
    if match['number'].isalpha() and _REGNAL.search(name):
        return []
    return _with_short_name(_claim(Form.BARE, name, match['number']), is_film)


def _with_short_name(claim: Claim, is_film: bool) -> list[Claim]:
    """Adds the series that follows a film's own name: 'Damien: Omen II'."""
    own_title, _, series = claim.name.partition(': ')
    if is_film and own_title and series:
        return [claim, claim._replace(form=Form.BARE, name=series)]
    return [claim]
