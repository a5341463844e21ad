"""The settings of a `Recommender`, in three groups, and their presets."""

import difflib
import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Annotated, Any, Literal

from pydantic import Field

from .._bounds import check_bounds
from ..candidates.built_in import BUILT_IN
from ..events.feedback import as_kinds
from ..nn.hsal_conv import FusionMode
from ..nn.sequel_conv import Positional

#: The default number of epochs aims at this many targets, within the bounds below.
USUAL_TARGETS, MIN_EPOCHS, MAX_EPOCHS = 1_500_000, 4, 8
#: Beyond those bounds, it aims at this many steps at least, and targets at most.
MIN_STEPS, MAX_TARGETS = 500, 30_000_000
#: With more embeddings than this, row-wise updates are faster than dense ones.
MAX_DENSE_ROWS = 50_000
#: `deepen` adds layers only for a log with at least this many targets.
DEEP_TARGETS = 500_000
#: The epochs and the attention heads of the deepest network.
DEEP_EPOCHS, DEEP_HEADS = 7, 2

Count = Annotated[int, Field(ge=1, lt=2**63)]
Natural = Annotated[int, Field(ge=0, lt=2**63)]
#: A limit, or -1 for none.
Cap = Annotated[int, Field(ge=-1, lt=2**63)]
Amount = Annotated[float, Field(ge=0, lt=2**63)]
Probability = Annotated[float, Field(ge=0, lt=1)]
Seconds = Annotated[float, Field(gt=0, lt=1e9)]


@dataclass(frozen=True)
class ModelSettings:
    """The part of :class:`Settings` that describes the graph and the network."""

    #: Whether a user's targets share one `'timeline'` (:class:`.TimelineSampler`), or
    #: each has the paper's `'subgraph'` (:class:`.SequelSampler`).
    graph: Literal['timeline', 'subgraph'] = 'timeline'
    #: How many of its nearest later volumes link to an item, or -1 for all.
    max_sequels: Cap = 16
    #: How many of their latest events a user attends to, or -1 for all.
    max_items_per_user: Cap = 50
    #: How many consecutive targets of a user share a timeline in training.
    run_length: Count = 32
    #: Sub-graphs only: they grow from the user in `order + 1` rounds.
    order: Natural = 0
    #: Sub-graphs only: how many of its latest events an item attends to, or -1 for all.
    max_users_per_item: Cap = 0
    #: Sub-graphs only: how many users a round adds, or -1 for all.
    max_new_users: Cap = 50
    #: Sub-graphs only: events older than this are left out. `None` keeps all.
    window: Amount | None = None
    #: The width of the embeddings and of the layers.
    hidden_channels: Count = 64
    #: The number of :class:`.HSALConv` layers.
    num_layers: Count = 1
    #: The dropout probability inside the layers. `None` follows from the log.
    dropout: Probability | None = None
    #: The dropout probability of the attention weights.
    attention_dropout: Probability = 0.0
    #: Whether the layers have residual connections and layer norms.
    residual: bool = True
    #: Timelines only: whether the time between a user's events is an input.
    time_gaps: bool = True
    #: How an item's sequel term is joined with its attention terms.
    fusion: FusionMode = 'sum'
    #: How a sequel's position in its series is encoded.
    positional: Positional = 'sinusoidal'
    #: Whether the layers have the sequel term. Beside the head it gains nothing on
    #: validation, so only the `paper` preset has it.
    sequels: bool = False
    #: Whether a :class:`.ContinuationHead` scores the items, or a dot product alone.
    head: bool = True
    _: KW_ONLY
    #: The width of the head's hidden layer.
    head_channels: Count = 64
    #: The number of attention heads in a layer. `None` means 1, or more by `deepen`.
    heads: Count | None = None
    #: The share of timelines that train without their `time_gaps`, so that the model
    #: can serve a history without times.
    gap_dropout: Probability = 0.1
    #: The share of training targets that are predicted from a random moment since the
    #: user's previous event. Above 0, how long a user has been idle is an input.
    idle_share: Probability = 0.3
    #: The length of time that counts as 1 for time gaps and idle times. `None` means a
    #: second for Unix times, from seconds to nanoseconds, and else 1.
    time_unit: Annotated[int, Field(ge=1, le=10**9)] | None = None
    #: Whether a large, dense log gets more layers and attention heads, and longer runs.
    #: Giving `num_layers` turns it off.
    deepen: bool = True
    #: The kinds of events to predict, or `None` for all. For
    #: :meth:`.Recommender.fit_split`, give them to :func:`.build_graph` too.
    predict: tuple[str, ...] | None = None


