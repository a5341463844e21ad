"""From bytes to text."""

import re

from .messages import Option, ReadError, warn

# Code pages that differ from 1252 in a few letters cannot be told from it.
_ENCODINGS = (
    *('ascii', 'utf-8', 'utf-8-sig', 'utf-16', 'utf-16-le', 'utf-16-be', 'utf-32'),
    *('cp1252', 'cp1251', 'cp932', 'gb18030', 'cp949'),
)


def decode(file: str, data: bytes, encoding: str | None) -> tuple[str, str]:
    """Returns the text, with `\\n` for each line's end, and its encoding."""
    is_guess = not encoding
    if not encoding:
        import chardet  # Only now, as training on tables does without it.

        guess = chardet.detect(
            data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS
        )['encoding']
        # chardet has no answer for a short text with a control character.
        encoding = 'utf-8' if guess in ('ascii', None) else str(guess)
    try:
        text = data.decode(encoding)
    except (UnicodeError, LookupError) as error:
        raise ReadError(
            f'cannot be read as text ({encoding}{_place(error)}); if it is a table, '
            f'name its encoding with ',
            Option('encoding'),
        ) from None
    # Joined exports have a byte-order mark at each seam.
    text = text.replace('\ufeff', '').replace('\r\n', '\n').replace('\r', '\n')
    if '\0' in text:  # pandas would cut the cell short there
        row = text.count('\n', 0, text.index('\0')) + 1
        raise ValueError(f'row {row} holds a zero byte; the file is damaged')
    if is_guess and not encoding.lower().startswith('utf'):
        _show_a_word(file, text, encoding)
    return text, encoding


def _place(error: Exception) -> str:
    if not isinstance(error, UnicodeDecodeError):
        return ''
    line = error.object.count(b'\n', 0, error.start) + 1
    around = error.object[max(error.start - 12, 0) : error.end + 12]
    return f' fails in line {line}, at {around!r}'


def _show_a_word(file: str, text: str, encoding: str) -> None:
    """Only a person can tell whether a guess at a code page was right."""
    if found := re.search(r'[^\x00-\x7f]', text):
        at, breaks = found.start(), r'[ \t\n,;|:"]'
        before = re.split(breaks, text[max(at - 20, 0) : at])[-1]
        after = re.split(r'[\t\n,;|:"]', text[at : at + 30])[0]
        line = text.count('\n', 0, at) + 1
        warn(
            file,
            f'is not UTF-8, and was read as {encoding}, so that line {line} has '
            f'{before + after!r}; if that is garbled, name the right one with ',
            Option('encoding'),
        )
