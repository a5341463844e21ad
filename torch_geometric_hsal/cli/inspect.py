"""`hsal inspect`"""

from __future__ import annotations

from argparse import Namespace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._atomic import replacing
from .file_options import input_options
from .flags import add_command, add_file_options, add_inputs
from .output import as_columns, as_json, emit, printable, say, show_time

if TYPE_CHECKING:
    import pandas as pd


NUM_LARGEST = 5
#: Ties are warned of if there are this many, they are this share of all steps from one
#: event of a user to the next, and this share of them is sorted by item id.
MIN_TIES, MIN_TIED_SHARE, MIN_ORDERED_SHARE = 30, 0.02, 0.8


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands,
        'inspect EVENTS [--items FILE]',
        'show how the files are understood, and whether sequels matter in them',
        'inspect loans.csv --items books.csv',
        "inspect export.csv --user '' --keep 'Exclusive Shelf=read'",
        'inspect loans.csv --items books.csv --write-series series.csv',
    )
    add_inputs(parser)
    parser.add_argument(
        '--write-series',
        type=Path,
        metavar='FILE',
        help='write the table of series, to correct it and pass it back as --items',
    )
    parser.add_argument('--json', action='store_true', help='print JSON')
    add_file_options(parser)


def run(args: Namespace) -> None:
    from .input_files import read_inputs
    from .spreadsheet import as_editable_csv

    if args.write_series and args.write_series.exists():
        raise ValueError(
            f'{args.write_series} exists and may hold corrections: move it'
        )
    events, items, _ = read_inputs(args.events, args.items, input_options(args))
    warn_of_ordered_ties(events)
    catalogue = _catalogue(events, items)
    facts = _facts(events, catalogue)
    facts['files'] = {
        'events': events.attrs['report'],
        'items': None if items is None else items.attrs['report'],
    }
    if args.write_series:
        with replacing(args.write_series) as file:
            file.write(as_editable_csv(catalogue).encode())
        say(f'wrote {len(catalogue):,} items to {args.write_series}')
    emit(as_json(facts) if args.json else _as_text(facts))


def warn_of_ordered_ties(events: pd.DataFrame) -> None:
    """Warns if a user's events of equal time are sorted by item id.

    Some exports make that order up. A model learns it, and a test then rewards that.
    """
    import pandas as pd

    if 'time' not in events:
        return
    log = events.sort_values(['user', 'time'], kind='stable', ignore_index=True)
    before = log.shift()
    is_step = log['user'] == before['user']
    is_tied = (
        is_step & (log['time'] == before['time']) & (log['item'] != before['item'])
    )
    if is_tied.sum() < max(MIN_TIES, MIN_TIED_SHARE * is_step.sum()):
        return
    text = log['item'].astype(str)
    rising = [
        (ids > ids.shift())[is_tied].mean()
        for ids in (text, pd.to_numeric(text, errors='coerce'))
        if ids.notna().all()
    ]
    if (share := max(max(x, 1 - x) for x in rising)) >= MIN_ORDERED_SHARE:
        say(
            f'warning: {is_tied.sum() / is_step.sum():.0%} of the steps take no time, '
            f'and {share:.0%} of those follow the order of the item ids, which '
            f'flatters every model; evaluate with --ties shuffle'
        )


def _catalogue(events: pd.DataFrame, items: pd.DataFrame | None) -> pd.DataFrame:
    """All items, series by series and then the standalone ones."""
    from ..io.columns import NAMES, simplify

    frame = events[['item']].drop_duplicates()
    if items is not None:
        # Leave out further columns of ids or authors: when the table is read back, they
        # could be chosen in place of the corrected ones.
        report = items.attrs['report']
        headings = {*chain(*NAMES.values()), *map(simplify, report['columns'].values())}
        ambiguous = [x for x in report.get('others', ()) if simplify(x) in headings]
        frame = frame.merge(items.drop(columns=ambiguous), how='outer')
    if 'series' not in frame:
        frame = frame.assign(series=None, position=float('nan'))
    return frame.sort_values(['series', 'position'], ignore_index=True)


