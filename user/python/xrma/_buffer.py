# SPDX-License-Identifier: LGPL-2.1-or-later
"""Borrows the memory of Python objects."""

import re
from typing import Any, TypeAlias

from ._native import ffi

Buffer: TypeAlias = Any
"""Anything with the buffer protocol, which Python 3.11 has no type for."""


def borrow(buffer: Buffer, *, writable: bool) -> memoryview:
    """Return a view that keeps the memory alive and in place until it is released."""
    with memoryview(buffer) as view:
        if writable and view.readonly:
            raise TypeError("the buffer is read-only")
        if not view.c_contiguous:
            raise ValueError("the buffer is not C-contiguous")
        # The names of a struct's fields stand between colons.
        if "O" in view.format and "O" in re.sub(":[^:]*:", "", view.format):
            raise TypeError("the buffer holds references to Python objects")
        return memoryview(view)


def address_of(view: memoryview) -> int:
    with ffi.from_buffer(view) as memory:
        return int(ffi.cast("uintptr_t", memory))
