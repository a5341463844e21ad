"""Finding `Season 2`, `3. Band` and their like in a title."""

# ruff: noqa: RUF001

import re
from collections import defaultdict
from functools import lru_cache
from itertools import count
from typing import NamedTuple

from .languages import (
    BOX,
    COMPLETE,
    EDITION,
    NUMBER_WORDS,
    OF,
    SERIES,
    STOP,
    UNIT_WORDS,
)


class Mark(NamedTuple):
    """A unit's word with its number, such as `Book 2`, and its span in the title.

    `opens_phrase` and `closes_phrase` say whether punctuation or the title's edge
    comes before it and after it.
    """

    unit: str  # 'season', 'episode', 'volume' or 'part'
    word: str
    number: float
    start: int
    end: int
    opens_phrase: bool
    closes_phrase: bool

    @property
    def is_ambiguous(self) -> bool:
        return self.word in _AMBIGUOUS


DIGITS = r'\d{1,5}(?:\.\d+)?'
ROMAN = r'(?=[IVX])X{0,3}(?:IX|IV|V?I{0,3})(?<=[IVX])'
DASH = r'\-\u2013\u2014'
UNSPACED = r'\u3040-\u30ff\u4e00-\u9fff'  # Kana and kanji
NUMBER_SIGN = r'(?:no|nr|n°|num|núm)\.?'

