# SPDX-License-Identifier: LGPL-2.1-or-later
"""What an open context owns, and how that is closed."""

import weakref
from collections.abc import Callable
from typing import Self, TypeAlias

from ._errors import checked
from ._handle import Handle
from ._native import ffi, lib
from ._queue import QueuePool

Closer: TypeAlias = Callable[[], None]
"""Closes one object. It may be called twice, and must not refer to the session."""


class Session:
    """The state that a context shares with its objects. It closes when all of them are garbage."""

    def __init__(self) -> None:
        options = ffi.new("struct xrma_open_options *")
        options.size = ffi.sizeof(options[0])
        # This lets a signal interrupt a connect and a long send.
        options.flags = lib.XRMA_CONFIG_RESTART
        self.handle = Handle("context", checked(lib.xrma_open(options)), lib.xrma_close)
        self.queues = QueuePool(self.handle)
        self.closers: set[Closer] = set()
        # This runs at exit too, so that no peer writes to memory that the interpreter has freed.
        weakref.finalize(self, _close_all, self.handle, self.queues, self.closers)

    def close(self) -> None:
        _close_all(self.handle, self.queues, self.closers)


def _close_all(handle: Handle, queues: QueuePool, closers: set[Closer]) -> None:
    handle.close()
    for closer in closers.copy():
        closer()
        closers.discard(closer)
    queues.clear()


class Resource:
    """An object that lasts until it is closed, or its context is."""

    def __init__(self, session: Session, closer: Closer) -> None:
        self._session = session
        self._closer = closer
        session.closers.add(closer)
        # Another thread may have closed the context while this object was being made.
        if session.handle.closed:
            self.close()

    def close(self) -> None:
        """Close it. Doing so again does nothing."""
        self._closer()
        self._session.closers.discard(self._closer)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
