# SPDX-License-Identifier: LGPL-2.1-or-later
"""Keys, which are plain bytes."""

from typing import Final, TypeAlias

from ._errors import CData
from ._native import ffi, lib

Key: TypeAlias = bytes | bytearray | memoryview

KEY_SIZE: Final[int] = ffi.sizeof("struct xrma_key")


def parse_key(key: Key) -> CData:
    """Copy a key into a struct. The module checks what it says."""
    with memoryview(key) as view:
        content = view.tobytes()
    if len(content) != KEY_SIZE:
        raise ValueError(f"a key has {KEY_SIZE} bytes, not {len(content)}")
    struct = ffi.new("struct xrma_key *")
    ffi.memmove(struct, content, KEY_SIZE)
    return struct


def key_length(key: Key) -> int:
    """Return the length in bytes of the region that a key names."""
    return int(lib.xrma_key_length(parse_key(key)))
