"""`hsal recommend`"""

from argparse import Namespace

import pandas as pd

from .._atomic import replacing
from ..io import read_stock
from ..recommender import Recommender
from .destination import check_destination
from .file_options import AMONG
from .inputs import read_file
from .output import emit, say
from .recipe import Recipe
from .spreadsheet import as_csv
from .typed_ids import as_model_ids


def run(args: Namespace) -> None:
    if args.out:
        check_destination(args.out, [args.model, args.among])
    model = Recommender.load(args.model)
    ids = model.ids
    lists = model.recommend(
        as_model_ids(args.user, ids.user) if args.user else None,
        args.k,
        history=as_model_ids(args.history, ids.item) if args.history else None,
        among=_in_stock(model, args) if args.among else None,
        at=args.at,
        exclude_seen=None if args.seen is None else args.seen == 'exclude',
        on_unknown=args.on_unknown,
        skip_unbegun=not args.allow_unbegun,
        max_per_series=args.max_per_series,
        skip_editions=not args.allow_editions,
    )
    if lists.empty:
        say('warning: no item qualifies')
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


def _in_stock(model: Recommender, args: Namespace) -> pd.Index:
    """The known items of the file. A shop always has some that nobody took yet."""
    heading, ids = Recipe.of_model(model).item_heading, model.ids.item
    stock = read_file(read_stock, args.among, AMONG, vars(args), log_item=heading)
    items = as_model_ids(stock['item'], ids)
    known = ids.find(items).numpy() >= 0
    if not known.any():
        raise ValueError(
            f'the model knows no item of {args.among.name}: it has {items[0]!r} where '
            f'the model has ids such as {ids.raw.tolist()[0]!r}; name the column with '
            f'{AMONG.flag("item")}'
        )
    if not known.all():
        say(
            f'warning: the model does not know {(~known).sum():,} of the '
            f'{len(items):,} items of {args.among.name}, such as {items[~known][0]!r}'
        )
    return items[known]
