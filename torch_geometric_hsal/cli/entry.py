"""Runs a job, and turns the ways it can end into a message and an exit status."""

import os
import re
import warnings
from collections.abc import Sequence
from importlib import import_module

from .output import say
from .parser import make_parser

# As shells report a process that SIGINT or SIGPIPE ended.
INTERRUPTED, PIPE_CLOSED = 130, 141
# On the CPU, torch has no class for this error.
_TORCH_IS_OUT_OF_MEMORY = re.compile('DefaultCPUAllocator|CUDA out of memory')


def main(argv: Sequence[str] | None = None) -> int:
    """Runs `hsal` with these arguments, and returns its exit status."""
    args = make_parser().parse_args(argv)
    if getattr(args, 'cpu', False):
        # Hidden before torch loads, a card is not even opened. Windows drops an empty
        # variable, so this names a card that does not exist.
        os.environ['CUDA_VISIBLE_DEVICES'] = '-1'
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f'warning: {message}')
            warnings.simplefilter('default', UserWarning)
            # Imported this late so that --help does not wait for torch.
            import_module(f'.{args.command}', __package__).run(args)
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
