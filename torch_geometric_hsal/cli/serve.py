"""`hsal serve`"""

from argparse import ArgumentTypeError, Namespace
from importlib.util import find_spec
from typing import Any

from .flags import (
    add_command,
    add_memory_map,
    add_option,
    count,
    existing_file,
)


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands,
        'serve MODEL',
        'answer requests over HTTP, and follow the model file as it is replaced',
        'serve library.hsal',
        'serve library.hsal --port 8080 --workers 4',
    )
    add = parser.add_argument
    add('model', type=existing_file, metavar='MODEL', help='from hsal fit')
    add(
        '--host',
        default='127.0.0.1',
        help='the address to listen on; any but loopback needs a token in HSAL_TOKEN '
        '(default: 127.0.0.1)',
    )
    add('--port', type=_port, default=8000, help='0 takes a free one (default: 8000)')
    add(
        '--workers',
        type=count,
        default=1,
        metavar='N',
        help='processes, each with a core (default: 1)',
    )
    add_memory_map(parser, 'the model')
    add_option(parser, 'min_support')


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**16:
        raise ArgumentTypeError(f'{text!r} is no port from 0 to 65535')
    return int(text)


def run(args: Namespace) -> None:
    if not (find_spec('fastapi') and find_spec('uvicorn')):
        raise ValueError('serve needs the extra [serve]: pip install fastapi uvicorn')
    from ..server.app import serve

    serve(
        args.model,
        args.host,
        args.port,
        args.workers,
        args.min_support,
        args.memory_map,
    )
