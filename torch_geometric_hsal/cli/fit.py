"""`hsal fit`"""

from argparse import Namespace

from .destination import check_destination
from .file_options import input_options
from .inputs import read_inputs
from .output import say
from .recipe import Recipe
from .settings import loaded_model, new_model
from .update import take_in


def run(args: Namespace) -> None:
    check_destination(args.out, [args.events, args.items])
    if args.warm_start:
        model = loaded_model(args)
        take_in(model, args)
        events, items = model.events, model.items
    else:
        model = new_model(args)
        events, items = inputs = read_inputs(
            args.events, args.items, input_options(args)
        )
        Recipe.of_files(args, inputs).keep_in(model)

    checkpoint = args.out.with_name(f'{args.out.name}.checkpoint')
    if checkpoint.exists():
        say(f'found {checkpoint}, from an interrupted run')
    model.fit(events, items, warm_start=bool(args.warm_start), checkpoint=checkpoint)
    model.save(args.out)
    if not model.is_main_process:
        return
    training = model.training
    summary = f'{training.epochs:.1f} epochs in {training.seconds:.0f} s'
    if training.curve:
        summary += f', validation NDCG@10 {max(v for _, v in training.curve):.4f}'
    say(f'wrote {args.out}: {summary}')
