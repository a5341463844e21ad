from collections.abc import Iterable
from pathlib import Path

from ..recommender.storage.atomic import check_writable


def check_destination(path: Path, inputs: Iterable[Path | None]) -> None:
    """Fails now, if writing `path` after the work would fail or destroy an input."""
    check_writable(path)
    if path.exists() and any(other and path.samefile(other) for other in inputs):
        raise ValueError(f'Cannot write {path}: it is one of the input files')
