# SPDX-License-Identifier: LGPL-2.1-or-later
"""Contexts, which make every other object."""

import errno
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from ._arguments import c_string, integer, service
from ._buffer import Buffer
from ._endpoint import Endpoint
from ._errors import last_error
from ._key import Key, key_length, parse_key
from ._listener import Listener
from ._native import ffi, lib
from ._options import Options, encode_options
from ._region import Region
from ._session import Session
from ._window import Window


class Context:
    """An open /dev/xrma. Threads may share it; a forked child must open its own."""

    def __init__(self) -> None:
        self._session = Session()

    def export(
        self, buffer: Buffer, *, writable: bool = False, pin: bool = False, linger: bool = False
    ) -> Region:
        """Let peers read a buffer, and write it if `writable`.

        With `pin`, its pages are pinned now and never evicted. With `linger`, windows keep what
        they have touched if this process is killed.
        """
        flags = _rights(writable)
        if pin:
            flags |= lib.XRMA_EXPORT_PIN
        if linger:
            flags |= lib.XRMA_EXPORT_LINGER
        return Region(self._session, buffer, flags)

    def attach(
        self, key: Key, offset: int = 0, length: int | None = None, *, writable: bool = False
    ) -> Window:
        """Map part of a region of this host; by default, all from `offset` on."""
        offset = integer("offset", offset)
        if length is None:
            length = max(0, key_length(key) - offset)
        length = integer("length", length)
        return Window(self._session, parse_key(key), offset, length, _rights(writable))

    def listen(
        self, host: str | None = None, port: int = 0, options: Options | None = None
    ) -> Listener:
        """Take peers; by default, at every address and on a free port."""
        name = ffi.NULL if host is None else c_string("host", host)
        return Listener(self._session, name, service(port), encode_options(options))

    def connect(self, host: str, port: int, options: Options | None = None) -> Endpoint:
        """Connect to a listener, without waiting for its `accept`."""
        arguments = c_string("host", host), service(port), encode_options(options)
        with _only_ctrl_c():
            while True:
                context = self._session.handle.pointer
                pointer = lib.xrma_connect(context, *arguments)
                if pointer:
                    return Endpoint(self._session, context, pointer)
                if ffi.errno != errno.EINTR:
                    raise last_error()

    def close(self) -> None:
        """Close the context and all that it has made. Doing so again does nothing."""
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _rights(writable: bool) -> int:
    return int(lib.XRMA_READ | lib.XRMA_WRITE if writable else lib.XRMA_READ)


@contextmanager
def _only_ctrl_c() -> Iterator[None]:
    """Hold back the other handled signals.

    An interrupted connect has to begin again, so a fast timer would never let it end.
    """
    handled = {number for number in signal.valid_signals() if callable(signal.getsignal(number))}
    before = signal.pthread_sigmask(signal.SIG_BLOCK, handled - {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