_ROMAN_UNITS = ['', 'i', 'ii', 'iii', 'iv', 'v', 'vi', 'vii', 'viii', 'ix']
_KANJI_UNITS = ['', *'一二三四五六七八九']
_KANJI_TENS = ['', '十', *(f'{digit}十' for digit in _KANJI_UNITS[2:])]
_NUMERALS = {
    **{'x' * (n // 10) + _ROMAN_UNITS[n % 10]: n for n in range(1, 40)},
    **{_KANJI_TENS[n // 10] + _KANJI_UNITS[n % 10]: n for n in range(1, 100)},
}

UNIT_OF_WORD: dict[str, str] = {}
_AMBIGUOUS = set()
# Spelled numbers by the unit's word, whose language they share: 'Book Due' is not 2.
_CARDINALS: dict[str, dict[str, int]] = defaultdict(dict)
_ORDINALS: dict[str, dict[str, int]] = defaultdict(dict)
for _language, _row in UNIT_WORDS.items():
    _ones, _firsts, _endings = map(
        str.split, NUMBER_WORDS.get(_language, '||').split('|')
    )
    for _unit, _words in zip(('season', 'episode', 'volume', 'part'), _row.split('|')):
        for _entry in _words.split():
            _word = _entry.rstrip('*')
            UNIT_OF_WORD[_word] = _unit
            if _entry != _word:
                _AMBIGUOUS.add(_word)
            _CARDINALS[_word].update(zip(_ones, count(1)))
            for _ending in ['', *_endings]:
                _ORDINALS[_word].update(zip((x + _ending for x in _firsts), count(1)))

_LETTER = rf'[^\W\d_{UNSPACED}]'
_JAPANESE = [word for word in UNIT_OF_WORD if re.match(f'[{UNSPACED}]', word)]
_WORD = re.compile(
    rf'(?<!{_LETTER})(?:{"|".join(UNIT_OF_WORD)})(?!{_LETTER})|{"|".join(_JAPANESE)}'
)
_NUMBER_AFTER = re.compile(
    rf'\.? ?(?:# ?|{NUMBER_SIGN} ?(?=\d))?({DIGITS}(?![a-z\d])|{_LETTER}+)', re.I
)
_NUMBER_BEFORE = re.compile(
    r'(?:(?:第 ?|(?<![\d.全]))(?P<digits>\d{1,4})'
    r'(?P<suffix>\.?[ao]|\.|st|nd|rd|th|e|er|re|ère|ème|-?[йя]|ος|[οη])? ?'
    rf'|第(?P<kanji>[一二三四五六七八九十]+)|\b(?P<spelled>{_LETTER}+) )$',
    re.I,
)
_PHRASE_START = re.compile(rf'(?:^|[:;,.(\[/{DASH}]) ?$')
# After a number comes the end, a subtitle or a count, but no further words:
# 'Book One Hundred Tales' and 'The Part I Hate' number nothing.
PHRASE_END = re.compile(
    rf'(?: {OF} (?:\d+|two|three)|/\d+)?'
    rf'(?=\.?$| ?[:;,()\[\]「『]|\. | ?[{DASH}] | /(?!\S)| [{UNSPACED}]'
    rf'|(?<=[{UNSPACED}]) )',
    re.I,
)
UNITS = '|'.join(sorted(UNIT_OF_WORD, reverse=True))
_NUMBER = (
    rf'\d{{1,3}}(?:\.\d+)?(?![\da-z])|\b(?:{ROMAN}|{"|".join(_CARDINALS["book"])})\b'
)
_TO = rf' ?(?:[{DASH}~〜]|to|through|thru|bis|à|al?) ?'
# Several numbers: 'Books 1-3', '#1, 2 & 4', 'T1 à T3', 'Season One to Season Three'.
RANGE = re.compile(
    rf'(?<![a-z])(?P<unit>#|\b(?:{UNITS})(?P<plural>s)?\.? ?#?)?'
    rf'(?<!\d)(?<!\d\.)(?P<numbers>(?:{_NUMBER})'
    rf'(?:(?:{_TO}| ?(?:[,&+]|(?:, )?and|und|et|y|e) ?)(?:(?P=unit)|#)?(?:{_NUMBER}))+)'
    rf'(?(plural)|(?=巻|\.?$| ?[:;,/()\[\]&+]| [{DASH}] | (?:{BOX}|{COMPLETE}|of)\b))',
    re.I,
)
_SPAN = re.compile(rf'({_NUMBER})(?:{_TO}(?:#|(?:{UNITS})\.? ?)?({_NUMBER}))?', re.I)
_FORMULAIC = re.compile(
    rf'[a-z]{{1,2}}|{STOP}|{OF}|(?:{UNITS}|{SERIES}|{EDITION}|{BOX}|{COMPLETE})s?|{_NUMBER}'
    rf'|(?:{UNITS})?\d+(?:st|nd|rd|th)?|s?\d+[ex]\d+',
    re.I,
)


@lru_cache(maxsize=2**16)
def is_telling(word: str) -> bool:
    """Whether a word is about an item, unlike `the`, `Volume`, `Two` or `S01E02`."""
    return not _FORMULAIC.fullmatch(word)


def words_for(unit: str) -> str:
    return (
        f'(?:{"|".join(word for word in UNIT_OF_WORD if UNIT_OF_WORD[word] == unit)})'
    )


def spans(numbers: str) -> list[tuple[float, float]]:
    """The first and last number of each span in a `RANGE`."""
    return [
        (numeral_value(low) or 0, numeral_value(high or low) or 0)
        for low, high in _SPAN.findall(numbers)
    ]


def numeral_value(text: str, word: str = 'book') -> float | None:
    """Reads digits, a Roman numeral, kanji, or a number in the language of `word`."""
    if text[0].isdecimal():
        return float(text)
    # A pattern's i also matches the Turkish ones, which lower() leaves distinct.
    text = text.replace('İ', 'i').replace('ı', 'i').lower()
    return _NUMERALS.get(text) or _CARDINALS[word].get(text)


def find_marks(text: str) -> list[Mark]:
    """Returns the marks of a text, from left to right."""
    lowered = text.replace('İ', 'I').lower()  # No other letter would change length.
    marks: list[Mark] = []
    # From the right, so that the 2 of '1. Sezon 2. Bölüm' goes to the episode.
    for match in reversed(list(_WORD.finditer(lowered))):
        word = match[0]
        limit = marks[-1].start if marks else len(text)
        if match.end() > limit:
            continue
        mark = _word_first(text, word, match, limit)
        if mark is None or not mark.closes_phrase:
            mark = _number_first(text, word, match, limit) or mark
        if mark:
            marks.append(mark)
    return marks[::-1]


def _word_first(text: str, word: str, match: re.Match[str], limit: int) -> Mark | None:
    after = _NUMBER_AFTER.match(text, match.end(), limit)
    if after is None or '\u4e00' <= word <= '\u9fff':  # Kanji follow their number.
        return None
    number = _ORDINALS[word].get(after[1].lower()) or numeral_value(after[1], word)
    if number is None:
        return None
    return _mark(text, word, number, match.start(), after.end(), limit)


def _number_first(
    text: str, word: str, match: re.Match[str], limit: int
) -> Mark | None:
    before = _NUMBER_BEFORE.search(text, max(0, match.start() - 16), match.start())
    if before is None:
        return None
    if before['spelled']:
        number: float | None = _ORDINALS[word].get(before['spelled'].lower())
    else:
        number = numeral_value(before['digits'] or before['kanji'])
    if number is None:
        return None
    mark = _mark(text, word, number, before.start(), match.end(), limit)
    if before['suffix'] == '.' or (word >= '\u0400' and not before['spelled']):
        is_sure = True  # Cyrillic and Japanese need no ending: '2 сезон'.
    elif before['suffix'] or before['spelled']:  # Not 'My First Book'
        is_sure = mark.opens_phrase or mark.unit == 'season'
    else:  # '3 Volume' is a count.
        is_sure = False
    return mark if is_sure and mark.closes_phrase else None


def _mark(
    text: str, word: str, number: float, start: int, end: int, limit: int
) -> Mark:
    opens = _PHRASE_START.search(text, max(0, start - 2), start)
    closes = PHRASE_END.match(text, end) or not text[end:limit].strip()
    return Mark(UNIT_OF_WORD[word], word, number, start, end, bool(opens), bool(closes))
