# SPDX-License-Identifier: LGPL-2.1-or-later
"""Endpoints."""

import errno
from collections.abc import Coroutine
from typing import Any

from . import _blocking, _reactor
from ._arguments import integer
from ._calls import Calls
from ._errors import CData
from ._native import lib
from ._operation import Message, Operation
from ._session import Resource, Session


class AsyncEndpoint(
    Calls[Coroutine[Any, Any, None], Coroutine[Any, Any, int], Coroutine[Any, Any, Message]]
):
    """The operations of an endpoint, as coroutines."""

    def __init__(self, session: Session, number: int) -> None:
        self._session = session
        self._number = number

    async def _run(self, operation: Operation) -> None:
        await _reactor.run(self._session.queues, operation)

    async def _run_for_value(self, operation: Operation) -> int:
        await self._run(operation)
        return operation.value()

    async def _run_for_message(self, operation: Operation) -> Message:
        await self._run(operation)
        return operation.message()


class Endpoint(Resource, Calls[None, int, Message]):
    """A connection to a peer. Closing it cancels its operations, in every thread and task."""

    def __init__(self, session: Session, context: CData, pointer: CData) -> None:
        self._number = lib.xrma_ep_handle(pointer)
        # Only one closer can pop this. The endpoint needs its context to be referred to until then.
        connected = [(context, pointer)]

        def disconnect() -> None:
            try:
                _context, endpoint = connected.pop()
            except IndexError:
                return
            lib.xrma_disconnect(endpoint)

        super().__init__(session, disconnect)

    @property
    def aio(self) -> AsyncEndpoint:
        """The same operations for asyncio: `await endpoint.aio.get(...)`."""
        return AsyncEndpoint(self._session, self._number)

    def peek(self, *, tag: int, ignore: int = 0) -> Message | None:
        """Describe the message that such a `recv` would take now, if there is one."""
        operation = Operation(lib.XRMA_OP_RECV, self._number, None)
        operation.set_tag(integer("tag", tag), ignore)
        operation.sqe.flags |= lib.XRMA_F_PEEK
        try:
            return self._run_for_message(operation)
        except OSError as error:
            if error.errno != errno.ENOMSG:
                raise
        return None

    def _run(self, operation: Operation) -> None:
        _blocking.run(self._session, operation)

    def _run_for_value(self, operation: Operation) -> int:
        self._run(operation)
        return operation.value()

    def _run_for_message(self, operation: Operation) -> Message:
        self._run(operation)
        return operation.message()
