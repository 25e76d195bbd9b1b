# SPDX-License-Identifier: LGPL-2.1-or-later
"""Listeners."""

import errno
import math
import time

from ._arguments import milliseconds
from ._endpoint import Endpoint
from ._errors import CData, checked, last_error
from ._handle import Handle
from ._native import lib
from ._session import Resource, Session

# A listener cannot be freed during an accept, so that waits in turns and sees a close between them.
TURN = 0.1


class Listener(Resource):
    """A port at which peers connect."""

    def __init__(self, session: Session, host: CData, port: bytes, options: CData) -> None:
        context = session.handle.pointer
        pointer = checked(lib.xrma_listen(context, host, port, options))
        self._port = int(lib.xrma_listener_port(pointer))
        self._handle = Handle("listener", pointer, lambda pointer: _unlisten(context, pointer))
        super().__init__(session, self._handle.close)

    @property
    def port(self) -> int:
        return self._port

    def accept(self, *, timeout: float | None = None) -> Endpoint:
        """Wait for a peer."""
        end = time.monotonic() + (milliseconds(timeout) / 1000 or math.inf)
        while True:
            context = self._session.handle.pointer
            turn = min(TURN, max(0, end - time.monotonic()))
            pointer = lib.xrma_accept(self._handle.pointer, milliseconds(turn))
            if pointer:
                return Endpoint(self._session, context, pointer)
            error = last_error()
            if error.errno not in (errno.EINTR, errno.ETIMEDOUT):
                raise error
            if time.monotonic() >= end:
                raise TimeoutError(
                    errno.ETIMEDOUT,
                    f"no peer was accepted on port {self._port}: the deadline passed",
                )


def _unlisten(context: CData, listener: CData) -> None:
    """Free a listener, which needs its context to be referred to until then."""
    lib.xrma_unlisten(listener)
