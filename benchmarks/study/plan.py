"""What the study runs: each question's arms, and the budgets that they share."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

from rivals import TRANSFORMERS

from torch_geometric_hsal.evaluation.baselines import BASELINES
from torch_geometric_hsal.recommender.settings import PRESETS

#: The seconds on one core that any model may train for on a real set.
SECONDS = {'goodbooks': 1200, 'ml-1m': 1200, 'ml-100k': 600}
#: The most that the paper's model gets where it trains until validation stops gaining.
LONG_SECONDS = 7200
#: On synthetic logs, the paper's model gets this many epochs, whatever its settings.
PAPER_EPOCHS = 6
#: How often other libraries' models validate in their budget. LightGCN can peak within
#: its first minute, and is cheap to validate.
VALIDATIONS = {'SASRec': 15, 'EASE': 15, 'LightGCN': 120}
SPARSE_SETS = ['amazon-beauty', 'amazon-books', 'steam']
#: It has ids alone, and no times. Papers rank its targets against sampled items.
GAMES = 'video-games'
#: Follows a set's name, for its events of equal time in a random order.
SHUFFLED = ', ties shuffled'

_LOG = {'num_users': 1000, 'num_items': 600, 'num_events': 15_000}
#: The arguments of `SyntheticSeries`. Each seed has a log of its own.
SYNTHETIC = {x: _LOG | {'regime': x} for x in ('standalone', 'mixed', 'series')}


@dataclass(frozen=True)
class Arm:
    """A model on a data set. It is run once for each of its seeds."""

    data: str
    model: str
    changes: dict[str, Any] = field(default_factory=dict)
    split: str = 'leave_one_out'
    content: bool = False

    @property
    def seeds(self) -> range:
        """Three where a run is random and takes under five minutes."""
        if self.data in ('goodbooks', GAMES, *SPARSE_SETS):
            is_quick = self.model == 'timeline'
        elif self.data == 'ml-100k':
            is_quick = self.model == 'LightGCN'
        else:
            is_quick = self.data in SYNTHETIC
        return range(3 if is_quick else 1)

    @property
    def settings(self) -> dict[str, Any]:
        """All of them, so that a change of a preset makes its stored runs stale."""
        if self.model in PRESETS:
            budget: dict[str, Any] = {'max_time': SECONDS.get(self.data)}
            if self.model == 'paper' and self.data in SYNTHETIC:
                budget['max_epochs'] = PAPER_EPOCHS
            settings = asdict(PRESETS[self.model]) | budget | self.changes
            # No log of the study has times finer than seconds, so their unit is 1.
            del settings['seed'], settings['time_unit']
            return settings
        if self.model == 'SASRec':
            if self.data == 'goodbooks':  # The best of four losses in peers.py.
                own = {'loss': 'sampled_softmax', 'n_negatives': 32}
            else:  # Few items make the whole softmax cheap, and histories are long.
                own = {'loss': 'softmax', 'session_max_len': 200}
            return TRANSFORMERS['SASRec'] | own
        if self.model == 'LightGCN':
            size = {'channels': 64, 'layers': 3, 'decay': 1e-4}  # As in its paper.
            return size | {'lr': 0.03, 'steps_per_epoch': 16}
        return {'regularizations': [10, 50, 250, 1250]} if self.model == 'EASE' else {}

    def key(self, seed: int) -> dict[str, Any]:
        """What identifies a run, and all that is needed to repeat it."""
        return {
            'data': self.data,
            'generator': SYNTHETIC.get(self.data),
            'split': self.split,
            'content': self.content,
            'model': self.model,
            'settings': self.settings,
            'budget': SECONDS.get(self.data),
            'seed': seed,
        } | (
            {'validations': VALIDATIONS[self.model]}
            if self.model in VALIDATIONS
            else {}
        )


#: Arms by the labels of a table's rows and columns. The first row is the reference.
Grid = dict[str, dict[str, Arm]]


def _paper_variants(sets: list[str], changes: dict[str, dict[str, Any]]) -> Grid:
    return {
        label: {data: Arm(data, 'paper', change) for data in sets}
        for label, change in changes.items()
    }


_SPLITS = {
    name + suffix: (name, split)
    for name in [*SPARSE_SETS, 'goodbooks', 'ml-1m']
    for suffix, split in [('', 'leave_one_out'), (' by time', 'time_split')]
    if (name, split) != ('ml-1m', 'time_split')
}
_SPLITS[f'amazon-beauty{SHUFFLED}'] = (f'amazon-beauty{SHUFFLED}', 'leave_one_out')
_SPLITS[GAMES] = (GAMES, 'leave_one_out')
_UNLIMITED = {'max_time': None}
LOGS: Grid = {
    'default': {
        label: Arm(data, 'timeline', _UNLIMITED, split, content=True)
        for label, (data, split) in _SPLITS.items()
    },
    'ids alone': {
        label: Arm(data, 'timeline', _UNLIMITED, split)
        for label, (data, split) in _SPLITS.items()
        if split == 'leave_one_out' and data.startswith(('amazon-beauty', 'steam'))
    },
} | {
    model: {
        label: Arm(data, model, {}, split, content=model == 'pctm_words')
        for label, (data, split) in _SPLITS.items()
        if (data, model) != (GAMES, 'pctm_words')
    }
    for model in [*BASELINES, 'pctm', 'pctm_words']
}

_TERM = {'Without (DGSR)': {'sequels': False}, 'With': {'sequels': True}}
SEQUEL_TERM = _paper_variants(list(SYNTHETIC), _TERM)

MODELS = ['paper', 'markov', 'rules', 'SASRec', 'EASE', 'LightGCN']
FAMILY_SETS = ['goodbooks', 'ml-100k', 'ml-1m']
FAMILIES = {
    model: {data: Arm(data, model) for data in FAMILY_SETS}
    | {'goodbooks by time': Arm('goodbooks', model, split='time_split')}
    for model in MODELS
}

_LONG, _LONG_SETS = {'max_time': LONG_SECONDS}, ['goodbooks', 'ml-100k']
TRAINED_OUT = _paper_variants(
    _LONG_SETS,
    {'paper': _LONG, 'without the sequel term': _LONG | {'sequels': False}},
) | {
    model: {data: FAMILIES[model][data] for data in _LONG_SETS}
    for model in ('rules', 'SASRec')
}

PAPER_CHOICES = _paper_variants(
    ['mixed'],
    {
        'as published': {},
        **{f'fusion `{x}`': {'fusion': x} for x in ('mean', 'concat', 'attention')},
        **{f'positional `{x}`': {'positional': x} for x in ('rotary', 'none')},
        **{f'{x} layer{"s" * (x > 1)}': {'num_layers': x} for x in (1, 2, 4)},
        **{f'history of {x}': {'max_items_per_user': x} for x in (3, 10)},
        'order 1': {'order': 1},
    },
)

QUESTIONS = {
    'logs': LOGS,
    'sequel-term': SEQUEL_TERM,
    'trained-out': TRAINED_OUT,
    'paper-choices': PAPER_CHOICES,
    'families': FAMILIES,
}


def arms_of(question: str) -> list[Arm]:
    return [arm for line in QUESTIONS[question].values() for arm in line.values()]


def run_keys(questions: Iterable[str]) -> list[dict[str, Any]]:
    """The runs that the questions need, once each, with first seeds first."""
    keys = []
    for question in questions:
        arms = arms_of(question)
        for seed in range(max(len(arm.seeds) for arm in arms)):
            for key in (arm.key(seed) for arm in arms if seed in arm.seeds):
                if key not in keys:
                    keys.append(key)
    return keys
