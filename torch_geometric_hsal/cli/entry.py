"""Runs a command, and turns the ways it can end into a message and an exit status.

A command is a module with `add_parser` and `run`. All of them are imported to build the
parser, so they import torch, pandas and whatever needs those inside their functions:
`--help` and a mistyped option answer at once.
"""

import atexit
import gc
import os
import re
import warnings
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Sequence
from typing import Any, NoReturn

from .. import __version__
from . import evaluate, fit, forget, inspect, recommend, serve, similar, up_next, update
from .flags import UsageError
from .output import say

_COMMANDS = {
    command.__name__.rpartition('.')[2].replace('_', '-'): command
    for command in (
        *(inspect, fit, update),
        *(recommend, up_next, similar, serve),
        *(forget, evaluate),
    )
}
# As shells report a process that SIGINT or SIGPIPE ended.
INTERRUPTED, PIPE_CLOSED = 130, 141
# On the CPU, torch has no class for this error.
_TORCH_IS_OUT_OF_MEMORY = re.compile('DefaultCPUAllocator|CUDA out of memory')


def main(argv: Sequence[str] | None = None) -> int:
    """Runs `hsal`, and returns its exit status.

    Args:
        argv: The arguments. :obj:`None` means the process's own. (default: :obj:`None`)
    """
    if argv is None:  # The process is the command's own.
        # Full garbage collections, while torch is imported and at the exit, would take
        # a quarter of a short command's time.
        gc.set_threshold(*gc.get_threshold()[:2], 1000)
        atexit.register(gc.freeze)
    args = make_parser().parse_args(argv)
    if getattr(args, 'cpu', False):
        # Set before torch loads, this keeps it from opening any GPU. Windows drops an
        # empty variable, so the value names a GPU that does not exist.
        os.environ['CUDA_VISIBLE_DEVICES'] = '-1'
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f'warning: {message}')
            warnings.simplefilter('default', UserWarning)
            _COMMANDS[args.command].run(args)
    except UsageError as error:
        say(f'error: {error} (see hsal {args.command} --help)')
        return 2
    except BrokenPipeError:
        return PIPE_CLOSED
    except KeyboardInterrupt:
        say('interrupted')
        return INTERRUPTED
    except (ValueError, KeyError, OSError, MemoryError) as error:
        say(f'error: {_describe(error)}')
        return 1
    except RuntimeError as error:
        if not _TORCH_IS_OUT_OF_MEMORY.search(str(error)):
            raise
        say('error: out of memory')
        return 1
    return 0


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f'{error.filename}: {error.strerror}'
    if isinstance(error, KeyError):
        return str(error.args[0])
    return 'out of memory' if isinstance(error, MemoryError) else str(error)


class _Parser(ArgumentParser):
    def __init__(self, *, examples: list[str], **kwargs: Any) -> None:
        super().__init__(
            epilog='\n  hsal '.join(['examples:', *examples]),
            formatter_class=RawDescriptionHelpFormatter,
            allow_abbrev=False,
            **kwargs,
        )

    def error(self, message: str) -> NoReturn:
        self.exit(2, f'hsal: error: {message} (see {self.prog} --help)\n')


def make_parser() -> ArgumentParser:
    parser = _Parser(
        prog='hsal',
        description='Recommends what each user takes next, where items come in series.',
        examples=[
            'inspect loans.csv --items books.csv',
            'fit loans.csv --items books.csv --out library.hsal',
            'recommend library.hsal --user ann',
            'up-next library.hsal --user ann',
            'similar library.hsal --item 17',
            'serve library.hsal',
            'update library.hsal today.csv',
            'evaluate loans.csv --items books.csv',
        ],
    )
    parser.add_argument('--version', action='version', version=__version__)
    commands = parser.add_subparsers(dest='command', required=True, title='commands')
    for command in _COMMANDS.values():
        command.add_parser(commands)
    return parser
