"""The titles of numbered books and films."""

import re

from .claims import SEPARATORS, Claim, Form, loose_key, make_claim
from .languages import EDITION, GENRE, OF, SERIES
from .marks import (
    DASH,
    DIGITS,
    NUMBER_SIGN,
    PHRASE_END,
    ROMAN,
    UNIT_OF_WORD,
    UNSPACED,
    Mark,
    find_marks,
    numeral_value,
)

# A number this high is more often a product code than a volume number.
HIGH_NUMBER = 100

# What kind of book or disc it is, which says nothing of its series.
DESCRIPTION = re.compile(
    rf'^(?:(?:an?|the|ein|una?) )?{GENRE}$|\b{EDITION}\b',
    re.I,
)
_SERIES_WORD = re.compile(rf'\b{SERIES}\b', re.I)
_GOODREADS = re.compile(
    rf'(?:^|[;,])([^#;]*?)(?:\b(?:book|part|volume|vol\.?|issue) )?'
    rf'(?<!\b[CF])# ?({DIGITS})',
    re.I,
)
_LAST_WORD = re.compile(r'(?:^|[,:] )(\w+)\.? $')
_NAME_AFTER = re.compile(
    rf'(?: of \d+:| (?P<of>{OF})|[,:]| [{DASH}])? '
    r'(?!\d+$|two$|three$)(?P<name>[^:]+)$',
    re.I,
)
_NAME_AND_NUMBER = re.compile(
    rf'(?P<name>.*?[^\d ,;])(?P<comma>,| ?;)? (?P<sign>{NUMBER_SIGN} ?)?'
    rf'(?P<number>{DIGITS})',
    re.I,
)
# '(Mara Voss 3)', but not '(PlayStation 3)' or '(Pack of 3)'
_TWO_NAMES = re.compile(r'[A-Z]\S* [A-Z]\S*$')
_SUBTITLE = re.compile(r'(?<=\d) [A-ZÀ-Ý]')  # With no punctuation: 'Bay Tome 2 Brume'
_ISSUE = re.compile(rf' (?:#|(?:n°|nr\.) ?|(?P<weak>t|no) ?)(?P<number>{DIGITS})', re.I)
_BARE = re.compile(
    rf'(?: |(?<=[{UNSPACED}]))(0?[1-9]\d{{0,2}}|{ROMAN})(?=$|:| [{DASH}/] )'
    r'|(?<=\w\w\.) ([1-9]\d?)(?=, )'  # A library's 'Bleach. 2, Goodbye'
)
# Japanese books come in an upper, maybe a middle, and a lower volume.
_HALF = re.compile(r'[ (〈<]([上中下])巻?[)〉>]?(?= \(|$)')
_NUMBER_OF_HALF = {'上': 1, '中': 1.5, '下': 2}
# Kings, queens, popes and wars are numbered just as sequels are.
_REGNAL = re.compile(
    r'\b(?:alexander|catherine|charles|edward|elizabeth|frederick|george|henry|ivan|'
    r'james|john|leo|louis|mary|napoleon|nicholas|paul|peter|philip|pius|ramses|'
    r'richard|william|world war|vatican)$',
    re.I,
)


def goodreads_claims(stem: str, brackets: tuple[str, ...]) -> list[Claim]:
    """Reads `Mort (Discworld, #4)`."""
    claims = []
    for text in brackets:
        for name, number in _GOODREADS.findall(text) if '#' in text else []:
            last = _LAST_WORD.search(name)
            if last and last[1].lower() in UNIT_OF_WORD:  # (Tinta, Libro #2)
                name = name[: last.start()]
            claims.append(_bracket_claim(Form.NAMED, name, float(number), stem))
    return [claim for claim in claims if claim.key]


def bracket_claims(stem: str, brackets: tuple[str, ...]) -> list[Claim]:
    """Reads `Gate (The Expanse Book 3)` and `Gate (Book 3 of The Expanse)`."""
    claims = []
    for text in brackets:
        marks = _volume_marks(text)
        closed = [mark for mark in marks if mark.closes_phrase and mark.start > 0]
        if found := _name_after(text, marks, stem):
            claims += found
        elif closed:
            name = text[: closed[0].start]
            claims.append(_bracket_claim(Form.NAMED, name, closed[0].number, stem))
        elif not marks and (match := _NAME_AND_NUMBER.fullmatch(text)):
            name, number = match['name'], float(match['number'])
            if _names_series(name) or (match['comma'] and match['sign']):
                claims.append(_bracket_claim(Form.NAMED, name, number, stem))
            elif match['sign'] or match['comma'] or _TWO_NAMES.search(name):
                claims.append(_bracket_claim(Form.GUESSED, name, number, stem))
    return [c for c in claims if c.key and not DESCRIPTION.search(c.name)]


def volume_claims(stem: str, is_film: bool) -> list[Claim]:
    """Reads `Bleach, Vol. 12` and `Gate: Book Three of The Expanse`."""
    marks = _volume_marks(stem)
    if claims := _name_after(stem, marks, stem):
        return claims
    mark = next((mark for mark in marks if mark.closes_phrase), None)
    if mark is None:
        return [
            make_claim(Form.GUESSED, stem[: m.start], m.number, stem[m.end :])
            for m in marks[:1]
            if m.unit == 'volume' and not is_film and _SUBTITLE.match(stem, m.end)
        ]

    name = stem[: mark.start]
    if mark.word in ('book', 'bk'):
        if is_film:  # The Jungle Book 2
            return []
        own_title, _, series = name.rstrip(SEPARATORS).rpartition(': ')
        if own_title and not DESCRIPTION.search(series):
            subtitle = _subtitle(stem, mark.end)
            return [
                _bracket_claim(Form.NAMED, series, mark.number, subtitle or own_title)
            ]
    form = Form.CHAPTER if mark.unit == 'episode' and not is_film else Form.VOLUME
    claim = make_claim(form, name, mark.number, _subtitle(stem, mark.end))
    return _with_short_name(claim, is_film)


