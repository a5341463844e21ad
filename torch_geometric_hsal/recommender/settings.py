import difflib
import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Annotated, Any, Literal

from pydantic import Field

from .._bounds import check_bounds
from ..candidates.built_in import BUILT_IN
from ..events.feedback import as_kinds
from ..nn.fusion import FusionMode
from ..nn.sequel_conv import Positional

#: By default, training takes about this many steps at least, and targets at most.
MIN_STEPS, MAX_TARGETS = 500, 30_000_000
#: With more embeddings than this, updating them all costs more than picking some out.
MAX_DENSE_ROWS = 50_000
#: It takes so many targets to train one more layer.
DEEP_TARGETS = 500_000
#: From so many targets on, in all and for each item, Muon is as accurate as AdamW.
MUON_TARGETS, MUON_TARGETS_AN_ITEM = 200_000, 20

Count = Annotated[int, Field(ge=1, lt=2**63)]
Natural = Annotated[int, Field(ge=0, lt=2**63)]
#: A limit, or -1 for none.
Cap = Annotated[int, Field(ge=-1, lt=2**63)]
Amount = Annotated[float, Field(ge=0, lt=2**63)]
Probability = Annotated[float, Field(ge=0, lt=1)]
Seconds = Annotated[float, Field(gt=0, lt=1e9)]


