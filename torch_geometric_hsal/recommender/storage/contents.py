"""What a model file holds, whatever its version."""

from collections.abc import Iterable
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np
import torch

from ...candidates import CandidateSource
from ...candidates.source import SOURCES
from ...data import Schema
from ...events.event_log import EventLog
from ..forgotten import Forgotten
from ..memory import count_weights
from ..network import Network
from ..settings import Settings
from ..training import Training
from ..weights import VOCABULARY
from .values import decode


class Contents(NamedTuple):
    """A model. `settings` are as given, before `Settings.for_log`."""

    preset: str
    settings: Settings
    training: Training
    metadata: dict[str, Any]
    network: Network
    log: EventLog
    first_version: int
    forgotten: Forgotten = Forgotten()


class NotKnownError(Exception):
    """A whole file that names something which this release does not have."""

    def __init__(self, what: str, or_else: str = '') -> None:
        super().__init__(
            f'comes from a newer release and has {what}: upgrade '
            f'torch_geometric_hsal to read it{or_else}'
        )


def assemble(
    header: dict[str, Any], log: EventLog, weights: dict[str, np.ndarray]
) -> Contents:
    """Makes the model, from a header and weights with the newest format's names."""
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
    training = {f.name: header['training'][f.name] for f in fields(Training)}
    training['curve'] = [tuple(point) for point in training['curve']]
    return Contents(
        header['preset'],
        _settings(header['given_settings']),
        Training(**training),
        dict(header['metadata']),
        network.eval(),
        log,
        int(header['first_version']),
    )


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
