"""The caller's rules: from the command's files and options to a model's arguments."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from ..io import read_stock
from ..io.columns import simplify
from ..io.messages import NoRowsError
from ..recommender import Recommender
from ..recommender.serving.where import as_mapping
from ..recommender.spelling import Spelling
from .file_options import AMONG, EXCLUDE, FileOptions
from .inputs import read_file
from .output import say
from .recipe import Recipe


def item_rules(model: Recommender, args: Namespace) -> dict[str, Any]:
    """The arguments `among`, `exclude` and `where`, of those that are given."""
    rules: dict[str, Any] = {}
    if args.among:
        rules['among'] = _listed(model, args.among, AMONG, args)
    if args.exclude:
        try:
            rules['exclude'] = _listed(model, args.exclude, EXCLUDE, args)
        except NoRowsError as error:  # As before the first lists are sent.
            say(f'warning: {error}, so nothing is excluded')
    if args.where:
        rules['where'] = _by_role(model, args.where)
    return rules


def _listed(
    model: Recommender, path: Path, file: FileOptions, args: Namespace
) -> pd.Index | pd.DataFrame:
    """The known items of the file. A shop always has some that nobody took yet."""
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


def _by_role(model: Recommender, texts: list[str]) -> dict[str, Any]:
    """The conditions, with `group` for a heading that only `group` was made of."""
    columns = {simplify(name) for name in model.items}
    headings = Recipe.of_model(model).item_columns
    roles = {simplify(x): role for role, x in headings.items() if role in columns}
    return {
        name if simplify(name) in columns else roles.get(simplify(name), name): asked
        for name, asked in as_mapping(texts).items()
    }
