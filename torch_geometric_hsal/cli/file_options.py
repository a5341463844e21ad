"""The readers' keywords as command-line options."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

Options = dict[str, Any]


def _option(metavar: str, help: str, **more: Any) -> Options:
    return {'metavar': metavar, 'help': help, **more}


_KEYWORDS = {
    'user': _option('COLUMN', "the users; '' if all rows are one person's"),
    'item': _option('COLUMN', "the items' ids, or else their titles"),
    'time': _option('COLUMN', "the times; '' to go by row order"),
    'rating': _option('COLUMN', "the ratings; '' for none"),
    'kind': _option('COLUMN', "the kinds of events, such as view or buy; '' for none"),
    'undated': _option('COLUMN|DATE', "the time of rows without one; '' for an error"),
    'namesakes': _option('COLUMN', "tells items of one title apart; '' for none"),
    'rank': _option('COLUMN', "the ranks, lowest first; '' to go by row order"),
    'title': _option('COLUMN', "the titles; '' for none"),
    'series': _option('COLUMN', "the series; '' to find them in the titles"),
    'position': _option('COLUMN', 'the volume numbers'),
    'group': _option('COLUMN', "the authors or brands; '' for none"),
    'text': _option('COLUMN', "the descriptions; '' for none"),
    'tags': _option('COLUMN', "the genres or subjects; '' for none"),
    'work': _option('COLUMN', "the ids that editions of one work share; '' for none"),
    'release': _option('COLUMN', "when the items come out; '' for always"),
    'withdrawn': _option('COLUMN', "yes, or when, if an item is gone; '' for none"),
    'time_format': _option('FORMAT', 's, ms, us, ns, excel, or such as %%d/%%m/%%Y'),
    'date_order': {'choices': ['dmy', 'mdy', 'ymd'], 'help': 'for 03/04/2021'},
    'order': {
        'choices': ['oldest-first', 'newest-first'],
        'help': 'how rows of equal time run',
    },
    'keep': _option('COLUMN=VALUE', 'use only such rows; may repeat', action='append'),
    'drop': _option('COLUMN=VALUE', 'leave out such rows; may repeat', action='append'),
    'at_least': _option('COLUMN=N', 'use only rows that reach N', action='append'),
    'min_rating': _option('N', 'use only rows with at least this rating', type=float),
    'min_count': _option('N', 'use only users and items with N events', type=int),
    'collapse_repeats': {
        'action': 'store_true',
        'help': "count a user's consecutive events on one item once",
    },
    'names': _option('A,B,C', 'the headings, if the file has none'),
    'sep': _option('TEXT', 'the separator'),
    'encoding': _option('NAME', 'the text encoding, such as cp1250'),
    'sheet': _option('NAME', 'the sheet of a workbook'),
}

FORMAT = ('names', 'sep', 'encoding', 'sheet')


@dataclass(frozen=True)
class FileOptions:
    """A reader's keywords as flags. Except for the log, they have a prefix."""

    title: str
    keywords: tuple[str, ...]
    prefix: str = ''

    def flag(self, keyword: str) -> str:
        prefix = self.prefix if keyword in self.keywords else ''
        return '--' + (prefix + keyword).replace('_', '-')

    def add_to(self, parser: ArgumentParser) -> None:
        group = parser.add_argument_group(self.title)
        for keyword in self.keywords:
            group.add_argument(
                self.flag(keyword), default=SUPPRESS, **_KEYWORDS[keyword]
            )

    def pick(self, given: Mapping[str, Any]) -> Options:
        """The reader's keyword arguments, from the options that were given."""
        names = {keyword: self.prefix + keyword for keyword in self.keywords}
        return {key: given[name] for key, name in names.items() if name in given}


LOG = FileOptions(
    'reading EVENTS (usual headings and formats need no option)',
    (
        *('user', 'item', 'time', 'rating', 'time_format', 'date_order', 'order'),
        *('kind', 'undated', 'namesakes'),
        *('keep', 'drop', 'at_least', 'min_rating', 'min_count', 'collapse_repeats'),
        *FORMAT,
    ),
)
ITEM_COLUMNS = FileOptions(
    'columns that describe the items, in the --items file or else in EVENTS',
    (
        *('title', 'series', 'position', 'group', 'release', 'withdrawn'),
        *('text', 'tags', 'work'),
    ),
)
ITEMS = FileOptions(
    'reading the --items file',
    ('item', 'time_format', 'date_order', 'keep', 'drop', *FORMAT),
    'items_',
)
COMPARE = FileOptions(
    'reading the --compare file', ('user', 'item', 'rank', *FORMAT), 'compare_'
)
_LISTED = ('user', 'item', 'keep', 'drop', 'at_least', *FORMAT)
AMONG = FileOptions('reading the --among file', _LISTED, 'among_')
EXCLUDE = FileOptions('reading the --exclude file', _LISTED, 'exclude_')
INPUTS = (LOG, ITEM_COLUMNS, ITEMS)


def input_options(args: Namespace) -> Options:
    """The options given for the log and the items, by their names in `args`."""
    names = [file.prefix + keyword for file in INPUTS for keyword in file.keywords]
    return {name: getattr(args, name) for name in names if name in args}
