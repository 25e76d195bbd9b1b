# SPDX-License-Identifier: LGPL-2.1-or-later
"""One operation, from its submission to its completion."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass

from ._arguments import integer, milliseconds
from ._buffer import Buffer, address_of, borrow
from ._errors import CData, last_error
from ._key import Key, parse_key
from ._native import ffi, lib


@dataclass(frozen=True)
class Message:
    """What a receive has met. `tag` and `data` are None if the sender gave none."""

    length: int
    tag: int | None
    data: int | None


class Operation:
    """A submission, the memory that it names, and room for its completion."""

    def __init__(self, opcode: int, endpoint: int, timeout: float | None) -> None:
        self.sqe = ffi.new("struct xrma_sqe *")
        self.sqe.opcode = opcode
        self.sqe.ep = endpoint
        self.sqe.timeout_ms = milliseconds(timeout)
        self.completion = ffi.new("struct xrma_wide_cqe *")
        self._view: memoryview | None = None

    def set_region(self, key: Key, offset: int) -> None:
        struct = parse_key(key)
        self.sqe.key = struct[0]
        self.sqe.offset = integer("offset", offset)

    def set_atomic(self, key: Key, offset: int, size: int, value: int, expected: int = 0) -> None:
        if size not in (4, 8):
            raise ValueError(f"size must be 4 or 8, not {size!r}")
        self.set_region(key, offset)
        self.sqe.length = size
        self.sqe.value = _word("value", value, self.sqe.length)
        self.sqe.compare = _word("expected", expected, self.sqe.length)

    def set_notify(self, value: int | None) -> None:
        if value is not None:
            self.sqe.flags |= lib.XRMA_F_NOTIFY
            self.sqe.value = integer("notify", value)

    def set_tag(self, tag: int | None, ignore: int = 0) -> None:
        if tag is not None:
            self.sqe.flags |= lib.XRMA_F_TAGGED
            self.sqe.offset = integer("tag", tag)
            self.sqe.compare = integer("ignore", ignore)
        elif ignore:
            raise ValueError("ignore needs a tag")

    def set_buffer(self, buffer: Buffer) -> int:
        """Borrow the buffer, and return its length.

        This comes after the other checks, lest a traceback keep the buffer from being closed.
        """
        writable = self.sqe.opcode in (lib.XRMA_OP_GET, lib.XRMA_OP_RECV)
        self._view = borrow(buffer, writable=writable)
        self.sqe.addr = address_of(self._view)
        self.sqe.length = self._view.nbytes
        return self._view.nbytes

    def set_blocks(
        self,
        buffer: Buffer,
        key: Key,
        block_size: int,
        remote: Iterable[int],
        local: Iterable[int] | None,
    ) -> None:
        struct = parse_key(key)
        size = integer("block_size", block_size, least=1)
        theirs = _block_numbers("remote", remote)
        ours = _block_numbers("local", range(len(theirs)) if local is None else local)
        if len(ours) != len(theirs):
            raise ValueError(f"remote has {len(theirs)} blocks, and local has {len(ours)}")
        integer("the offset of each remote block", max(theirs, default=0) * size)
        last = max(ours, default=-1)
        length = self.set_buffer(buffer)
        if (last + 1) * size > length:
            self.release()
            raise ValueError(f"local block {last} does not fit in the buffer's {length} bytes")

        self._extents = ffi.new("struct xrma_extent[]", len(theirs))
        lib.describe_blocks(
            self._extents,
            len(theirs),
            self.sqe.addr,
            size,
            ffi.from_buffer("uint64_t[]", ours),
            ffi.from_buffer("uint64_t[]", theirs),
            struct,
        )
        self.sqe.flags |= lib.XRMA_F_SCATTER
        self.sqe.addr = int(ffi.cast("uintptr_t", self._extents))
        self.sqe.length = len(theirs)

    def release(self) -> None:
        """Give the buffer back, once the module has finished with it."""
        if self._view is not None:
            self._view.release()

    def check(self, context: CData) -> None:
        """Raise the failure that the completion reports."""
        cqe = self.completion.cqe
        if cqe.status:
            lib.xrma_check(context, ffi.addressof(cqe))
            raise last_error()

    def value(self) -> int:
        return int(self.completion.cqe.value)

    def message(self) -> Message:
        met = self.completion.message
        return Message(
            length=self.value(),
            tag=met.tag if met.flags & lib.XRMA_F_TAGGED else None,
            data=met.data if met.flags & lib.XRMA_F_DATA else None,
        )


def _word(name: str, value: int, size: int) -> int:
    """Take a signed or an unsigned number of `size` bytes, and return it unsigned."""
    modulus = 1 << 8 * size
    return integer(name, value, -modulus // 2, modulus - 1) % modulus


def _block_numbers(name: str, numbers: Iterable[int]) -> "array[int]":
    try:
        return array("Q", list(numbers))
    except OverflowError:
        raise ValueError(f"{name} has a block number that is negative or too large") from None
    except TypeError as error:
        raise TypeError(f"{name} must be a sequence of integers: {error}") from None