@dataclass(frozen=True)
class SourceSettings:
    """The part of :class:`Settings` that chooses the head's candidates and evidence.

    A switch that is `None` turns on where the tables have what it needs.
    """

    #: Whether to use the items' series, and propose the volumes that come next.
    series: bool = True
    #: Whether to use co-occurrence in other users' histories.
    votes: bool = True
    #: Whether to use the items' groups, such as their authors.
    groups: bool = True
    #: Whether to use the items' recent popularity.
    trend: bool = True
    #: The most candidates that a target gets.
    num_candidates: Count = 64
    #: How many of an item's latest users count for co-occurrence.
    max_takers: Count = 64
    #: The number of negatives that a batch shares in the sampled softmax.
    num_negatives: Count = 512
    #: Whether a user's past items are no longer eligible. Turn it off where people
    #: come back to the same items.
    exclude_seen: bool = True
    _: KW_ONLY
    #: Of a history of twice this many events or more, only the latest are evidence,
    #: and at least this many. All count as seen.
    history_memory: Count = 1024
    #: Whether to use the similarity of the items' words.
    words: bool | None = None
    #: Whether to use the similarity of the items' `features` vectors.
    vectors: bool | None = None
    #: Whether the model learns to rank cold-start items, which have no events yet.
    new_items: bool | None = None
    #: Whether the ratings of past events are an input of the head and of timelines.
    ratings: bool | None = None
    #: Whether the kinds of past events are an input of the head and of timelines.
    kinds: bool | None = None


@dataclass(frozen=True)
class TrainingSettings:
    """The part of :class:`Settings` that says how the network is trained."""

    #: The loss function. The head needs `'sampled_softmax'`.
    loss: Literal['softmax', 'sampled_softmax', 'bpr'] = 'sampled_softmax'
    #: `'adamw'` decays the weights directly, and `'adam'` through the loss.
    optimizer: Literal['adam', 'adamw'] = 'adamw'
    #: Whether a step updates and decays only the embeddings that its batch touches, so
    #: that its cost does not grow with their number. `None` does so above 50,000.
    row_wise: bool | None = None
    #: The peak learning rate.
    lr: Amount = 6e-3
    #: `'one_cycle'` warms up, and then falls to zero by the last epoch, or by
    #: `max_time` if that comes first.
    schedule: Literal['constant', 'one_cycle'] = 'one_cycle'
    #: The strength of the weight decay.
    weight_decay: Amount = 0.025
    #: The number of targets in a step. `None` follows from the log.
    batch_size: Count | None = None
    #: The number of passes over the targets. `None` follows from the log.
    max_epochs: Count | None = None
    #: Seconds after which the encoder's training ends, not counting compilation. The
    #: head's short one follows. `None` is no limit.
    max_time: Seconds | None = None
    #: Training stops early after this many epochs with no gain in validation.
    patience: Count = 5
    #: How often NDCG@10 is validated in an epoch. The best weights are kept.
    validations_per_epoch: Count = 1
    #: The seed of all that is random. On a GPU, sums still differ in their rounding.
    seed: Natural = 0
    _: KW_ONLY
    #: Whether Muon trains the layers' matrices. `None` does so beside `'adamw'`.
    muon: bool | None = None


