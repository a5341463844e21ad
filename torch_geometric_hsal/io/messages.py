"""The readers' errors and warnings, which carry the options that would help."""

import inspect
import os
import re
import warnings
from collections.abc import Callable

# Text from a file cannot fake this mark, as messages show such text by its `repr`.
_OPTION = re.compile(r'\0(\w+)\0')


def option(keyword: str) -> str:
    """Marks a reader's keyword in a message, so that a command can show its flag."""
    return f'\0{keyword}\0'


class Message(Exception):
    """A message that may name options. `options` lists their keywords."""

    def __init__(self, template: str) -> None:
        self.template, self.options = template, _OPTION.findall(template)
        super().__init__(self.worded(lambda k: f'{k}= (--{k.replace("_", "-")})'))

    def worded(self, spell: Callable[[str], str]) -> str:
        """The message, with each keyword as `spell` writes it."""
        return _OPTION.sub(lambda match: spell(match[1]), self.template)


class ReadError(Message, ValueError):
    """A file cannot be read with the options given."""


class NoRowsError(ReadError):
    """A file is empty, or has only a header."""


class ReadWarning(Message, UserWarning):
    """A file was read, but perhaps not as it was meant."""


class RowsWarning(ReadWarning):
    """A warning about which rows count, which every reader of the file would give."""


def warn(file: str, text: str, category: type[ReadWarning] = ReadWarning) -> None:
    """Warns about a file, at the line that called the reader."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_code.co_filename.startswith(os.path.dirname(__file__)):
        frame, level = frame.f_back, level + 1
    warnings.warn(category(f'{file}: {text}'), stacklevel=level)
