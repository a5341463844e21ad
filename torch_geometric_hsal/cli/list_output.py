"""Writes the lists that a job has made."""

from argparse import Namespace

import pandas as pd

from .._atomic import replacing
from .output import emit, say
from .spreadsheet import as_csv


def write_lists(lists: pd.DataFrame, args: Namespace) -> None:
    """Heeds `--json` and `--out`, and says if rules have left fewer than `-k` items."""
    if lists.empty:
        say('warning: no item qualifies')
    elif shortened := lists.attrs.get('shortened'):
        whose = '' if shortened == [None] else f', such as that of {shortened[0]!r}'
        say(
            f'warning: the rules left fewer than {args.k:,} items in '
            f'{len(shortened):,} list(s){whose}'
        )
    lists.attrs.clear()  # pandas would copy them at every step.
    lists['score'] = lists['score'].astype(float).round(4)
    if args.json:
        text = lists.to_json(orient='records', lines=True, default_handler=str).lstrip()
    else:
        text = as_csv(lists)
    if args.out:
        with replacing(args.out) as file:
            file.write(text.encode())
    else:
        emit(text)
