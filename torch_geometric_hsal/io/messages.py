"""The readers' errors and warnings, which carry the options that would help."""

import inspect
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Option:
    """A reader's keyword within a message. Whoever shows the message spells it."""

    keyword: str


Part = str | Option


class Message(Exception):
    """Text and options, in the order in which they are read out."""

    def __init__(self, *parts: Part) -> None:
        self.parts = parts
        super().__init__(self.worded(lambda k: f'{k}= (--{k.replace("_", "-")})'))

    @property
    def options(self) -> list[str]:
        """The keywords that the message names."""
        return [part.keyword for part in self.parts if isinstance(part, Option)]

    def worded(self, spell: Callable[[str], str]) -> str:
        """The message, with each keyword as `spell` writes it."""
        return ''.join(
            part if isinstance(part, str) else spell(part.keyword)
            for part in self.parts
        )


class ReadError(Message, ValueError):
    """A file cannot be read with the options given."""


class NoRowsError(ReadError):
    """A file is empty, or has only a header."""


class ReadWarning(Message, UserWarning):
    """A file was read, but perhaps not as it was meant."""


class RowsWarning(ReadWarning):
    """Concerns which rows count, and so is the same for every reader of a file."""


def warn(file: str, *parts: Part, category: type[ReadWarning] = ReadWarning) -> None:
    """Warns about a file, at the line that called the reader."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_code.co_filename.startswith(os.path.dirname(__file__)):
        frame, level = frame.f_back, level + 1
    warnings.warn(category(f'{file}: ', *parts), stacklevel=level)
