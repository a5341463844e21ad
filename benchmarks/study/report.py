"""Puts the tables into the pages that have a place for them, and saves the plots."""

import re
from pathlib import Path

from . import plots
from .rows import Row
from .tables import tables

PAGES = ('README.md', 'docs/results.md')
PLACE = re.compile(r'(<!-- study: (\S+) -->\n).*?(<!-- end -->)', re.DOTALL)


def filled_pages(rows: list[Row], root: Path) -> dict[Path, str]:
    """Each page's text, with its tables drawn from `rows`."""
    drawn = tables(rows)
    return {
        root / page: PLACE.sub(
            lambda place: f'{place[1]}\n{drawn[place[2]]}\n\n{place[3]}',
            (root / page).read_text(encoding='utf-8'),
        )
        for page in PAGES
    }


def write(rows: list[Row], root: Path) -> None:
    for path, text in filled_pages(rows, root).items():
        path.write_text(text, encoding='utf-8')
    for plot in (plots.worth, plots.curves):
        plot(rows).savefig(root / 'docs' / '_static' / f'{plot.__name__}.png', dpi=130)
