"""`hsal forget`"""

from __future__ import annotations

import json
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._atomic import partial_files
from .flags import UsageError, add_command, add_option, existing_file, moment
from .output import check_destination, checkpoint_of, say, taking_turns

if TYPE_CHECKING:
    from ..recommender import Recommender


#: A shorter id may occur in the metadata by chance, as a count or within a date.
_MIN_ID_LENGTH = 5


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands,
        'forget MODEL [--user ID...] [--before DATE] [--after DATE]',
        'remove from a model the events that meet all that is given',
        'forget library.hsal --user ann bob',
        'forget library.hsal --before 2020-01-01',
        'forget library.hsal --user ann --after 2024-03-01 --before 2024-04-01',
    )
    add = parser.add_argument
    add('model', type=existing_file, metavar='MODEL', help='from hsal fit')
    add('--user', nargs='+', action='extend', metavar='ID', help="these users' events")
    add('--before', type=moment, metavar='DATE', help='the events before this time')
    add('--after', type=moment, metavar='DATE', help='the events after this time')
    add_option(parser, 'on_unknown', help='what an unknown user causes')


def run(args: Namespace) -> None:
    if not args.user and args.before is None and args.after is None:
        raise UsageError('say what to forget: give --user, --before or --after')
    check_destination(args.model, [])

    from ..io.cells import as_text
    from ..recommender import Recommender

    with taking_turns(args.model):
        model = Recommender.load(args.model)
        users = _users(model)
        num_events, num_seen = len(model.events), len(model.seen_only)
        model.forget(
            args.user,
            before=args.before,
            after=args.after,
            on_unknown=args.on_unknown,
        )
        gone = [*map(as_text, users - _users(model))]
        is_whole = args.before is None and args.after is None
        _clear_metadata(model, args.user if is_whole else gone)
        # Delete these before saving: once the user is gone, a retry would be refused.
        for path in _leftovers(args.model):
            path.unlink(missing_ok=True)
            say(f'removed {path}')
        model.save(args.model)
    rows = f'{num_events - len(model.events):,} events'
    if num_seen := num_seen - len(model.seen_only):
        rows += f', {num_seen:,} row(s) that counted as seen'
    say(
        f'forgot {rows} and {len(gone):,} users; the weights may hold traces of them '
        f'until hsal fit starts afresh'
    )


def clear_forgotten_from_recipe(model: Recommender) -> None:
    """Removes forgotten users from the `--keep` options that `fit` has stored."""
    from ..io.cells import as_text
    from .recipe import Recipe

    kept = Recipe.of_model(model).options.get('keep', ())
    if not (kept and model.forgotten):
        return
    present = {*map(as_text, _users(model))}
    absent = [*{text.split('=', 1)[-1].strip() for text in kept} - present]
    _clear_metadata(model, [x for x in absent if model.forgotten.names(x)])


def _users(model: Recommender) -> set[object]:
    """All users, including those who only have rows that count as seen."""
    return {*model.ids.user.raw, *model.seen_only['user']}


def _leftovers(model: Path) -> list[Path]:
    """The checkpoints and partial files beside a model, or beside a link to it."""
    checkpoints = {checkpoint_of(x).resolve() for x in (model, model.resolve())}
    partials = {x for path in (model, *checkpoints) for x in partial_files(path)}
    return sorted(x for x in checkpoints | partials if x.is_file())


def _clear_metadata(model: Recommender, users: list[str]) -> None:
    """Removes users from the stored `--keep`; warns if other metadata names them."""
    from ..io.cells import comparable
    from .recipe import Recipe

    recipe, names = Recipe.of_model(model), {*map(comparable, users)}
    heading = comparable((recipe.columns or {}).get('user', ''))
    conditions = {
        text: [comparable(part.strip()) for part in text.split('=', 1)]
        for text in recipe.options.get('keep', ())
    }
    naming = [x for x, (column, *_) in conditions.items() if column == heading]
    dropped = [x for x in naming if conditions[x][-1] in names]
    if 0 < len(dropped) < len(naming):  # Without any, all users would be kept.
        keep = [x for x in conditions if x not in dropped]
        replace(recipe, options=recipe.options | {'keep': keep}).keep_in(model)

    text = json.dumps(model.metadata, ensure_ascii=False)
    for user in users:
        if len(user) >= _MIN_ID_LENGTH and user in text:
            say(
                f"warning: the model's metadata still names {user!r}: change "
                f'Recommender.metadata in Python, or fit anew'
            )
