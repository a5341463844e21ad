"""The command line's parser. Nothing heavy is imported here."""

from argparse import ArgumentParser, RawDescriptionHelpFormatter
from typing import Any, NoReturn

from .. import __version__
from .arguments import evaluate, fit, forget, inspect, recommend, serve, similar, update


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
            'similar library.hsal --item 17',
            'serve library.hsal',
            'update library.hsal today.csv',
            'evaluate loans.csv --items books.csv',
        ],
    )
    parser.add_argument('--version', action='version', version=__version__)
    jobs = parser.add_subparsers(dest='command', required=True, title='commands')
    for job in (inspect, fit, update, recommend, similar, serve, forget, evaluate):
        job.add_to(jobs)
    return parser
