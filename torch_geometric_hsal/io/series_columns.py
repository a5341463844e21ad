"""Reading each item's series and position from a file's columns."""

import re
import unicodedata
from difflib import SequenceMatcher

import numpy as np
import pandas as pd

from ..titles.forms import parse_title
from ..titles.linking import positions
from ..titles.marks import NUMBER_SIGN, UNITS, find_marks
from .cells import ABSENT, as_numbers, map_distinct
from .columns import NAMES, simplify
from .messages import option
from .row_filters import Selection
from .table import Table
from .titles import as_cell

_UNIT = rf'(?i:(?:(?:{UNITS}|[se])\.? ?)?(?:(?:#|{NUMBER_SIGN}) ?)?)'
_SERIES_ID = r'(?i)^(?:series[ _]?(.+)_p(\d+(?:\.\d+)?)|sb.*|)$'
_SEASON = re.compile(
    '(?:season|saison|staffel|temporada|stagione|seizoen|sezon|s[äæe]song?|сезон)'
    '(?!s|id|key|count)'
)
_BETWEEN_SERIES = re.compile(r'(?<=\d) ?[;|]|(?<=\d[)\]]) ?[;|,/]')
_IN_BRACKETS = re.compile(r' ?[(\[]([^()\[\]]*)[)\]]$')


def find_season(table: Table, position: str) -> str | None:
    """Returns the column of seasons, within which `position` counts the episodes."""
    heading = simplify(position)
    if 'episode' in heading and (
        usual := table.first_like(NAMES['season'], 'position')
    ):
        return usual
    if 'position' in table.earlier:  # New positions must fit the known ones.
        return table.earlier_for('season')
    columns = [
        column
        for column in table.cells.columns.drop(position)
        # Jellyfin and Plex call the season the episode's parent.
        if _SEASON.search(simplify(column)) or simplify(column) == f'parent{heading}'
        if np.isfinite(as_numbers(_seasons(table, column), _UNIT)).any()
    ]
    if not columns or (as_numbers(table.text(position)) % 1 > 0).any():
        return None
    # Of `aired_season` and `dvd_season`, one goes with `aired_episode`.
    return max(columns, key=lambda x: SequenceMatcher(None, x, position).ratio())


def read_series(
    rows: Selection,
    items: pd.DataFrame,
    column: str,
    position: str | None,
    season: str | None,
) -> pd.DataFrame:
    """Returns each row's `series`, `''` if it is standalone, and its `position`.

    If a cell names further series, they are in `other_series`. `items` has each row's
    `item`, and maybe its `title`.
    """
    table = rows.table
    cells = table.text(column)
    if position is None:  # SB12 is standalone, Series_21_P6 is volume 6 of series 21
        codes, distinct = pd.factorize(cells)
        ids = pd.Series(distinct, dtype=object)
        is_no_id = ~ids.str.match(_SERIES_ID).to_numpy(bool)[codes] & rows.kept
        if not is_no_id.any():
            parts = ids.str.extract(_SERIES_ID).iloc[codes].set_axis(cells.index)
            return pd.DataFrame(
                {'series': parts[0].fillna(''), 'position': parts[1].astype(float)}
            )

    numbers = pd.Series(np.nan, cells.index)
    if position:
        numbers = rows.numbers(table.text(position), _UNIT)
    places = _places_in(cells, numbers, items['item'])
    if position is None and not places:
        raise table.error_at(
            cells,
            is_no_id,
            f"has no position; name that column with {option('position')}, or give '' "
            f'for {option("series")} to go by the titles',
        )
    series = map_distinct(cells, lambda x: places[x][0][0] if x in places else x)
    in_cell = cells.map({cell: found[0][1] for cell, found in places.items()})
    numbers = numbers.fillna(in_cell.astype(float))

    placeholder = series.str.casefold().isin([*ABSENT, '-1', 'standalone'])
    standalone = (series == '') | (placeholder & ~series.isin(series[numbers > 0]))
    unplaced = (~standalone & numbers.isna() & rows.kept).to_numpy()
    if unplaced.any():
        table.warn(
            f'{unplaced.sum():,} row(s) with a series but no '
            f'{repr(position) if position else "number"} count as standalone, '
            f'first row {series.index[unplaced.argmax()]}'
        )
    _warn_of_near_names(table, series[rows.kept & ~standalone])
    found = items.assign(series=series.mask(standalone | unplaced, ''), episode=np.nan)
    found['position'] = numbers.mask(standalone)
    if season:
        seasons = rows.numbers(_seasons(table, season), _UNIT)
        found['episode'] = found['position'].where(seasons.notna())
        found['position'] = found['position'].mask(found['episode'].notna(), seasons)
    found['position'] = _positions(found[rows.kept & (found['series'] != '')])
    if others := {cell: as_cell(x[1:]) for cell, x in places.items() if x[1:]}:
        found['other_series'] = cells.map(others)
    return found.filter(['series', 'position', 'other_series'])


