"""`hsal update`"""

import warnings
from argparse import Namespace
from dataclasses import replace
from typing import Any

import pandas as pd

from ..io.titles import join_series
from ..recommender import Recommender
from ..recommender.future_times import FutureTimeWarning
from ..recommender.spelling import Spelling
from .destination import check_destination, taking_turns
from .file_options import Options
from .inputs import items_in_log, only_events, read_catalogue, read_log
from .output import say
from .recipe import Recipe


def run(args: Namespace) -> None:
    if not (args.events or args.items):
        raise ValueError('there is nothing to add: give EVENTS, --items FILE or both')
    check_destination(args.model, [args.events, args.items])
    with taking_turns(args.model):
        model = Recommender.load(args.model)
        added = take_in(model, args)
        model.save(args.model)
    say(added)


def take_in(model: Recommender, args: Namespace) -> str:
    """Appends the files that `args` names. Returns what to say once that is saved."""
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
            replace(recipe, groups_are_namesakes=False).keep_in(model)
    elif events is not None and not recipe.has_items_file:
        items = items_in_log(args.events, events, options, earlier)

    rows['user'] = Spelling(ids.user)(rows['user'])
    rows['item'] = Spelling(ids.item)(rows['item'])
    taken = only_events(rows)['item']
    undescribed = taken[ids.item.find(taken).numpy() < 0]
    if items is not None:
        from_titles = items.attrs['report']['series_from'] == 'titles'
        items['item'] = Spelling(ids.item)(items['item'])
        undescribed = undescribed[~undescribed.isin(items['item'])]
        if not args.items:  # A log's rows do not overrule what the model has.
            items = items[ids.item.find(items['item']).numpy() < 0]
        if from_titles:
            items = join_series(items, model.items)
    if len(undescribed) and (recipe.has_items_file or args.items):
        say(
            f'warning: {undescribed.nunique():,} new item(s), such as '
            f'{undescribed.iloc[0]!r}, count as standalone until --items lists them'
        )

    before = len(model.events)
    _append(model, _without_unused_columns(rows, model, args, options), items, args)
    added, new_items = len(model.events) - before, len(model.ids.item) - len(ids.item)
    if events is None:
        return f'added {new_items:,} items'
    return (
        f'added {added:,} events ({len(events) - added:,} were known), '
        f'{len(model.ids.user) - len(ids.user):,} users and {new_items:,} items'
    )


def _without_unused_columns(
    rows: pd.DataFrame, model: Recommender, args: Namespace, options: Options
) -> pd.DataFrame:
    """Leaves out the ratings and kinds that the model lacks, and warns if it must."""
    unused = pd.Index(['rating', 'kind']).difference(model.events.columns, sort=False)
    for name in unused:
        is_filter = name == 'rating' and 'min_rating' in options
        if getattr(args, name, None) and not is_filter:
            say(f'warning: --{name} is ignored, as the model has no {name}s: fit anew')
    return rows.drop(columns=unused, errors='ignore')


def _append(
    model: Recommender,
    events: pd.DataFrame,
    items: pd.DataFrame | None,
    args: Namespace,
) -> None:
    with warnings.catch_warnings():
        action: Any = 'ignore' if args.allow_future else 'error'
        warnings.simplefilter(action, FutureTimeWarning)
        try:
            model.append(events, items)
        except FutureTimeWarning as future:
            row = events.attrs['report']['latest_row']
            raise ValueError(
                f'{args.events.name}: row {row}: {future.problem}: correct the time, '
                f'or insist with --allow-future'
            ) from None
