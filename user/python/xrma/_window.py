# SPDX-License-Identifier: LGPL-2.1-or-later
"""Mappings of regions on this host."""

import errno
import os

from ._errors import CData, checked
from ._handle import Handle
from ._native import ffi, lib
from ._session import Resource, Session


class Window(Resource):
    """A mapping of a region. It is unmapped once it is closed and its last view has gone."""

    def __init__(self, session: Session, key: CData, offset: int, length: int, rights: int) -> None:
        context = session.handle.pointer
        address = checked(lib.xrma_attach(context, key, offset, length, rights))
        self._mapping = Handle("window", address, lambda start: lib.xrma_detach(context, start))
        self._length = length
        self._writable = bool(rights & lib.XRMA_WRITE)
        self._process = os.getpid()
        super().__init__(session, self._mapping.close)

    @property
    def view(self) -> memoryview:
        """A new view of the owner's bytes. Touching them after a revoke gives SIGBUS."""
        if os.getpid() != self._process:
            raise OSError(errno.EBADFD, "the window belongs to another process; attach after fork")
        view = memoryview(ffi.buffer(self._mapping.pointer, self._length))
        return view if self._writable else view.toreadonly()
