# SPDX-License-Identifier: LGPL-2.1-or-later
"""Exported buffers."""

from ._buffer import Buffer, address_of, borrow
from ._errors import last_error
from ._native import ffi, lib
from ._session import Resource, Session


class Region(Resource):
    """A buffer that the holders of a key can reach. Closing it revokes the key."""

    def __init__(self, session: Session, buffer: Buffer, flags: int) -> None:
        context = session.handle.pointer
        key = ffi.new("struct xrma_key *")
        view = borrow(buffer, writable=bool(flags & lib.XRMA_WRITE))
        if lib.xrma_export(context, ffi.cast("void *", address_of(view)), view.nbytes, flags, key):
            view.release()
            raise last_error()
        self._key = bytes(ffi.buffer(key))

        def revoke() -> None:
            nonlocal context
            pointer = context
            # A revoke fails only if it is not the first, or is in a forked child.
            if pointer is not None and not lib.xrma_revoke(pointer, key):
                context = None
                view.release()

        super().__init__(session, revoke)

    @property
    def key(self) -> bytes:
        """What a peer needs to reach the buffer. Whoever has it has the region's rights."""
        return self._key