def nameless_claims(title: str, stem: str, brackets: tuple[str, ...]) -> list[Claim]:
    """Guesses the series of `Gate (Book 3)`: another bracket, or else the title."""
    if not title.isascii() and (half := _HALF.search(title)):
        name = title[: half.start()]
        return [make_claim(Form.GUESSED, name, _NUMBER_OF_HALF[half[1]])]
    for at, text in enumerate(brackets):
        if (number := _lone_number(text)) is None:
            continue
        names = [*brackets[:at][::-1], *filter(_names_series, stem.split(': ')[1:])]
        for name in names:
            if not DESCRIPTION.search(name):
                form = Form.NAMED if _names_series(name) else Form.GUESSED
                return [_bracket_claim(form, name, number, stem)]
        name = re.split(r'[(\[]', title)[0]
        # 'Sin City: Hell (Book 7)' counts Sin City, a manga's 'Sky: Zero (7)' does not.
        names = [name] if text.isdecimal() else [name, name.partition(': ')[0]]
        claims = [
            make_claim(Form.GUESSED, name, number, _subtitle(stem, len(name)))
            for name in dict.fromkeys(names)
        ]
        # One word after the colon is more often the volume's name than the series'.
        short = [c for c in _with_short_name(claims[0])[1:] if ' ' in c.name]
        return claims if _BARE.search(stem) else claims + short
    return []


def bare_claims(stem: str, is_film: bool) -> list[Claim]:
    """Reads `Saga #7`, `Saga T7` and `Rocky II`."""
    for match in _ISSUE.finditer(stem):
        number = float(match['number'])
        closes = PHRASE_END.match(stem, match.end())
        if closes or ('#' not in match[0] and _SUBTITLE.match(stem, match.end())):
            is_sure = closes and not match['weak']
            form = Form.VOLUME if is_sure and number < HIGH_NUMBER else Form.GUESSED
            # A library may hold only later tomes, so 'T12' needs no run from the start.
            form = Form.BARE if is_film or (match['weak'] and number < 4) else form
            name, subtitle = stem[: match.start()], _subtitle(stem, match.end())
            return _with_short_name(make_claim(form, name, number, subtitle), is_film)
    bare = _BARE.search(stem)
    if bare is None:
        return []
    name, numeral = stem[: bare.start()], bare[1] or bare[2]
    if numeral.isalpha() and _REGNAL.search(name):
        return []
    subtitle = _subtitle(stem, bare.end())
    claim = make_claim(Form.BARE, name, numeral_value(numeral) or 0, subtitle)
    return [] if claim.key in UNIT_OF_WORD else _with_short_name(claim, is_film)


def _volume_marks(text: str) -> list[Mark]:
    return [
        mark
        for mark in find_marks(text)
        if mark.unit != 'season'
        and (
            not mark.is_ambiguous  # 'Peeping Tom 2', but 'Solaris, tom 2' and 't. 2'
            or mark.opens_phrase
            or text.startswith('.', mark.start + len(mark.word))
        )
    ]


def _lone_number(bracket: str) -> float | None:
    if bracket.removeprefix('#').isdecimal() and len(bracket) <= 3:
        return float(bracket.removeprefix('#'))
    for mark in _volume_marks(bracket):
        if mark.start == 0 and mark.closes_phrase:
            return mark.number
    return None


def _name_after(text: str, marks: list[Mark], stem: str) -> list[Claim]:
    for mark in marks:
        if mark.unit == 'episode' or not mark.opens_phrase:
            continue
        match = _NAME_AFTER.match(text, mark.end)
        # Without 'of', the words after the number are mostly a subtitle.
        if match and (match['of'] or (_names_series(match['name']) and text != stem)):
            return [_bracket_claim(Form.NAMED, match['name'], mark.number, stem)]
    return []


def _names_series(name: str) -> bool:
    return ' ' in name.replace('-', ' ') and bool(_SERIES_WORD.search(name))


def _bracket_claim(form: Form, name: str, number: float, stem: str) -> Claim:
    return make_claim(form, name, number, stem.partition(':')[0])


def _subtitle(stem: str, start: int) -> str:
    # A library's record goes on with the authors.
    subtitle = stem[start:].partition(' /')[0].strip(SEPARATORS + '.')
    return '' if DESCRIPTION.search(subtitle) else subtitle


def _with_short_name(claim: Claim, is_film: bool = False) -> list[Claim]:
    """Adds the series that may follow a volume's own name: 'Damien: Omen II'."""
    own_title, _, name = claim.name.replace(' - ', ': ').partition(': ')
    name = name if is_film else name.rpartition(': ')[2]
    is_name = loose_key(name) and not (DESCRIPTION.search(name) or name.endswith(' of'))
    if not is_name or claim.number >= HIGH_NUMBER:
        return [claim]
    form = Form.BARE if is_film or claim.form is Form.BARE else Form.GUESSED
    return [claim, make_claim(form, name, claim.number, '' if is_film else own_title)]
