"""The usual names of columns, best first, as `simplify` leaves them."""

import re
from itertools import product


def _joined(firsts: str, seconds: str) -> list[str]:
    return [a + b for a, b in product(firsts.split(), seconds.split())]


_PEOPLE = (
    'user customer member patron borrower reader viewer student learner player '
    'listener reviewer visitor client buyer profile subscriber account'
)
_WORKS = 'book movie film product game course episode video track song anime article'
_THINGS = f'item {_WORKS} content'
_ID = 'id idx key number no code'
_ACTS = 'order purchase transaction checkout loan borrow issue rating review invoice'
_DONE = (
    'ordered purchased borrowed checkedout read watched viewed played rated '
    'started finished completed created added'
)

WORKS = _WORKS.split()
ARTISTS = ['artist', 'artistname', 'artists', 'albumartist', 'performer', 'trackartist']
NAMES = {
    'user': [
        *_joined(_PEOPLE, _ID),
        *['uid', 'cardnumber', *_PEOPLE.split()],
        *_joined(_PEOPLE, 'email name'),
        'email',
    ],
    'item': [
        # To a library, an item is one copy of the work that these name.
        *_joined('bib biblio', 'id number num'),
        *_joined(_THINGS, 'id idx'),
        *['item', 'iid', 'sku', 'asin', 'isbn13', 'isbn', 'stockcode'],
        *_joined('item product article', 'key number no code'),
        *WORKS,
    ],
    'time': [
        *['timestamp', 'datetime', 'unixtime', 'unixreviewtime', 'ts'],
        *['timestampms', 'timems', 'timestamputc', 'date'],
        *_joined(f'event start {_ACTS}', 'timestamp datetime date time'),
        *_joined(_DONE, 'at on date'),
        *_joined('date', _DONE),
        *['viewdate', 'watchdate', 'playdate', 'time', 'when'],
    ],
    'rating': ['rating', 'myrating', 'userrating', 'bookrating', 'stars', 'score'],
    'title': ['title', *_joined(_THINGS, 'title name'), 'lineitemname'],
    'series': [
        *['series', 'seriesid', 'seriesname', 'seriestitle', 'itemseriesid'],
        *['franchise', 'bookseries'],
    ],
    'position': [
        'position',
        *_joined('series', 'position index number no order'),
        *_joined('position number', 'inseries'),
        *_joined('volume episode book part', 'number no'),
        *['volume', 'vol', 'episode', 'part', 'number'],
    ],
    'season': ['season', 'seasonnumber', 'seasonno'],
    'year': ['releaseyear', 'yearreleased', *_joined(_WORKS, 'year'), 'year'],
    'group': ['group', 'author', 'authors', 'authorname', 'bookauthor', 'brand'],
    'release': [
        *['release', 'releasedate', 'releasetime', 'released', 'releasedat'],
        *['availablefrom', 'availabledate', 'availableat', 'launchdate'],
    ],
    'withdrawn': [
        *['withdrawn', 'iswithdrawn', 'discontinued', 'isdiscontinued', 'weeded'],
        *_joined('withdrawn discontinued weeded', 'at on date'),
        *['datewithdrawn', 'withdrawaldate'],
    ],
}


def simplify(name: str) -> str:
    """Drops a name's case, spacing, punctuation and RecBole type."""
    name = re.sub(r':(token|float)(_seq)?$', '', name.strip())
    return re.sub(r'[\W_]+', '', name).casefold() or name
