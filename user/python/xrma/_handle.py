# SPDX-License-Identifier: LGPL-2.1-or-later
"""Pointers that one thread may close while another uses them."""

import errno
import weakref
from collections.abc import Callable

from ._errors import CData
from ._native import ffi


class Handle:
    """Frees an object of the library's once it is closed and nothing refers to its pointer.

    The argument of a call in progress is such a reference, and so is a view of a window.
    """

    def __init__(self, noun: str, pointer: CData, free: Callable[[CData], object]) -> None:
        self._noun = noun
        self._pointer = ffi.cast(ffi.typeof(pointer), pointer)
        # The finalizer keeps what `free` refers to, so a context is freed after its objects
        # even when all are garbage at once. At exit, daemon threads may still be using it.
        weakref.finalize(self._pointer, free, pointer).atexit = False

    @property
    def closed(self) -> bool:
        return self._pointer is None

    @property
    def pointer(self) -> CData:
        pointer = self._pointer
        if pointer is None:
            raise OSError(errno.EBADF, f"the {self._noun} is closed")
        return pointer

    def close(self) -> None:
        self._pointer = None
