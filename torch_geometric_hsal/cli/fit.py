"""`hsal fit`"""

import os
from argparse import Namespace
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import torch.distributed as dist

from .._mapped import files_state, mapped
from ..recommender import Recommender
from .destination import check_destination, checkpoint_of, taking_turns
from .file_options import input_options
from .inputs import read_inputs
from .output import say
from .recipe import Recipe
from .settings import loaded_model, new_model
from .update import take_in


def run(args: Namespace) -> None:
    check_destination(args.out, [args.events, args.items])
    checkpoint = checkpoint_of(args.out)
    in_place = args.warm_start and args.warm_start.resolve() == args.out.resolve()
    with ExitStack() as turn:
        # Under torchrun only the first process saves, and it needs the others running.
        if in_place and _is_first_process():
            turn.enter_context(taking_turns(args.out))
        earlier = _last_change(args.out)
        model, added = _train(args, checkpoint)
        if not model.is_main_process:
            return
        if not in_place:
            turn.enter_context(taking_turns(args.out))
        was_changed = _last_change(args.out) != earlier
        model.save(args.out)
        checkpoint.unlink(missing_ok=True)

    if added:
        say(added)
    if was_changed:
        say(
            f'warning: another job wrote {args.out} during this training, and its '
            f'model is replaced: run any update of that time again'
        )
    training = model.training
    summary = f'{training.epochs:.1f} epochs in {training.seconds:.0f} s'
    if training.curve:
        summary += f', validation NDCG@10 {max(v for _, v in training.curve):.4f}'
    say(f'wrote {args.out}: {summary}')


def _train(args: Namespace, checkpoint: Path) -> tuple[Recommender, str | None]:
    """The trained model, and what a warm start added to its log."""
    added = None
    if args.warm_start:
        model = loaded_model(args)
        added = take_in(model, args)
        events, items = model.events, model.items
    else:
        model = new_model(args)
        files = (args.events, args.items)
        read = partial(read_inputs, *files, input_options(args), categorical=True)
        inputs = mapped(args.memory_map, read, key=files_state(*files))
        events, items = inputs.rows, inputs.items
        Recipe.of_files(args, inputs).keep_in(model)

    if checkpoint.exists():
        say(f'found {checkpoint}, from an interrupted run')
    model.fit(
        events,
        items,
        warm_start=bool(args.warm_start),
        checkpoint=checkpoint,
        keep_checkpoint=True,
        memory_map=args.memory_map,
    )
    return model, added


def _is_first_process() -> bool:
    is_launched = dist.is_available() and dist.is_torchelastic_launched()
    return not is_launched or os.environ['RANK'] == '0'


def _last_change(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.exists() else None
