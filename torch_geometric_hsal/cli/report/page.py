"""Fills the template. All wording is in there, and all that goes in is escaped."""

from argparse import Namespace
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from ... import __version__
from ..._atomic import replacing
from ...data import IdMap
from ...evaluation import HorizonResults
from ...evaluation.baselines import BASELINE_NAMES
from ...evaluation.intervals import MIN_USERS
from ..inputs import Inputs
from ..output import printable, show_time
from .trial import Trial


def write_report(
    args: Namespace,
    summary: dict[str, Any],
    trial: Trial,
    titles: dict[int, list[int]],
    inputs: Inputs,
    ids: IdMap,
) -> None:
    """Writes `args.report`, from what `--json` prints and from `title_lists`."""
    environment = Environment(
        loader=PackageLoader(__package__, '.'),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        'printable': printable,
        'number': '{:,}'.format,
        'percent': '{:.1%}'.format,
        'points': lambda share: f'{100 * share:+.1f}'.replace('-', '\N{MINUS SIGN}'),
        'date': lambda time: show_time(time).removesuffix(' 00:00'),
    }
    environment.globals |= {
        'k': trial.k,
        'baselines': [name for name in BASELINE_NAMES if name in trial.models],
        'min_users': MIN_USERS,
        'catalogue': _catalogue(inputs.items, ids).to_numpy().tolist(),
    }
    horizon = summary.get('horizon')
    page = environment.get_template('page.html').render(
        args=args,
        version=__version__,
        events=len(inputs.events),
        items=len(ids),
        results=summary['results'],
        training=summary['training'],
        comparison=summary.get('comparison'),
        horizon=horizon and HorizonResults(**horizon),
        next_item=trial.next_item(),
        commonest_item=trial.commonest_item(),
        titles=titles,
        examples=trial.examples(args.report_users),
        exclude_seen=trial.exclude_seen,
    )
    with replacing(args.report) as file:
        file.write(page.encode(errors='replace'))  # A file's name may be no Unicode.


def _catalogue(items: pd.DataFrame | None, ids: IdMap) -> pd.DataFrame:
    """Each item's `title`, or else its id, and its author or other `group`."""
    table = pd.DataFrame({'item': []}) if items is None else items
    table = table.set_index('item').reindex(ids.raw, columns=['title', 'group'])
    table = table.astype(str).fillna('')
    untitled = 'Item ' + ids.raw.astype(str)
    return table.assign(title=table['title'].where(table['title'] != '', untitled))