def _facts(events: pd.DataFrame, catalogue: pd.DataFrame) -> dict[str, Any]:
    log = events.merge(catalogue[['item', 'series', 'position']], how='left')
    before = log.groupby('user').shift().dropna(subset='item')
    after = log.loc[before.index]
    in_series = after['series'].notna() & (after['series'] == before['series'])
    stays = in_series & (after['item'] != before['item'])
    sizes = catalogue['series'].value_counts()
    has_times = 'time' in log
    return {
        'events': len(log),
        'users': log['user'].nunique(),
        'items': len(catalogue),
        'items_taken': log['item'].nunique(),
        'series': len(sizes),
        'items_in_series': int(sizes.sum()),
        'first_time': int(log['time'].min()) if has_times else None,
        'last_time': int(log['time'].max()) if has_times else None,
        'tied_share': _share(after['time'] == before['time']) if has_times else None,
        'repeat_share': _share(log.duplicated(['user', 'item'])),
        'steps': len(after),
        'same_series_share': _share(stays),
        'forward_share': _share(stays & (after['position'] > before['position'])),
        'backward_share': _share(stays & (after['position'] < before['position'])),
        'largest_series': sizes.head(NUM_LARGEST).to_dict(),
    }


def _share(mask: pd.Series) -> float:
    return float(mask.mean()) if len(mask) else 0.0


def _as_text(facts: dict[str, Any]) -> str:
    log, items = facts['files']['events'], facts['files']['items']
    rows = [('Log', _file(log)), ('Columns', _columns(log))]
    if facts['first_time'] is None:
        rows.append(('Times', "none: row order is the order of each user's events"))
    else:
        span = f'{show_time(facts["first_time"])} to {show_time(facts["last_time"])}'
        rows.append(('Times', f'{span}; rows {log["order"]}'))
        rows.append(('Ties', f'{facts["tied_share"]:.1%} of the steps take no time'))
    rows += [
        ('Events', f'{facts["events"]:,} by {facts["users"]:,} users'),
        ('Repeats', f'{facts["repeat_share"]:.1%} of the events'),
        *(
            ('Status?', f'{column}: {_counts(counts)} (see --keep and --drop)')
            for column, counts in log['status_columns'].items()
        ),
    ]
    if items:
        rows += [('Catalogue', _file(items)), ('Columns', _columns(items))]
        if items.get('others'):
            rows.append(('Others', ', '.join(map(repr, items['others']))))
    rows.append(
        ('Items', f'{facts["items"]:,}, of them {facts["items_taken"]:,} taken')
    )
    if facts['series']:
        rows += [
            (
                'Series',
                f'{facts["series"]:,} with {facts["items_in_series"]:,} items, from '
                f'the {items["series_from"]}',
            ),
            ('Largest', _counts(facts['largest_series'])),
            (
                'Sequels',
                f'{facts["same_series_share"]:.1%} of the {facts["steps"]:,} steps '
                f'stay in a series: {facts["forward_share"]:.1%} forwards, '
                f'{facts["backward_share"]:.1%} backwards',
            ),
        ]
    else:
        rows.append(('Series', 'none found (see --items, --title and --series)'))
    lines = as_columns(rows, left=2)
    if facts['backward_share'] > facts['forward_share']:
        lines.append('More steps go backwards: if the rows do too, see --order.')
    elif facts['repeat_share'] > 0.1:
        lines.append('To recommend repeats too, train with --set exclude_seen=false.')
    return printable('\n'.join(lines)) + '\n'


def _file(report: dict[str, Any]) -> str:
    details = [report['format'], f'{report["rows"]:,} rows']
    details += [
        f'{k} {report[k]!r}' for k in ('encoding', 'sep', 'sheet') if k in report
    ]
    return f'{report["file"]} ({", ".join(details)})'


def _columns(report: dict[str, Any]) -> str:
    return ', '.join(f'{role}: {name!r}' for role, name in report['columns'].items())


def _counts(counts: dict[str, int]) -> str:
    return ', '.join(f'{value!r} {count:,}' for value, count in counts.items())
