"""Answers together the requests that wait together."""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from pydantic import BaseModel

from .served import Served


class Batches:
    """Joins the requests that differ only in their user, or in their source item.

    A call of the model costs far more than one more list in it. No request waits for
    others: a batch has those that arrived while the event loop was busy.
    """

    def __init__(self) -> None:
        self._open: dict[Hashable, tuple[list[Any], asyncio.Task[Any]]] = {}

    async def answer(self, served: Served, route: str, asked: Any) -> BaseModel:
        """The result of the method `route` of `served`."""
        method: Callable[..., Sequence[BaseModel]] = getattr(served, route)
        subject = 'item' if route == 'similar' else 'user'
        if not served.knows(subject, getattr(asked, subject)):
            return method(asked)[0]  # Its error must not become that of the others.
        key = (method, asked.model_dump_json(exclude={subject}))

        async def run() -> Sequence[BaseModel]:
            return method(*self._open.pop(key)[0])

        if key not in self._open:  # The task starts after those that are ready now.
            self._open[key] = [], asyncio.create_task(run())
        batch, task = self._open[key]
        place = len(batch)
        batch.append(asked)
        return (await task)[place]
