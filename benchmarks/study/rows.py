"""The file of results: a line of JSON for each run."""

import json
from pathlib import Path

import torch
from rivals import Row
from torch import Tensor

#: The list length of all metrics.
K = 10


def read(path: Path) -> list[Row]:
    return [*map(json.loads, path.read_text().splitlines())] if path.exists() else []


def append(path: Path, row: Row) -> None:
    with path.open('ab', buffering=0) as file:  # One write, so a line is whole.
        file.write(json.dumps(row).encode() + b'\n')


def find(rows: list[Row], key: Row) -> Row | None:
    return next((row for row in rows if key.items() <= row.items()), None)


def encode_ranks(rank: Tensor) -> str:
    """A character a target: `0` to `9` for the ranks 1 to 10, and `.` for a miss."""
    return ''.join(str(int(r) - 1) if r <= K else '.' for r in rank.tolist())


def decode_ranks(text: str) -> Tensor:
    return torch.tensor([torch.inf if c == '.' else int(c) + 1.0 for c in text])
