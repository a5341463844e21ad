"""The rows that a file marks as no events, or as out of stock.

A rule has to match a whole heading and a whole cell: a `Subscription Status` of
`cancelled`, a `Product Type` of `trailer` and `partially refunded` are real events.
"""

import re
from collections.abc import Collection, Sequence

import numpy as np

from .cells import as_text, comparable
from .columns import NAMES, simplify
from .row_filters import Selection
from .table import Table

#: Patterns for a simplified heading, and for the cells under it as `_plain` has them.
Rule = tuple[str, str]

_MAX_STATUSES = 12
_SALE = 'order|line|financial|payment|transaction|purchase|sales?|invoice'
_ACT = (
    f'{_SALE}|booking|reservation|loan|hold|rental|enroll?ment|fulfill?ment|shipment'
    '|shipping|delivery|read|reading|watch|view|play|playback|event|record|document'
)
_KIND = 'event|action|activity|interaction|behaviou?r'
_STATUS = (
    f'({_ACT}|item|my|current)*(status|state|statut|estado)|.*shel(f|ves)'
    f'|({_ACT}|{_KIND}|video|content|media)?(type|kind)|({_KIND})(name)?'
)
_YES = 'y|yes|t|true|x|1'
_NEGATIVE = r'[-\u2212][0.,]*[1-9].*|\([1-9][\d.,]*\)|[1-9][\d.,]*-'
_UNDONE = 'cancell?ed|refunded|voided'
# In a column with one of these, `Canceled` is said of a show.
_OF_SHOWS = 'returningseries|inproduction|ended|(on)?hiatus|(currently|finished)airing'

PREVIEWS: list[Rule] = [
    (_STATUS, r'(teaser)?trailers?|teaser|preview|sample'),
    ('supplementalvideotype', r'(?!(none|null|nan|na)$)[a-z].+'),  # Netflix's
    ('is(trailer|preview|sample)', _YES),
]
NO_EVENTS: list[Rule] = [
    *PREVIEWS,
    (
        f'{_STATUS}|.*status|list(name)?',
        '(wants?|plan|plann(ed|ing))?to(read|watch|play|listen)|toberead|tbr'
        '|plann(ed|ing)|(add(ed)?to)?(wish|watch)list(ed)?',
    ),
    (
        _STATUS,
        f'(?!.*partial)(order|payment|fully?|auto|user|customer|wc)?'
        f'(({_UNDONE}).*|cancel(l?ation)?|refund|void|charged?back)'
        '|storniert|erstattet|annulée?|remboursée?|cancelad[oa]|reembolsad[oa]',
    ),
    (f'({_SALE})+(status|state)', 'failed|declined'),
    ('refundstatus', '(fully)?refunded'),
    (f'(is|was|order)?({_UNDONE})', _YES),
    (f'(order)?({_UNDONE})(at|on|date)', '.*[1-9].*'),
    (f'({_SALE}|item|product)*(quantity|qty|units)(ordered|sold|bought)?', _NEGATIVE),
]

_GONE = 'outofstock|soldout|unavailable|notavailable|notinstock'
_AMOUNT = 'stock|available|availability|quantity|qty|onhand|inventory|copies'
_FILLER = 'is|in|of|num|number|units|items?|variant|current|total|level|count|left'
SOLD_OUT: list[Rule] = [
    (
        f'({_FILLER})*({_AMOUNT})({_AMOUNT}|{_FILLER}|status)*',
        rf'0+([.,]0+)?(e[+-]?\d+|[a-z]*)|{_NEGATIVE}|n|no|f|false|{_GONE}',
    ),
    ('.*status', _GONE),
    (f'(is)?({_GONE})', _YES),
]


def leave_out(
    rows: Selection,
    rules: Sequence[Rule],
    reason: str,
    kind: str | None = None,
    ids: Collection[str | None] = (),
    may_empty: bool = False,
) -> int:
    """Drops the rows that `rules` mark, unless a filter asks for that value.

    The column called `kind` counts as a status, and those called `ids` never do.
    Returns the number of rows.
    """
    table, marked = rows.table, {}
    for column in table.cells:
        heading = simplify(column)
        if heading in (simplify(name) for name in ids if name):
            continue
        if kind and heading == simplify(kind):
            heading = 'kind'
        cells = '|'.join(f'({c})' for h, c in rules if re.fullmatch(h, heading))
        if cells and not table.is_empty(column):
            values = table.text(column)
            plain = {value: _plain(value) for value in values.unique()}
            if not any(re.fullmatch(_OF_SHOWS, x) for x in plain.values()):
                found = [v for v in plain if re.fullmatch(cells, plain[v])]
                marked[column] = values, values.isin(found).to_numpy()

    is_asked = np.zeros_like(rows.kept)
    for column in rows.filtered.intersection(marked):
        is_asked |= marked[column][1]
    before = rows.kept.sum()
    for column, (values, is_marked) in marked.items():
        if (unwanted := is_marked & rows.kept & ~is_asked).any():
            marks = [value[:40] for value in values[unwanted].unique()[:5]]
            shown = ','.join(marks[:4] + ['...'] * (len(marks) > 4))
            rows.remove(unwanted, f'{reason} ({column}={shown})', may_empty=may_empty)
    return int(before - rows.kept.sum())


def _plain(cell: str) -> str:
    """Spells `To-Read` as `toread`, and leaves a number its sign."""
    text = comparable(cell[:100])
    return text.replace(' ', '') if re.search(r'\d', text) else simplify(text)


def count_statuses(table: Table, used: list[str | None]) -> dict[str, dict[str, int]]:
    """Counts the values of the columns that have few, as a status does."""
    about_items = {*NAMES['title'], *NAMES['series'], *NAMES['group']}
    statuses = {}
    for column in table.cells:
        if column in used or simplify(column) in about_items or table.is_empty(column):
            continue
        if len(set(map(as_text, table.cells[column].iloc[:1000]))) > _MAX_STATUSES:
            continue
        counts = table.text(column).value_counts()
        if 1 < len(counts) <= _MAX_STATUSES and len(counts) < len(table.cells):
            statuses[column] = {value[:60]: int(n) for value, n in counts.items()}
    return statuses
