"""`hsal serve`"""

from argparse import Namespace
from importlib.util import find_spec


def run(args: Namespace) -> None:
    if not (find_spec('fastapi') and find_spec('uvicorn')):
        raise ValueError('serve needs the extra [serve]: pip install fastapi uvicorn')
    from ..server.running import serve

    serve(
        args.model,
        args.host,
        args.port,
        args.workers,
        args.min_support,
        args.memory_map,
    )
