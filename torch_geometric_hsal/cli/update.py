"""`hsal update`"""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from .file_options import Options
from .flags import (
    UsageError,
    add_allow_future,
    add_command,
    add_file_options,
    add_inputs,
    existing_file,
)
from .output import check_destination, say, taking_turns

if TYPE_CHECKING:
    import pandas as pd

    from ..recommender import Recommender


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands,
        'update MODEL [EVENTS] [--items FILE]',
        'add new events and items without training, read with the options of fit',
        'update library.hsal today.csv',
        'update library.hsal today.csv --items books.csv',
        'update library.hsal --items new-books.csv',
        'update library.hsal --items books.csv --withdraw-missing',
    )
    parser.add_argument(
        'model', type=existing_file, metavar='MODEL', help='from hsal fit'
    )
    add_inputs(parser, needs_events=False)
    add_withdraw_missing(parser)
    add_allow_future(parser)
    add_file_options(parser)


def add_withdraw_missing(parser: Any) -> None:
    parser.add_argument(
        '--withdraw-missing',
        action='store_true',
        help='--items is the whole catalogue: offer only the items that it has',
    )


def check_withdraw_missing(args: Namespace) -> None:
    if args.withdraw_missing and not args.items:
        raise UsageError('--withdraw-missing needs --items: the whole catalogue')


def run(args: Namespace) -> None:
    if not (args.events or args.items):
        raise UsageError('there is nothing to add: give EVENTS, --items FILE or both')
    check_withdraw_missing(args)
    check_destination(args.model, [args.events, args.items])

    from ..recommender import Recommender

    with taking_turns(args.model):
        model = Recommender.load(args.model)
        added = take_in(model, args)
        model.save(args.model)
    say(added)


def take_in(model: Recommender, args: Namespace) -> str:
    """Appends the files that `args` names. Returns a summary of what was added."""
    import pandas as pd

    from ..io.titles import join_series
    from ..recommender.spelling import Spelling
    from .input_files import (
        items_in_log,
        only_events,
        qualifiers_in_log,
        read_catalogue,
        read_log,
    )
    from .recipe import Recipe

    recipe, ids = Recipe.of_model(model), model.ids
    options, earlier = recipe.options_for(args), recipe.earlier_for(args, model)
    rows, events, items = pd.DataFrame({'user': [], 'item': []}), None, None
    if args.events:
        rows = read_log(args.events, options, earlier)
        events = only_events(rows)
    if args.items:
        if events is None and earlier.columns is None and recipe.item_heading:
            earlier = earlier._replace(columns={'item': recipe.item_heading})
        items = read_catalogue(args.items, events, options, earlier)
        if recipe.groups_are_namesakes:  # The file may spell an author another way.
            groups = model.items[['item', 'group']].dropna()
            keep_qualifiers(model, groups.rename(columns={'group': 'namesake'}))
            recipe = replace(recipe, groups_are_namesakes=False)
            recipe.keep_in(model)
    elif events is not None and not recipe.has_items_file:
        items = items_in_log(args.events, events, options, earlier)

    read, rows = rows, model.without_forgotten(rows)
    if items is not None and not args.items:
        items = of_rows_left(items, read, rows)
    rows['user'] = Spelling(ids.user)(rows['user'])
    rows['item'] = Spelling(ids.item)(rows['item'])
    taken = only_events(rows)['item']
    undescribed = taken[ids.item.find(taken).numpy() < 0]
    if items is not None:
        from_titles = items.attrs['report']['series_from'] == 'titles'
        items['item'] = Spelling(ids.item)(items['item'])
        listed = items['item']
        undescribed = undescribed[~undescribed.isin(listed)]
        if args.withdraw_missing:
            if not listed.isin(ids.item.raw).any():
                raise ValueError(
                    f"{args.items.name} has none of the model's items, so "
                    f'--withdraw-missing would withdraw them all'
                )
            items['withdrawn'] = items.get('withdrawn', False)
        if not args.items:  # Titles in a log do not overwrite those of known items.
            items = items[ids.item.find(items['item']).numpy() < 0]
        if from_titles:
            items = join_series(items, model.items)
    if len(undescribed) and (recipe.has_items_file or args.items):
        say(
            f'warning: {undescribed.nunique():,} new item(s), such as '
            f'{undescribed.iloc[0]!r}, count as standalone until --items lists them'
        )

    before = model.events
    was_withdrawn = _withdrawn(model, before)
    with naming_the_future_row(read, args):
        used = _without_unused_columns(rows, model, args, options)
        model.append(used, items, allow_future=args.allow_future)
    after = model.events
    if args.withdraw_missing:
        withdraw_missing(model, listed)
    is_withdrawn = _withdrawn(model, after)
    if not (events is None or earlier.items is None or recipe.groups_are_namesakes):
        # An item that had no events cannot have merged any namesakes yet.
        old = earlier.items[earlier.items['item'].isin(before['item'].unique())]
        new = events[~events['item'].isin(old['item'])]
        earlier = earlier._replace(items=old)
        keep_qualifiers(model, qualifiers_in_log(args.events, new, options, earlier))
    added, corrected = _count_changes(before, after, rows['user'])
    summary = f'{len(model.ids.item) - len(ids.item):,} items'
    if events is not None:
        summary = (
            f'{added:,} events ({len(taken) - added:,} were known), '
            f'{len(model.ids.user) - len(ids.user):,} users and {summary}'
        )
    changes = {
        'corrected {:,} rating(s)': corrected,
        'withdrew {:,} item(s)': len(is_withdrawn - was_withdrawn),
        '{:,} item(s) are on offer again': len(was_withdrawn - is_withdrawn),
    }
    return '; '.join(
        [f'added {summary}', *(k.format(n) for k, n in changes.items() if n)]
    )


