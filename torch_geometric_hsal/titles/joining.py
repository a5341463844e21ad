"""Placing new titles in the series of a catalogue."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from .claims import name_key
from .table import with_series


def join_series(given: pd.DataFrame, known: pd.DataFrame) -> pd.DataFrame:
    """Returns the rows of a catalogue that some titled items add or change.

    New titles are read beside the known ones, since `Rocky II` alone is in no
    series. No known item leaves its series, which someone may have corrected.

    Args:
        given: The columns `item` and `title`, and maybe `group` and `release`.
        known: The catalogue, with `item`, `series` and `position`.
    """
    given = given.drop(columns=['series', 'position'], errors='ignore')
    given, known = (x.astype(object).set_index('item') for x in (given, known))
    new = given.index.difference(known.index, sort=False)
    table = known.reindex(known.index.append(new))
    table = given.reindex(table.index).combine_first(table).astype(object)

    found = with_series(table, placed=set(np.flatnonzero(table['series'].notna())))
    grows = found['series'].isin(found.loc[new, 'series'].dropna())
    joins = grows & table['series'].isna()
    known_name = _known_names(found['series'][grows], table['series'][grows])
    table.loc[joins, 'series'] = [known_name.get(x, x) for x in found['series'][joins]]
    table.loc[joins, 'position'] = found['position']
    return table[joins | table.index.isin(given.index)].reset_index(names='item')


def _known_names(found: pd.Series, known: pd.Series) -> dict[str, Any]:
    """Maps each series that was found to the name that its known volumes have.

    Of several, it is the one that the titles give, or else the commonest.
    """
    pairs = Counter(zip(found[known.notna()], known.dropna()))
    names: dict[str, Any] = {}
    for (series, name), _ in pairs.most_common():
        if series not in names or name_key(str(name)) == name_key(series):
            names[series] = name
    return names
