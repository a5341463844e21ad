"""The apostrophe that keeps a spreadsheet from running text as a formula."""

import re

# With their full-width and small forms, which East Asian spreadsheets accept.
_SIGN = r'[-=+@\uff1d\uff0b\uff0d\uff20\ufe66\ufe62\ufe63\ufe6b\u2212]'
_AT_START = rf'(?=\s*{_SIGN})'
# A spreadsheet that expects another separator starts a cell there, quoted or not.
_BREAK, _AFTER_BREAK = r'(?<=[;\t\n])', rf'(?=(?:[^\S\t\n]|")*{_SIGN})'


def disarm(text: str) -> str:
    """Puts an apostrophe wherever a formula could start."""
    return re.sub(f'^{_AT_START}|{_BREAK}{_AFTER_BREAK}', "'", text)


def restore(text: str) -> str:
    """Takes off the apostrophes of `disarm`."""
    if "'" not in text:
        return text
    return re.sub(f"^'{_AT_START}", '', re.sub(f"{_BREAK}'{_AFTER_BREAK}", '', text))
