# SPDX-License-Identifier: LGPL-2.1-or-later
"""Runs operations under asyncio, whose loop watches a queue's descriptor."""

import asyncio

from ._operation import Operation
from ._queue import ENTRIES, QueuePool

# The reactor that takes a loop's next operation on a context
_current: dict[tuple[asyncio.AbstractEventLoop, QueuePool], "Reactor"] = {}


async def run(pool: QueuePool, operation: Operation) -> None:
    loop = asyncio.get_running_loop()
    reactor = _current.get((loop, pool))
    # To wait for room could be to wait for ever, behind receives whose messages depend on this.
    if reactor is None or not reactor.has_room():
        try:
            reactor = _current[loop, pool] = Reactor(loop, pool)
        except OSError:
            operation.release()
            raise
    await reactor.run(operation)


class Reactor:
    """Borrows a queue for as long as it has operations in it."""

    def __init__(self, loop: asyncio.AbstractEventLoop, pool: QueuePool) -> None:
        self._loop = loop
        self._pool = pool
        self._queue = pool.take()
        self._waiting: dict[Operation, asyncio.Event] = {}
        self._spoilt = False
        loop.add_reader(self._queue, self._reap)

    def has_room(self) -> bool:
        return len(self._waiting) < ENTRIES and not self._spoilt

    async def run(self, operation: Operation) -> None:
        try:
            self._queue.submit(operation)
        except OSError:
            self._spoilt = True
            self._retire_if_idle()
            raise
        completed = self._waiting[operation] = asyncio.Event()
        try:
            await completed.wait()
        except asyncio.CancelledError:
            # No byte may land after the task has ended.
            if not completed.is_set():
                self._queue.cancel(operation)
                await completed.wait()
            raise
        operation.check(self._queue.context)

    def _reap(self) -> None:
        for operation in self._queue.reap(wait=False):
            self._waiting.pop(operation).set()
        self._retire_if_idle()

    def _retire_if_idle(self) -> None:
        if self._waiting:
            return
        self._loop.remove_reader(self._queue)
        if _current.get((self._loop, self._pool)) is self:
            del _current[self._loop, self._pool]
        if not self._spoilt:
            self._pool.give_back(self._queue)
