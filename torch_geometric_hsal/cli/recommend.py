"""`hsal recommend`"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

from .._options import ListOptions, RecommendOptions, UpNextOptions
from .file_options import AMONG, EXCLUDE
from .flags import (
    UsageError,
    add_command,
    add_option,
    add_rare_group,
    existing_file,
    moment,
)
from .output import check_destination, say


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands,
        'recommend MODEL (--user ID... | --history ITEM... | --all)',
        'print recommendations with their reasons, as CSV',
        'recommend library.hsal --user ann bob -k 5',
        'recommend library.hsal --history 17 42',
        'recommend library.hsal --all --among in-stock.csv --out tonight.csv',
        "recommend library.hsal --all --exclude sent.csv --where 'age<=12'",
    )
    rare = add_user_options(parser, RecommendOptions)
    add_option(parser, 'novelty')
    add_option(rare, 'skip_editions')


def add_user_options(parser: ArgumentParser, options: type[UpNextOptions]) -> Any:
    """Adds the flags that `hsal up-next` has too. Returns the group of rare ones."""
    add = parser.add_argument
    add('model', type=existing_file, metavar='MODEL', help='from hsal fit')
    whom = parser.add_mutually_exclusive_group(required=True).add_argument
    ids: dict[str, Any] = {'nargs': '+', 'action': 'extend'}
    whom('--user', metavar='ID', help='for these users', **ids)
    whom('--history', metavar='ITEM', help='after these items, oldest first', **ids)
    whom('--all', action='store_true', help='for every user')
    rare = add_list_options(parser, options)
    add_option(parser, 'recent', metavar='ITEM', **ids)
    seen: dict[str, Any] = {'type': _seen, 'metavar': '{include,exclude}'}
    add_option(rare, 'exclude_seen', options, flag='--seen', **seen)
    add_option(rare, 'at', type=moment, metavar='DATE')
    return rare


def add_list_options(parser: ArgumentParser, options: type[ListOptions]) -> Any:
    """Adds the flags that `hsal similar` has too. Returns the group of rare ones."""
    add_option(parser, 'k', options, flag='-k')
    add = parser.add_argument
    add('--out', type=Path, metavar='FILE', help='replace this file in one step')
    add('--json', action='store_true', help='write JSON Lines, with text unchanged')
    for name in ('among', 'exclude'):
        add_option(parser, name, options, type=existing_file, metavar='FILE')
    add_option(parser, 'where', options, action='append', metavar='CONDITION')
    rare = add_rare_group(parser)
    rules = ('max_per_series', 'max_per_group', 'skip_unbegun')
    for name in (*rules, 'on_unknown', 'min_support'):
        if name in options.model_fields:
            add_option(rare, name, options)
    AMONG.add_to(parser)
    EXCLUDE.add_to(parser)
    return rare


def _seen(text: str) -> bool:
    if text not in ('include', 'exclude'):
        raise ArgumentTypeError(f'choose include or exclude, not {text!r}')
    return text == 'exclude'


def run(args: Namespace) -> None:
    print_lists(args, 'recommend', RecommendOptions)


def print_lists(args: Namespace, method: str, options: type[UpNextOptions]) -> None:
    """Calls a method of the model for the users that the arguments name."""
    if args.recent and not (args.history or len(set(args.user or ())) == 1):
        raise UsageError('--recent is what one person took: give one --user')
    if args.out:
        check_destination(args.out, [args.model, args.among, args.exclude])

    from ..recommender import Recommender
    from ..recommender.spelling import Spelling
    from .listing import list_arguments, write_lists

    model = Recommender.load(args.model)
    ids, arguments = model.ids, list_arguments(model, args, options)
    if args.recent:
        arguments['recent'] = Spelling(ids.item)(args.recent)
    lists = getattr(model, method)(
        Spelling(ids.user)(args.user) if args.user else None,
        history=Spelling(ids.item)(args.history) if args.history else None,
        **arguments,
    )
    if method == 'recommend' and 1 < len(ids.user) <= args.min_support:
        say(
            f'warning: the log has only {len(ids.user):,} people, too few to draw on '
            f'their histories in private, so lists may be short. If they may know what '
            f'the others took, give --min-support 1'
        )
    write_lists(lists, args)
