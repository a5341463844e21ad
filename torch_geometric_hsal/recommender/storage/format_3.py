"""Reads and writes format 3: format 2 with a record of what was forgotten."""

import json
from dataclasses import asdict
from typing import Any
from zipfile import ZipFile

import numpy as np

from ..forgotten import Forgotten, Span
from ..weights import USER_TABLE
from . import format_2
from .contents import Contents
from .members import log_arrays, log_documents
from .values import decode, encode

_FORGOTTEN = 'forgotten.json'


def read(archive: ZipFile, header: dict[str, Any]) -> Contents:
    return format_2.read(archive, header)._replace(forgotten=read_forgotten(archive))


def read_forgotten(archive: ZipFile) -> Forgotten:
    stored = json.loads(archive.read(_FORGOTTEN))
    columns = (map(decode, stored[name]) for name in Span._fields)
    spans = tuple(Span(*row) for row in zip(*columns, strict=True))
    if not all(
        len(bytes.fromhex(x.key)) == 16
        and isinstance(x.user, str | None)
        and -np.inf <= x.first <= x.last
        and (x.unit is None or x.unit >= 1)
        for x in spans
    ):
        raise ValueError('Its record of what it forgot cannot be read')
    return Forgotten(spans)


def members(
    contents: Contents,
) -> tuple[dict[str, Any], dict[str, Any], dict[str, np.ndarray]]:
    """The header, the other JSON documents and the arrays of a model."""
    network, log = contents.network, contents.log
    header = {
        'first_version': contents.first_version,
        'preset': contents.preset,
        'given_settings': _encode_fields(contents.settings),
        'settings': _encode_fields(network.settings),
        'sources': [
            {'name': source.name, 'constants': _encode_fields(source)}
            for source in network.sources
        ],
        'features': network.feature_names,
        'training': asdict(contents.training),
        'metadata': contents.metadata,
    }
    weights = network.state_dict()
    if USER_TABLE in weights:
        weights[USER_TABLE] = weights[USER_TABLE][: len(log.user_ids)]
    arrays = {f'weights/{name}': x.cpu().numpy() for name, x in weights.items()}
    spans = contents.forgotten.spans
    forgotten = {
        name: [encode(getattr(x, name)) for x in spans] for name in Span._fields
    }
    return (
        header,
        log_documents(log) | {_FORGOTTEN: forgotten},
        log_arrays(log) | arrays,
    )


def _encode_fields(instance: Any) -> dict[str, Any]:
    return {name: encode(value) for name, value in asdict(instance).items()}
