# SPDX-License-Identifier: LGPL-2.1-or-later
"""Turns the library's failures into exceptions."""

from typing import Any, TypeAlias

from ._native import ffi, lib

CData: TypeAlias = Any
"""A pointer or an array of cffi's."""


def last_error() -> OSError:
    """Describe the calling thread's last failed call."""
    return OSError(ffi.errno, ffi.string(lib.xrma_error()).decode())


def checked(pointer: CData) -> CData:
    """Pass on what a call has returned, unless it is NULL."""
    if not pointer:
        raise last_error()
    return pointer
