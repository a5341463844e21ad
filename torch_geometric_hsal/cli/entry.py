from collections.abc import Sequence
from importlib import import_module

from .parser import make_parser


def main(argv: Sequence[str] | None = None) -> int:
    """Runs `hsal` with these arguments, and returns its exit status."""
    args = make_parser().parse_args(argv)
    # Imported this late so that --help does not wait for torch.
    import_module(f'.{args.command}', __package__).run(args)
    return 0