@dataclass(frozen=True)
class Settings(TrainingSettings, SourceSettings, ModelSettings):
    """All that can be set on a :class:`.Recommender`.

    It has the fields of :class:`ModelSettings`, :class:`SourceSettings` and
    :class:`TrainingSettings`, as flat keywords and attributes. Their defaults are the
    `timeline` preset.

    Example:
        >>> Settings.of('paper', lr=0.01).hidden_channels
        50
    """

    def __post_init__(self) -> None:
        if isinstance(self.predict, str | int | list | tuple):
            object.__setattr__(self, 'predict', as_kinds(self.predict))
        check_bounds(self)
        if self.head and self.loss != 'sampled_softmax':
            raise ValueError(f'loss={self.loss!r} needs head=False')
        if self.row_wise and self.loss == 'softmax':
            raise ValueError(
                "loss='softmax' touches every item: row_wise must be False"
            )
        if self.hidden_channels % (self.heads or 1):
            raise ValueError(
                f'heads={self.heads} must divide hidden_channels={self.hidden_channels}'
            )
        if self.time_gaps and self.graph != 'timeline':
            raise ValueError(f'graph={self.graph!r} needs time_gaps=False')
        if self.max_users_per_item and self.graph == 'timeline':
            raise ValueError(
                "A timeline holds one user, so graph='timeline' needs "
                'max_users_per_item=0'
            )

    @classmethod
    def of(cls, preset: str, **changes: Any) -> 'Settings':
        """Returns the settings of `'timeline'` or `'paper'`, with `changes`."""
        if preset not in PRESETS:
            raise ValueError(f"'preset' must be one of {list(PRESETS)}, got {preset!r}")
        names = [field.name for field in fields(cls)]
        for name in changes.keys() - names:
            near = difflib.get_close_matches(name, names, n=1)
            hint = f'; did you mean {near[0]!r}?' if near else ''
            raise TypeError(f'There is no setting {name!r}{hint}')
        if 'num_layers' in changes:
            changes.setdefault('deepen', False)
        return replace(PRESETS[preset], **changes)

    def source_switches(self) -> dict[str, Any]:
        """The settings that turn built-in candidate sources on.

        :meta private:
        """
        return {name: getattr(self, name) for name in filter(None, BUILT_IN.values())}

    def for_log(
        self,
        num_targets: int,
        num_items: int,
        num_rows: int,
        available: Mapping[str, bool] | None = None,
    ) -> 'Settings':
        """Returns a copy in which the settings that follow from the log are filled in.

        Args:
            num_targets: The number of training targets.
            num_items: The number of items that have events.
            num_rows: The number of embeddings.
            available: For each source's switch, whether the tables have what it
                needs. (default: :obj:`None`)
        """
        size = max(num_targets, 1)
        # The more targets an item has, the longer its embedding can train unharmed.
        density = math.log(size / max(num_items, 1) / 30)
        batch_size = self.batch_size or _clip(
            2 ** round(math.log2(size) / 2 + 1), 32, 1024
        )
        epochs = _clip(USUAL_TARGETS / size, MIN_EPOCHS, MAX_EPOCHS)
        deeper: dict[str, Any] = {}
        if self.deepen and size >= DEEP_TARGETS and density > 0:
            deeper['num_layers'] = max(self.num_layers, 2)
            if density > 1.5:
                deeper, epochs = self._deepest(), DEEP_EPOCHS
        epochs = min(epochs, MAX_TARGETS / size)
        epochs = _clip(MIN_STEPS / math.ceil(size / batch_size), max(epochs, 1), 20)
        by_size: dict[str, Any] = {
            'dropout': round(_clip(0.28 - 0.12 * density, 0.05, 0.5), 2),
            'heads': 1,
            'muon': self.optimizer == 'adamw',
            'batch_size': batch_size,
            'max_epochs': round(epochs),
            'row_wise': num_rows > MAX_DENSE_ROWS and self.loss != 'softmax',
        }
        for name in self.source_switches():
            by_size[name] = self.head and bool(available and available.get(name))
        by_size = {k: v for k, v in by_size.items() if getattr(self, k) is None}
        return replace(self, deepen=False, **by_size | deeper)

    def _deepest(self) -> dict[str, Any]:
        return {
            'num_layers': max(self.num_layers, 3),
            'heads': self.heads or math.gcd(self.hidden_channels, DEEP_HEADS),
            # Deeper layers read further back, and longer runs share that work.
            'run_length': 2 * self.run_length,
        }


def _clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


#: The :class:`Settings` of `'timeline'` and of `'paper'`.
PRESETS = {
    'timeline': Settings(),
    'paper': Settings(
        graph='subgraph',
        max_users_per_item=50,
        hidden_channels=50,
        num_layers=3,
        dropout=0.3,
        residual=False,
        time_gaps=False,
        sequels=True,
        head=False,
        loss='softmax',
        optimizer='adam',
        lr=1e-3,
        schedule='constant',
        weight_decay=1e-4,
        batch_size=64,
        max_epochs=100,
        gap_dropout=0.0,
        idle_share=0.0,
        deepen=False,
        muon=False,
    ),
}
