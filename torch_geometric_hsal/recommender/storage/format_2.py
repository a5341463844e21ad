"""Reads and writes format 2, whose header names the sources and their constants."""

from dataclasses import asdict
from typing import Any
from zipfile import ZipFile

import numpy as np

from ..weights import USER_TABLE
from .contents import Contents, assemble
from .members import log_arrays, log_documents, read_array, read_log, weight_names
from .values import encode


def read(archive: ZipFile, header: dict[str, Any]) -> Contents:
    weights = {x: read_array(archive, f'weights/{x}') for x in weight_names(archive)}
    return assemble(header, read_log(archive), weights)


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
    return header, log_documents(log), log_arrays(log) | arrays


def _encode_fields(instance: Any) -> dict[str, Any]:
    return {name: encode(value) for name, value in asdict(instance).items()}
