"""From a model to the members of its file, and back."""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict, fields
from typing import Any, NamedTuple
from zipfile import ZipFile

import numpy as np
import torch

from ...candidates import CandidateSource
from ...candidates.source import SOURCES
from ...data import Schema
from ...events.event_log import EventLog
from ..forgotten import Forgotten, Span
from ..memory import count_weights
from ..network import Network
from ..settings import Settings
from ..training import Training
from ..weights import USER_TABLE, VOCABULARY
from .members import decode, encode, log_arrays, log_documents, read_array, read_log
from .migrations import migrate

_FORGOTTEN = 'forgotten.json'
#: The keywords that `reader_options` may hold for each reader.
_READER_KEYWORDS = {
    'events': {'headings', 'kind', 'namesakes', 'decode_binary'},
    'items': {'text', 'tags', 'namesakes', 'decode_binary'},
}


class Contents(NamedTuple):
    """All that a file holds of a model.

    `settings` are as given, before `Settings.for_log` fits them to the log's size.
    `reader_options` has keywords for the readers of `'events'` and `'items'`, with
    which later exports get the ids and times that the log has.
    """

    preset: str
    settings: Settings
    training: Training
    metadata: dict[str, Any]
    network: Network
    log: EventLog
    reader_options: dict[str, dict[str, Any]]
    forgotten: Forgotten


class NotKnownError(Exception):
    """An intact file that names something which this release does not have."""

    def __init__(self, what: str, or_else: str = '') -> None:
        super().__init__(
            f'comes from a newer release and has {what}: upgrade '
            f'torch_geometric_hsal to read it{or_else}'
        )


def to_members(
    contents: Contents,
) -> tuple[dict[str, Any], dict[str, Any], dict[str, np.ndarray]]:
    """The header, the other JSON documents and the arrays of a model."""
    network, log = contents.network, contents.log
    header = {
        'reader_options': contents.reader_options,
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


def from_members(archive: ZipFile, header: dict[str, Any]) -> Contents:
    """Builds the model that a file of any version holds."""
    log, forgotten = read_log(archive), forgotten_of(archive, header)
    found = (re.fullmatch(r'weights/(.+)\.npy', name) for name in archive.namelist())
    header, names = migrate(header, [match[1] for match in found if match])
    weights = {new: read_array(archive, f'weights/{old}') for new, old in names.items()}
    settings, sources = _settings(header['settings']), _sources(header['sources'])
    vocabulary = weights.get(VOCABULARY)
    # Settings that were edited could describe a network that takes hours to build.
    if (
        settings.num_layers > len(weights)
        or count_weights(settings, 0) > sum(x.size for x in weights.values())
        or any(x.dtype.kind != 'f' for x in weights.values() if x is not vocabulary)
    ):
        raise ValueError('Its weights do not fit its settings')
    with torch.random.fork_rng(devices=[]):
        sizes = (len(log.user_ids), len(log.item_ids))
        network = Network(settings, Schema(), *sizes, sources, vocabulary)
    if list(network.feature_names) != header['features']:
        raise NotKnownError(
            'other features of candidates',
            ', or give a source of your own the features that it was trained with',
        )
    state = {name: torch.from_numpy(weights[name]) for name in network.state_dict()}
    network.load_state_dict(state)
    stored = {'query_scale': None} | header['training']
    training = {f.name: stored[f.name] for f in fields(Training)}
    training['curve'] = [tuple(point) for point in training['curve']]
    return Contents(
        header['preset'],
        _settings(header['given_settings']),
        Training(**training),
        dict(header['metadata']),
        network.eval(),
        log,
        _reader_options(header['reader_options']),
        forgotten,
    )


def forgotten_of(archive: ZipFile, header: dict[str, Any]) -> Forgotten:
    """The record of what the model has forgotten, which came with format 3."""
    if header['version'] < 3:
        return Forgotten()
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


def _encode_fields(instance: Any) -> dict[str, Any]:
    return {name: encode(value) for name, value in asdict(instance).items()}


def _reader_options(stored: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    for reader, options in stored.items():
        for keyword in options.keys() - _READER_KEYWORDS.get(reader, set()):
            raise NotKnownError(f'the option {keyword!r} for reading {reader}')
    return stored


def _settings(values: dict[str, Any]) -> Settings:
    for name in values.keys() - {field.name for field in fields(Settings)}:
        raise NotKnownError(f'the setting {name!r}')
    try:
        return Settings(**{name: decode(value) for name, value in values.items()})
    except ValueError as error:
        raise _refused('setting', error) from None


def _sources(stored: Iterable[dict[str, Any]]) -> list[CandidateSource]:
    sources = []
    for source in stored:
        name, constants = source['name'], source['constants']
        if name not in SOURCES:
            raise NotKnownError(
                f'the candidate source {name!r}',
                ', or, if the source is your own, import its class first',
            )
        for key in constants.keys() - {field.name for field in fields(SOURCES[name])}:
            raise NotKnownError(f'the constant {key!r} of the source {name!r}')
        values = {key: decode(x) for key, x in constants.items()}
        try:
            sources.append(SOURCES[name](**values))
        except ValueError as error:
            raise _refused(f'constant of the source {name!r}', error) from None
    return sources


def _refused(what: str, error: ValueError) -> NotKnownError:
    return NotKnownError(
        f'a {what} that this one refuses ({error})', ', or, if it was edited, undo that'
    )