def withdraw_missing(model: Recommender, listed: pd.Series) -> None:
    """Withdraws what is not `listed`. An item withdrawn earlier keeps its time."""
    raw, events = model.ids.item.raw, model.events
    missing = raw[~raw.isin(listed) & ~raw.isin(_withdrawn(model, events))]
    model.append(events[:0], {'item': missing, 'withdrawn': [True] * len(missing)})


def _withdrawn(model: Recommender, events: pd.DataFrame) -> set[Any]:
    """The items that are withdrawn at the time of the model's last event."""
    from ..events.tables import withdrawal_times

    if (since := withdrawal_times(model.items)) is None:
        return set()
    return set(
        model.ids.item.raw[since <= (events['time'].max() if 'time' in events else 0)]
    )


def keep_qualifiers(model: Recommender, qualifiers: pd.DataFrame | None) -> None:
    """Stores the `namesake` of those items that the model has, and adds no item."""
    if qualifiers is not None:
        is_known = model.ids.item.find(qualifiers['item']).numpy() >= 0
        model.append({'user': [], 'item': []}, qualifiers[is_known])


def _count_changes(
    before: pd.DataFrame, after: pd.DataFrame, users: pd.Series
) -> tuple[int, int]:
    """How many events of `users` are new, and how many old ones were corrected."""
    from ..events.overlap import not_among

    old, new = (x[x['user'].isin(users.unique())] for x in (before, after))
    event = new.columns.drop('rating', errors='ignore')
    return not_among(new[event], old[event]).sum(), not_among(old, new).sum()


def _without_unused_columns(
    rows: pd.DataFrame, model: Recommender, args: Namespace, options: Options
) -> pd.DataFrame:
    """Drops ratings and kinds if the model has none, and warns if a flag named them."""
    unused = [name for name in ('rating', 'kind') if name not in model.events]
    for name in unused:
        is_filter = name == 'rating' and 'min_rating' in options
        if getattr(args, name, None) and not is_filter:
            say(f'warning: --{name} is ignored, as the model has no {name}s: fit anew')
    return rows.drop(columns=unused, errors='ignore')


def of_rows_left(
    items: pd.DataFrame, read: pd.DataFrame, left: pd.DataFrame
) -> pd.DataFrame:
    """Drops the items that a log describes only in rows that were forgotten."""
    from .input_files import only_events

    if len(left) == len(read):
        return items
    is_left = items['item'].isin(only_events(left)['item'].unique())
    return items[is_left].reset_index(drop=True)


@contextmanager
def naming_the_future_row(read: pd.DataFrame, args: Namespace) -> Iterator[None]:
    """Rewords a `FutureTimeError` with the file's row number and the flag to use."""
    from ..recommender.future_times import FutureTimeError
    from .input_files import only_events

    try:
        yield
    except FutureTimeError as error:
        is_latest = error.time == only_events(read)['time'].max()
        row = f'row {read.attrs["report"]["latest_row"]}: ' if is_latest else ''
        raise ValueError(
            f'{args.events.name}: {row}{error.problem}: correct the time, or insist '
            f'with --allow-future'
        ) from None
