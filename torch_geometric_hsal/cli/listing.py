"""What the commands that print lists share: their options in, their lists out."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from .._atomic import replacing
from .._options import ListOptions
from ..io import read_stock
from ..io.columns import simplify
from ..io.messages import NoRowsError
from ..recommender import Recommender
from ..recommender.serving.where import as_mapping
from ..recommender.spelling import Spelling
from .file_options import AMONG, EXCLUDE, FileOptions
from .input_files import read_file
from .output import emit, say
from .recipe import Recipe
from .spreadsheet import as_csv


def list_arguments(
    model: Recommender, args: Namespace, options: type[ListOptions]
) -> dict[str, Any]:
    """The values of `options`, with the files of `--among` and `--exclude` read."""
    arguments = {name: getattr(args, name) for name in options.model_fields}
    if args.among:
        arguments['among'] = _read_listed(model, args.among, AMONG, args)
    if args.exclude:
        try:
            arguments['exclude'] = _read_listed(model, args.exclude, EXCLUDE, args)
        except NoRowsError as error:  # Usual before the first lists have been sent.
            say(f'warning: {error}, so nothing is excluded')
            arguments['exclude'] = None
    if args.where:
        arguments['where'] = _with_model_columns(model, args.where)
    return arguments


def write_lists(lists: pd.DataFrame, args: Namespace) -> None:
    """Writes CSV or JSON Lines, and warns of lists that the rules left short."""
    if lists.empty:
        say('warning: no item qualifies')
    elif shortened := lists.attrs.get('shortened'):
        whose = '' if shortened == [None] else f', such as that of {shortened[0]!r}'
        say(
            f'warning: the rules left fewer than {args.k:,} items in '
            f'{len(shortened):,} list(s){whose}'
        )
    lists.attrs.clear()  # pandas would copy them at every step.
    if 'score' in lists:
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


def _read_listed(
    model: Recommender, path: Path, file: FileOptions, args: Namespace
) -> pd.Index | pd.DataFrame:
    """The file's items, or its pairs of user and item, as the model's ids.

    Unknown items only cause a warning: a shop always has some that nobody took yet.
    """
    recipe, ids = Recipe.of_model(model), model.ids.item
    headings = {'log_item': recipe.item_heading}
    headings['log_user'] = (recipe.columns or recipe.options).get('user')
    sold_out = file is EXCLUDE
    rows = read_file(read_stock, path, file, vars(args), sold_out=sold_out, **headings)
    items = Spelling(ids)(rows['item'])
    known = ids.find(items).numpy() >= 0
    if not known.any():
        raise ValueError(
            f'the model knows no item of {path.name}: it has {items[0]!r} where '
            f'the model has ids such as {ids.raw.tolist()[0]!r}; name the column with '
            f'{file.flag("item")}'
        )
    if not known.all():
        say(
            f'warning: the model does not know {items[~known].nunique():,} of the '
            f'{items.nunique():,} items of {path.name}, such as {items[~known][0]!r}'
        )
    if 'user' not in rows:
        return items[known]
    users = Spelling(model.ids.user)(rows['user'])
    asked = getattr(args, 'user', None) or ()
    if not (users.isin(model.ids.user.raw).any() or rows['user'].isin(asked).any()):
        raise ValueError(
            f'the model knows no user of {path.name}, such as {users[0]!r}; name the '
            f"column with {file.flag('user')}, or give '' for one list for everyone"
        )
    if not (asked or getattr(args, 'all', False)) or 'history' not in args:
        raise ValueError(
            f"{path.name} has a list for each user, which needs hsal recommend's "
            f"--user or --all; {file.flag('user')} '' makes it one for everyone"
        )
    return pd.DataFrame({'user': users[known], 'item': items[known]})


def _with_model_columns(model: Recommender, texts: list[str]) -> dict[str, Any]:
    """The conditions, with a file's heading such as `Author` turned into `group`."""
    columns = {simplify(name) for name in model.items}
    headings = Recipe.of_model(model).item_columns
    roles = {simplify(x): role for role, x in headings.items() if role in columns}
    return {
        name if simplify(name) in columns else roles.get(simplify(name), name): asked
        for name, asked in as_mapping(texts).items()
    }
