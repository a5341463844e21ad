"""`hsal recommend`"""

from argparse import Namespace

from ..recommender import Recommender
from ..recommender.spelling import Spelling
from .destination import check_destination
from .list_output import write_lists
from .output import say
from .rules import item_rules


def run(args: Namespace) -> None:
    if args.recent and not (args.history or len(set(args.user or ())) == 1):
        raise ValueError('--recent is what one person took: give one --user')
    if args.out:
        check_destination(args.out, [args.model, args.among, args.exclude])
    model = Recommender.load(args.model)
    ids = model.ids
    lists = model.recommend(
        Spelling(ids.user)(args.user) if args.user else None,
        args.k,
        history=Spelling(ids.item)(args.history) if args.history else None,
        recent=Spelling(ids.item)(args.recent) if args.recent else None,
        at=args.at,
        exclude_seen=None if args.seen is None else args.seen == 'exclude',
        on_unknown=args.on_unknown,
        skip_unbegun=not args.allow_unbegun,
        max_per_series=args.max_per_series,
        max_per_group=args.max_per_group,
        skip_editions=not args.allow_editions,
        novelty=args.novelty,
        min_support=args.min_support,
        **item_rules(model, args),
    )
    if 1 < len(ids.user) <= args.min_support:
        say(
            f'warning: the log has only {len(ids.user):,} people, too few to draw on '
            f'their histories in private, so lists may be short. If they may know what '
            f'the others took, give --min-support 1'
        )
    write_lists(lists, args)