def _seasons(table: Table, column: str) -> pd.Series:
    return table.text(column).replace(r'(?i)^specials?$', '0', regex=True)


def _places_in(
    cells: pd.Series, numbers: pd.Series, items: pd.Series
) -> dict[str, list[tuple[str, float]]]:
    """The names and numbers in cells such as `Mara Voss (book 3), Harbour (book 7)`."""
    known = pd.DataFrame({'cell': cells, 'number': numbers, 'item': items})
    known = known[cells.str.contains(r'\d| ')].drop_duplicates()
    # The 51 of `Area 51` is a position only if few items share their cell.
    may_be_bare = numbers.isna().all() and 2 * known['cell'].nunique() > len(known)
    given = known.groupby('cell')['number'].agg(['min', 'max'])
    places = {}
    for cell, low, high in given[~(given['min'] < given['max'])].itertuples():
        if may_be_bare or re.search(r'[#,;(\[]', cell) or find_marks(cell):
            found = [x for text in _BETWEEN_SERIES.split(cell) for x in _read(text)]
            if found and (np.isnan(low) or found[0][1] == high):
                places[cell] = found
    return places


def _read(text: str) -> list[tuple[str, float]]:
    """Reads a series cell as the brackets of a title, or else as a title."""
    text = _IN_BRACKETS.sub(r', \1', text.strip(' .'))
    claims = parse_title(f'Title ({text})').claims or parse_title(text).claims[:1]
    return [(x.name, x.number) for x in claims if x.name != 'Title']


def _positions(found: pd.DataFrame) -> pd.Series:
    """As from titles: episode 5 of season 2 is 2.005, part 1 of volume 3 is 3.001."""
    place = ['series', 'position', 'episode']
    if 'title' in found:
        rivals = found.drop_duplicates('item').duplicated(place, keep=False)
        shared = found[found['item'].isin(found['item'][rivals.index[rivals]])]
        part = map_distinct(shared['title'], lambda x: parse_title(x).part or 1, float)
        parts = part.groupby([shared[x] for x in place], dropna=False)
        part = part[parts.transform('nunique') > 1].reindex(found.index)
        episode = (found['episode'] + part.fillna(0) / 100).fillna(part)
        found = found.assign(episode=episode)
    position = found['position'].copy()
    for _, show in found.dropna(subset='episode').groupby('series'):
        position[show.index] = positions([*zip(show['position'], show['episode'])])
    return position


def _warn_of_near_names(table: Table, series: pd.Series) -> None:
    """Warns of series names that differ by a typo. They may be ids, so they stay."""
    first: dict[str, str] = {}
    for row, name in series.drop_duplicates().items():
        words = unicodedata.normalize('NFKC', name).casefold().rstrip('.').split()
        other = first.setdefault(' '.join(words).replace('\u2019', "'"), name)
        if other != name:
            table.warn(
                f'{name!r} in row {row} and {other!r} count as two '
                f'series; if they are one, spell them alike'
            )
            return
