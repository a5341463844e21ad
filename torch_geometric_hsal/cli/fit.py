"""`hsal fit`"""

from __future__ import annotations

import os
from argparse import Namespace
from contextlib import ExitStack, nullcontext
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .file_options import input_options
from .flags import (
    add_allow_future,
    add_command,
    add_file_options,
    add_inputs,
    add_memory_map,
    add_rare_group,
    add_training,
    existing_file,
)
from .forget import clear_forgotten_from_recipe
from .output import check_destination, checkpoint_of, say, taking_turns, try_lock
from .update import (
    add_withdraw_missing,
    check_withdraw_missing,
    keep_qualifiers,
    naming_the_future_row,
    of_rows_left,
    take_in,
    withdraw_missing,
)

if TYPE_CHECKING:
    from ..recommender import Recommender, Settings
    from ..recommender.forgotten import Forgotten

#: The settings that a warm start may change, as the stored weights still fit.
_OF_TRAINING = (
    *('max_time', 'max_epochs', 'patience', 'validations_per_epoch', 'seed'),
    *('lr', 'schedule', 'optimizer', 'weight_decay', 'batch_size', 'num_negatives'),
    *('dropout', 'attention_dropout', 'gap_dropout'),
    *('exclude_seen', 'row_wise', 'muon'),
)


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands,
        'fit EVENTS [--items FILE] --out MODEL',
        'train a model; run again after an interruption, it resumes',
        'fit loans.csv --items books.csv --out library.hsal',
        'fit orders.xlsx --drop Branch=staff --max-time 600 --out shop.hsal',
        'fit plays.csv --set exclude_seen=false --out music.hsal',
        'fit today.csv --warm-start library.hsal --out library.hsal',
    )
    add_inputs(parser)
    parser.add_argument(
        '--out', type=Path, metavar='MODEL', required=True, help='the file to write'
    )
    start = parser.add_mutually_exclusive_group()
    start.add_argument(
        '--warm-start',
        type=existing_file,
        metavar='MODEL',
        help="add EVENTS to this model's log, and train on from its weights",
    )
    rare = add_rare_group(parser)
    add_training(parser, start, rare)
    add_withdraw_missing(rare)
    add_allow_future(rare)
    add_memory_map(rare, 'the log')
    add_file_options(parser)


def run(args: Namespace) -> None:
    from ..recommender.forgotten import Forgotten
    from .replaced import Replaced, forgotten_by

    check_withdraw_missing(args)
    check_destination(args.out, [args.events, args.items])
    checkpoint = checkpoint_of(args.out)
    in_place = args.warm_start and args.warm_start.resolve() == args.out.resolve()
    with ExitStack() as locks:
        replaced = None
        # Under torchrun only the first process saves, so only it takes the lock.
        if not _is_first_process():
            forgotten = forgotten_by(args.out)
        elif in_place:
            locks.enter_context(taking_turns(args.out))
            forgotten = Forgotten()  # The loaded model knows what it has forgotten.
        else:
            try_lock(args.out)
            replaced = Replaced(args.out)
            forgotten = replaced.forgotten
        model, added = _train(args, checkpoint, forgotten)
        if not model.is_main_process:
            return
        if replaced is not None:
            locks.enter_context(taking_turns(args.out))
            replaced.hand_on_changes(model)
        clear_forgotten_from_recipe(model)
        model.save(args.out)
        checkpoint.unlink(missing_ok=True)

    if added:
        say(added)
    training = model.training
    summary = f'{training.epochs:.1f} epochs in {training.seconds:.0f} s'
    if training.curve:
        # Before the head's own stage, a smaller head was validated.
        curve = training.curve[-1:] if training.query_scale else training.curve
        summary += f', validation NDCG@10 {max(v for _, v in curve):.4f}'
    say(f'wrote {args.out}: {summary}')


def _train(
    args: Namespace, checkpoint: Path, forgotten: Forgotten
) -> tuple[Recommender, str | None]:
    """The trained model, and what a warm start added to its log."""
    from .._mapped import files_state, mapped
    from .input_files import Earlier, qualifiers_in_log, read_inputs
    from .recipe import Recipe

    added = qualifiers = None
    model = _loaded_model(args) if args.warm_start else new_model(args)
    model.forget_also(forgotten)
    if args.warm_start:
        added = take_in(model, args)
        events, items = model.events, model.items
    else:
        files = (args.events, args.items)
        read = partial(read_inputs, *files, input_options(args), categorical=True)
        inputs = mapped(args.memory_map, read, key=files_state(*files))
        events, items = forgotten.leave_out(inputs.rows), inputs.items
        if items is not None and not args.items:
            items = of_rows_left(items, inputs.rows, events)
        if args.items:
            options = input_options(args)
            qualifiers = qualifiers_in_log(
                args.events, inputs.events, options, Earlier()
            )
        Recipe.of_files(args, inputs).keep_in(model)

    if checkpoint.exists():
        say(f'found {checkpoint}, from an interrupted run')
    with nullcontext() if args.warm_start else naming_the_future_row(inputs.rows, args):
        model.fit(
            events,
            items,
            warm_start=bool(args.warm_start),
            checkpoint=checkpoint,
            keep_checkpoint=True,
            memory_map=args.memory_map,
            allow_future=args.allow_future,
        )
    if args.withdraw_missing and items is not None and not args.warm_start:
        withdraw_missing(model, items['item'])
    keep_qualifiers(model, qualifiers)
    return model, added


def new_model(args: Namespace) -> Recommender:
    """The untrained model that the flags of `add_training` describe."""
    from ..recommender import Recommender

    preset = args.preset or 'timeline'
    model = Recommender(preset, progress=not args.no_progress)
    model.settings = _settings(preset, _changes(args))
    return model


def _loaded_model(args: Namespace) -> Recommender:
    from ..recommender import Recommender

    model, changes = Recommender.load(args.warm_start), _changes(args)
    settings = _settings(model.preset, asdict(model.settings) | changes)
    for name, value in changes.items():
        if name not in _OF_TRAINING and value != getattr(model.settings, name):
            raise ValueError(f'{name!r} cannot change with --warm-start: fit anew')
    model.settings, model.progress = settings, not args.no_progress
    return model


def _changes(args: Namespace) -> dict[str, Any]:
    named = {'max_time': args.max_time, 'seed': args.seed}
    return dict(args.set) | {k: v for k, v in named.items() if v is not None}


def _settings(preset: str, changes: dict[str, Any]) -> Settings:
    from ..recommender import Settings

    try:
        return Settings.of(preset, **changes)
    except TypeError as error:
        raise ValueError(f'--set: {error}') from None


def _is_first_process() -> bool:
    import torch.distributed as dist

    is_launched = dist.is_available() and dist.is_torchelastic_launched()
    return not is_launched or os.environ['RANK'] == '0'
