"""How a training ends. Serving needs these too, so this module loads no Lightning."""

from dataclasses import dataclass, field

from ..settings import Settings

NOT_FINITE = "The model's weights are not finite, as after a training that diverged"


@dataclass
class Training:
    """How a training went.

    Attributes:
        seconds: Its duration, with validation.
        epochs: The passes over the targets; a fraction if time ran out.
        targets_per_second: The throughput, with sampling and without validation.
        curve: For each validation, the seconds trained before it, and its NDCG@10.
            With a `query_scale`, all but the last are of the encoder's small head.
        query_scale: The factor that the queries got in the head's own stage,
            or `None` if there was none. It is part of the weights.
    """

    seconds: float = 0.0
    epochs: float = 0.0
    targets_per_second: float = 0.0
    curve: list[tuple[float, float]] = field(default_factory=list)
    query_scale: float | None = None


class DivergedError(ValueError):
    def __init__(self, settings: Settings, symptom: str) -> None:
        super().__init__(
            f"Training diverged, as {symptom}: lower 'lr', which is {settings.lr:g}, "
            f"or 'weight_decay', which is {settings.weight_decay:g}"
        )
