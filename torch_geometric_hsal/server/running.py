"""Runs the application under uvicorn, in one process or in several."""

import json
import os
from pathlib import Path
from typing import Any

import torch
import uvicorn
from starlette.types import ASGIApp

from .access import token_for
from .app import make_app
from .connection import TimedProtocol
from .schemas import MAX_HEADER_BYTES, MAX_URL_BYTES
from .served import Served
from .watching import WatchedModel, release_memory

#: uvicorn starts a worker from a function's name, so its arguments go through this.
_ARGUMENTS = 'HSAL_WORKER_ARGUMENTS'

OPTIONS: dict[str, Any] = {
    # Both would write URLs, with their ids, to the log.
    'access_log': False,
    'ws': 'none',
    'lifespan': 'on',
    'http': TimedProtocol,
    # More than both limits, as the method and the version count too.
    'h11_max_incomplete_event_size': MAX_URL_BYTES + 2 * MAX_HEADER_BYTES,
    # A worker is silent for long while it imports torch or loads a large model.
    'timeout_worker_healthcheck': 300,
}


def serve(
    path: Path,
    host: str,
    port: int,
    workers: int,
    min_support: int,
    memory_map: Path | None = None,
) -> None:
    """Answers until it is interrupted. What keeps it from starting is raised here."""
    token_for(host)
    if workers > 1:  # Or each worker would fail with a traceback of its own.
        Served(path, min_support, memory_map)
        release_memory()
    folder = memory_map and str(memory_map)
    os.environ[_ARGUMENTS] = json.dumps([str(path), host, min_support, folder])
    name = f'{__name__}:{worker_app.__name__}'
    uvicorn.run(name, factory=True, host=host, port=port, workers=workers, **OPTIONS)


def worker_app() -> ASGIApp:
    """The application of one process."""
    path, host, min_support, folder = json.loads(os.environ[_ARGUMENTS])
    torch.set_num_threads(1)  # One list is too little work to share.
    return make_app(WatchedModel(Path(path), min_support, folder), token_for(host))
