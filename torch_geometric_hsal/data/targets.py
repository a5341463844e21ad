from dataclasses import dataclass
from typing import Any

from torch import Tensor

from .store import END, EventStore
from .validate import check_index


@dataclass(frozen=True, eq=False)
class Targets:
    """Questions of the form "what does this user take after this cutoff?".

    Indexing with a slice, a mask or indices gives a subset.

    Args:
        user: The users.
        cutoff: For each, the ordinal of the last event that may be used.
        item: The answers, where they are known.
        time: When each is asked, which only decides what has been released.
            By default, the time of the cutoff.
    """

    user: Tensor
    cutoff: Tensor
    item: Tensor | None = None
    time: Tensor | None = None

    def __post_init__(self) -> None:
        shapes = {
            name: tuple(value.shape) if isinstance(value, Tensor) else None
            for name, value in vars(self).items()
            if value is not None
        }
        if len(set(shapes.values())) > 1 or len(shapes.get('user') or ()) != 1:
            raise ValueError(f'Expected 1-D tensors of one length, got {shapes}')

    def __len__(self) -> int:
        return len(self.user)

    def __getitem__(self, index: Any) -> 'Targets':
        columns = {name: x for name, x in vars(self).items() if x is not None}
        return Targets(**{name: x[index].reshape(-1) for name, x in columns.items()})

    def check(self, index: EventStore) -> None:
        """Raises `ValueError` unless the users and items are in the graph."""
        check_index(self.user, index.num_users, "The targets' 'user'")
        check_index(self.cutoff, END + 1, "The targets' 'cutoff'", low=-1)
        if self.item is not None:
            check_index(self.item, index.num_items, "The targets' 'item'")
