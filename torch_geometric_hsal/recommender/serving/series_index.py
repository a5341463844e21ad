"""The catalogue's series as sequences of volumes, which is how lists see them."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ...data import Catalogue
from ...events.catalogue import OTHER_SERIES, Memberships
from ...io.titles import with_other_series
from ...titles.claims import author_keys
from .works import WorkIndex, find_opening_boxes

#: With this many first authors, of whom none wrote half, a series looks like a
#: publisher's collection.
MANY_AUTHORS = 5


class Volumes(NamedTuple):
    """A *volume* is one number of one series. They are sorted by series and number.

    Attributes:
        series: Each volume's series.
        number: Its `position` as the items' table gives it.
        is_special: Whether it stands beside the main line, like a prequel or novella.
        opens: Whether someone who has taken nothing of the series may begin with it.
        series_ptr: CSR offsets: the volumes of each series.
        first: Each series' first volume that is no special.
        held_ptr: CSR offsets into `held`, for each item.
        held: The volumes that an item is, or holds as a box set, in ascending order.
    """

    series: np.ndarray
    number: np.ndarray
    is_special: np.ndarray
    opens: np.ndarray
    series_ptr: np.ndarray
    first: np.ndarray
    held_ptr: np.ndarray
    held: np.ndarray


class SeriesIndex(NamedTuple):
    """What the rules of lists know of the items.

    Attributes:
        works: The items' works.
        volumes: The series, in the form that kernels take.
        editions: A sparse mask of volumes by the items that are that volume alone.
        own: The volume that each item is in its main series, or -1. The network knows
            of no other.
        is_own: A mask of the volumes that are in `own`.
        group: The items' groups, as in the catalogue.
        names: The name of each series.
        has_many_authors: A mask of the series.
    """

    works: WorkIndex
    volumes: Volumes
    editions: csr_array
    own: np.ndarray
    is_own: np.ndarray
    group: np.ndarray
    names: np.ndarray
    has_many_authors: np.ndarray

    @classmethod
    def of(
        cls, catalogue: Catalogue, items: pd.DataFrame | None, works: WorkIndex
    ) -> Self:
        """`items` has a row for each item. Without it, the catalogue's series count."""
        size = len(catalogue.series)
        if items is None or 'position' not in items or 'series' not in items:
            items, (box, after) = _table_of(catalogue), np.empty((2, 0), np.int64)
        else:
            box, after = find_opening_boxes(items)
        number = pd.to_numeric(items['position'], errors='coerce')
        placed = {'series': items['series'].where(number.notna()), 'position': number}
        items = items.assign(**placed)
        member = Memberships.of(
            items if OTHER_SERIES in items else with_other_series(items)
        )
        # A box of #1 to 3 stands for #3, where the catalogue has none of the three.
        member = member._replace(
            item=np.append(member.item, box),
            series=np.append(member.series, member.series[after]),
            number=np.append(member.number, member.number[after] - 1),
        )
        at = np.flatnonzero(member.series >= 0)
        pairs = np.stack([member.series[at], member.number[at]])
        (series, number), volume = np.unique(pairs, axis=1, return_inverse=True)
        volume = volume.ravel()  # NumPy 2.0.0 gives it two dimensions.
        series, number, item = series.astype(np.int64), number.copy(), member.item[at]
        own = np.full(size, -1)
        own[item[at < size]] = volume[at < size]

        series_ptr = series.searchsorted(np.arange(len(member.names) + 1))
        is_special = _find_specials(series, number)
        main = np.flatnonzero(~is_special)
        first = main[main.searchsorted(series_ptr[:-1])]
        opens, lowest = np.zeros(len(series), bool), series_ptr[:-1]
        opens[first] = number[first] < 2
        is_own = np.isin(np.arange(len(series)), own)
        opens[lowest] |= is_own[lowest]  # The catalogue may lack the first ones.
        opens[volume[np.isin(item, box)]] = True

        by_work = _mask(works.work[item], volume, (size, len(series)))
        holder = np.arange(size).repeat(np.diff(works.ptr))
        held = (_mask(holder, works.held, (size, size)) @ by_work).sorted_indices()
        arrays = (x.astype(np.int64) for x in (held.indptr, held.indices))
        volumes = Volumes(series, number, is_special, opens, series_ptr, first, *arrays)
        names = pd.Series(member.names, dtype=object).to_numpy()
        has_many_authors = np.zeros(len(names), bool)
        if 'group' in items:
            # The episodes of a show have many directors.
            at = np.flatnonzero(number[volume] % 1 == 0)
            group = items['group'].to_numpy(object)[item[at]]
            has_many_authors[_of_many_authors(series[volume[at]], group)] = True
        editions = csr_array(by_work[works.work].T)
        per_item = (own, is_own, catalogue.group)
        return cls(works, volumes, editions, *per_item, names, has_many_authors)


def _find_specials(series: np.ndarray, number: np.ndarray) -> np.ndarray:
    """Marks the numbers below 1, and fractions such as 2.5 between whole numbers.

    The fractions of a season, or of a volume in parts, are the main line: they begin
    with 2.001 or 2.01, or their series has no whole numbers.
    """
    table = pd.DataFrame({'series': series, 'whole': np.floor(number)})
    thousandths = (number % 1 * 1000).round(3)

    def any_in(mask: np.ndarray, *keys: str) -> np.ndarray:
        return table.assign(mask=mask).groupby([*keys])['mask'].transform('any').values

    is_episode = (thousandths > 0) & ((thousandths < 100) | (thousandths % 10 > 0))
    is_novella = (thousandths > 0) & ~any_in(is_episode, 'series', 'whole')
    is_novella &= any_in((thousandths == 0) & (number >= 1), 'series')
    is_special = is_novella | (number < 1)
    return is_special & any_in(~is_special, 'series')


def _of_many_authors(series: np.ndarray, group: np.ndarray) -> np.ndarray:
    """The series that look like collections, given each member's series and authors."""
    table = pd.DataFrame({'series': series, 'author': group}).dropna()
    table = table[
        table.groupby('series')['author'].transform('nunique') >= MANY_AUTHORS
    ]
    table['author'] = [(*author_keys(str(x)), '')[0] for x in table['author']]
    count = table.groupby(['series', 'author']).size().groupby('series')
    is_many = (count.size() >= MANY_AUTHORS) & (2 * count.max() < count.sum())
    return is_many.index[is_many].to_numpy(int)


def _table_of(catalogue: Catalogue) -> pd.DataFrame:
    """A graph's items as a table, in which prequels have positions below 1 again."""
    series, position = catalogue.series, catalogue.position
    opener = np.ones(series.max(initial=-1) + 2, np.int64)
    np.maximum.at(opener, series, position * catalogue.opens_series)
    labels = pd.DataFrame({'series': series, 'group': catalogue.group})
    return labels.where(labels >= 0).assign(position=position - opener[series] + 1)


def _mask(row: np.ndarray, column: np.ndarray, shape: tuple[int, int]) -> csr_array:
    return csr_array((np.ones(len(row), bool), (row, column)), shape)
