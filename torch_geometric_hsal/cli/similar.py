"""`hsal similar`"""

from argparse import Namespace

from ..recommender import Recommender
from ..recommender.spelling import Spelling
from .destination import check_destination
from .list_output import write_lists
from .rules import item_rules


def run(args: Namespace) -> None:
    if args.out:
        check_destination(args.out, [args.model, args.among, args.exclude])
    model = Recommender.load(args.model)
    lists = model.similar(
        Spelling(model.ids.item)(args.item) if args.item else None,
        args.k,
        on_unknown=args.on_unknown,
        skip_unbegun=not args.allow_unbegun,
        max_per_series=args.max_per_series,
        max_per_group=args.max_per_group,
        min_support=args.min_support,
        **item_rules(model, args),
    )
    write_lists(lists, args)