@dataclass(frozen=True)
class Settings:
    """All that can be set on a :class:`Recommender`, as in the `timeline` preset.

    Where a value is `None`, :meth:`for_log` sets it from the size of the log, and
    from what its tables hold.

    Args:
        graph: Whether targets share timelines, or each has the paper's sub-graph.
        max_sequels: See :func:`build_graph`.
        max_items_per_user: How many of their latest events a user hears from.
        run_length: How many consecutive targets share a timeline in training.
        order: For sub-graphs only, as are the next three. See :class:`SequelSampler`.
        max_users_per_item: How many of its latest events an item hears from.
        max_new_users: How many users a round adds to a sub-graph.
        window: The age of the oldest event in a sub-graph.
        hidden_channels: See :class:`HSALGNN`, as for the next eight.
        num_layers: The number of layers.
        dropout: The probability of dropping a channel inside the layers.
        attention_dropout: The probability of dropping an attention weight.
        residual: Whether the layers are residual.
        time_gaps: Whether a timeline is told the time between events.
        fusion: How the sequel term joins the others.
        positional: How a sequel's position is encoded.
        sequels: Whether the layers have the sequel term. Beside the head it gains
            nothing on validation, so only the `paper` preset has it.
        head: Whether a :class:`ContinuationHead` scores the items.
        series: See :class:`CandidateSampler`, as for the next six.
        votes: Whether the head uses co-occurrence in other users' histories.
        groups: Whether the head uses the items' groups.
        trend: Whether the head uses the items' trends.
        num_candidates: The most candidates that a target gets.
        max_takers: How many of an item's latest users count for co-occurrence.
        num_negatives: The number of negatives that a batch shares.
        exclude_seen: Whether a user's items are no longer on offer. Turn it off
            where people come back to the same items.
        loss: The head needs `'sampled_softmax'`.
        optimizer: `'adamw'` decays the weights directly, `'adam'` through the loss.
        row_wise: Whether a step updates and decays only the embeddings that its batch
            touches, so that its cost does not grow with their number.
        lr: The highest learning rate.
        schedule: `'one_cycle'` warms up and then falls to zero by the last epoch, or
            by `max_time` if that comes first.
        weight_decay: The strength of the decay.
        batch_size: The number of targets in a step.
        max_epochs: The number of passes over the targets.
        max_time: Seconds after which training ends. Compiling does not count.
        patience: Training ends after this many epochs with no gain in validation.
        validations_per_epoch: How often NDCG@10 is measured. The best weights are kept.
        seed: Decides all that is random. On a GPU, sums still differ in their rounding.
        history_memory: See :class:`CandidateSampler`, as for the next five.
        words: Whether the head uses the likeness of the items' words.
        vectors: Whether it uses that of their `features`.
        new_items: Whether it is trained to rank items that nobody has taken yet.
        ratings: Whether the head and a timeline are told the ratings of past events.
        kinds: Whether they are told their kinds.
        predict: The kinds of events to predict, or `None` for all. See
            :func:`build_graph`, which needs it too for :meth:`Recommender.fit_split`.
        head_channels: The width of the head's hidden layer.
        query_dropout: The probability of dropping a channel of the query. Unless both
            are given, only one of this and `dropout` is used.
        gap_dropout: The share of timelines that train without their `time_gaps`, so
            that the model can serve a history without times.
        idle_share: The share of training targets that are asked at a random moment of
            the wait for them, and not at its start. Above 0, the model is told how
            long a user has been idle.
        deepen: Whether a large, dense log gets one more layer and twice the negatives.
            Giving `num_layers` or `num_negatives` turns it off.
        muon: Whether the layers' matrices take Muon's steps, and the items a higher
            rate. It needs fewer epochs, but loses on a small or sparse log.
    """

    graph: Literal['timeline', 'subgraph'] = 'timeline'
    max_sequels: Cap = 16
    max_items_per_user: Cap = 50
    run_length: Count = 32
    order: Natural = 0
    max_users_per_item: Cap = 0
    max_new_users: Cap = 50
    window: Amount | None = None

    hidden_channels: Count = 64
    num_layers: Count = 2
    dropout: Probability | None = None
    attention_dropout: Probability = 0.0
    residual: bool = True
    time_gaps: bool = True
    fusion: FusionMode = 'sum'
    positional: Positional = 'sinusoidal'
    sequels: bool = False

    head: bool = True
    series: bool = True
    votes: bool = True
    groups: bool = True
    trend: bool = True
    num_candidates: Count = 64
    max_takers: Count = 64
    num_negatives: Count = 512
    exclude_seen: bool = True

    loss: Literal['softmax', 'sampled_softmax', 'bpr'] = 'sampled_softmax'
    optimizer: Literal['adam', 'adamw'] = 'adamw'
    row_wise: bool | None = None
    lr: Amount = 3e-3
    schedule: Literal['constant', 'one_cycle'] = 'one_cycle'
    weight_decay: Amount = 0.05
    batch_size: Count | None = None
    max_epochs: Count | None = None
    max_time: Seconds | None = None
    patience: Count = 5
    validations_per_epoch: Count = 1
    seed: Natural = 0
    history_memory: Count = 1024
    words: bool | None = None
    vectors: bool | None = None
    new_items: bool | None = None
    ratings: bool | None = None
    kinds: bool | None = None
    predict: tuple[str, ...] | None = None
    head_channels: Count = 64
    query_dropout: Probability | None = None
    gap_dropout: Probability = 0.1
    idle_share: Probability = 0.3
    deepen: bool = True
    muon: bool | None = None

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
        if self.time_gaps and self.graph != 'timeline':
            raise ValueError(f'graph={self.graph!r} needs time_gaps=False')
        if self.max_users_per_item and self.graph == 'timeline':
            raise ValueError(
                "A timeline holds one user, so graph='timeline' needs "
                'max_users_per_item=0'
            )

    @classmethod
    def of(cls, preset: str, **changes: Any) -> 'Settings':
        """A preset's settings, with `changes`."""
        if preset not in PRESETS:
            raise ValueError(f"'preset' must be one of {list(PRESETS)}, got {preset!r}")
        names = [field.name for field in fields(cls)]
        for name in changes.keys() - names:
            near = difflib.get_close_matches(name, names, n=1)
            hint = f'; did you mean {near[0]!r}?' if near else ''
            raise TypeError(f'There is no setting {name!r}{hint}')
        if changes.keys() & {'num_layers', 'num_negatives'}:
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
        offered: Mapping[str, bool] | None = None,
    ) -> 'Settings':
        """Fills in what is `None`.

        Args:
            num_targets: The number of training targets.
            num_items: The number of items that were taken.
            num_rows: The number of embeddings.
            offered: The sources' switches for which the log has what is needed.
        """
        size = max(num_targets, 1)
        # The more targets an item has, the longer its embedding can train unharmed.
        density = math.log(size / max(num_items, 1) / 30)
        batch_size = self.batch_size or _clip(
            2 ** round(math.log2(size) / 2 + 1), 32, 1024
        )
        epochs = _clip(4 + 2.6 * density, 3, 8)
        enough = max(MUON_TARGETS, MUON_TARGETS_AN_ITEM * num_items)
        suits_muon = self.optimizer == 'adamw' and size >= enough
        if suits_muon if self.muon is None else self.muon:
            epochs *= 0.6
        epochs = min(epochs, MAX_TARGETS / size)
        epochs = _clip(MIN_STEPS / math.ceil(size / batch_size), max(epochs, 1), 20)
        dropout = _clip(0.4 - 0.13 * density, 0.1, 0.5)
        by_size: dict[str, Any] = {
            # Dropout before the last norm makes the query surer in use than it was in
            # training, so it comes after unless it is asked for.
            'dropout': round(dropout, 2) if self.query_dropout == 0 else 0.0,
            'query_dropout': round(0.6 * dropout, 2) if self.dropout is None else 0.0,
            'muon': suits_muon,
            'batch_size': batch_size,
            'max_epochs': round(epochs),
            'row_wise': num_rows > MAX_DENSE_ROWS and self.loss != 'softmax',
        }
        for name in self.source_switches():
            by_size[name] = self.head and bool(offered and offered.get(name))
        by_size = {k: v for k, v in by_size.items() if getattr(self, k) is None}
        if self.deepen and size >= DEEP_TARGETS and density > 1.5:
            by_size['num_layers'] = self.num_layers + 1
            by_size['num_negatives'] = 2 * self.num_negatives
        return replace(self, deepen=False, **by_size)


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
        query_dropout=0.0,
        gap_dropout=0.0,
        idle_share=0.0,
        deepen=False,
        muon=False,
    ),
}
