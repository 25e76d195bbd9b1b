# SPDX-License-Identifier: LGPL-2.1-or-later
"""The operations of an endpoint, described once for blocking calls and for asyncio."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Generic, TypeVar

from ._arguments import integer
from ._buffer import Buffer
from ._key import Key
from ._native import lib
from ._operation import Operation

# What a call returns in place of None, of an int and of a Message
Done = TypeVar("Done")
Value = TypeVar("Value")
Received = TypeVar("Received")


class Calls(ABC, Generic[Done, Value, Received]):
    """Offsets and sizes are in bytes, and timeouts in seconds."""

    # The module's number for the endpoint. Unlike a pointer, it is safe to use after a close.
    _number: int

    @abstractmethod
    def _run(self, operation: Operation) -> Done: ...

    @abstractmethod
    def _run_for_value(self, operation: Operation) -> Value: ...

    @abstractmethod
    def _run_for_message(self, operation: Operation) -> Received: ...

    def put(
        self,
        buffer: Buffer,
        key: Key,
        offset: int = 0,
        *,
        notify: int | None = None,
        timeout: float | None = None,
    ) -> Done:
        """Write the whole buffer into the region. `notify` reaches the peer after the bytes."""
        operation = Operation(lib.XRMA_OP_PUT, self._number, timeout)
        operation.set_region(key, offset)
        operation.set_notify(notify)
        operation.set_buffer(buffer)
        return self._run(operation)

    def get(
        self,
        buffer: Buffer,
        key: Key,
        offset: int = 0,
        *,
        notify: int | None = None,
        timeout: float | None = None,
    ) -> Done:
        """Fill the whole buffer from the region. `notify` reaches the peer after that."""
        operation = Operation(lib.XRMA_OP_GET, self._number, timeout)
        operation.set_region(key, offset)
        operation.set_notify(notify)
        operation.set_buffer(buffer)
        return self._run(operation)

    def put_blocks(
        self,
        buffer: Buffer,
        key: Key,
        *,
        block_size: int,
        remote: Iterable[int],
        local: Iterable[int] | None = None,
        notify: int | None = None,
        timeout: float | None = None,
    ) -> Done:
        """Write block `local[i]` of the buffer to block `remote[i]` of the region, for each i.

        By default `local` counts up from 0.
        """
        operation = Operation(lib.XRMA_OP_PUT, self._number, timeout)
        operation.set_notify(notify)
        operation.set_blocks(buffer, key, block_size, remote, local)
        return self._run(operation)

    def get_blocks(
        self,
        buffer: Buffer,
        key: Key,
        *,
        block_size: int,
        remote: Iterable[int],
        local: Iterable[int] | None = None,
        notify: int | None = None,
        timeout: float | None = None,
    ) -> Done:
        """Read block `remote[i]` of the region into block `local[i]` of the buffer, for each i.

        By default `local` counts up from 0.
        """
        operation = Operation(lib.XRMA_OP_GET, self._number, timeout)
        operation.set_notify(notify)
        operation.set_blocks(buffer, key, block_size, remote, local)
        return self._run(operation)

    def fetch_add(
        self, key: Key, offset: int, value: int, *, size: int = 8, timeout: float | None = None
    ) -> Value:
        """Add to the aligned word of `size` bytes, and return what it held, unsigned."""
        operation = Operation(lib.XRMA_OP_FETCH_ADD, self._number, timeout)
        operation.set_atomic(key, offset, size, value)
        return self._run_for_value(operation)

    def swap(
        self, key: Key, offset: int, value: int, *, size: int = 8, timeout: float | None = None
    ) -> Value:
        """Replace the aligned word of `size` bytes, and return what it held, unsigned."""
        operation = Operation(lib.XRMA_OP_SWAP, self._number, timeout)
        operation.set_atomic(key, offset, size, value)
        return self._run_for_value(operation)

    def compare_swap(
        self,
        key: Key,
        offset: int,
        expected: int,
        value: int,
        *,
        size: int = 8,
        timeout: float | None = None,
    ) -> Value:
        """Replace the word if it holds `expected`, and return what it held, unsigned."""
        operation = Operation(lib.XRMA_OP_COMPARE_SWAP, self._number, timeout)
        operation.set_atomic(key, offset, size, value, expected)
        return self._run_for_value(operation)

    def send(
        self,
        buffer: Buffer,
        *,
        tag: int | None = None,
        data: int | None = None,
        matched: bool = False,
        timeout: float | None = None,
    ) -> Done:
        """Send the buffer, with 64 bits of `data`. With `matched`, wait until a receive has it."""
        operation = Operation(lib.XRMA_OP_SEND, self._number, timeout)
        operation.set_tag(tag)
        if data is not None:
            operation.sqe.flags |= lib.XRMA_F_DATA
            operation.sqe.value = integer("data", data)
        if matched:
            operation.sqe.flags |= lib.XRMA_F_MATCHED
        operation.set_buffer(buffer)
        return self._run(operation)

    def recv(
        self,
        buffer: Buffer,
        *,
        tag: int | None = None,
        ignore: int = 0,
        timeout: float | None = None,
    ) -> Received:
        """Receive the oldest message with no tag, or with `tag` but for the bits of `ignore`."""
        operation = Operation(lib.XRMA_OP_RECV, self._number, timeout)
        operation.set_tag(tag, ignore)
        operation.set_buffer(buffer)
        return self._run_for_message(operation)

    def notify(self, value: int = 0, *, timeout: float | None = None) -> Done:
        """Send 64 bits to the peer's `wait_notify`."""
        operation = Operation(lib.XRMA_OP_NOTIFY, self._number, timeout)
        operation.sqe.value = integer("value", value)
        return self._run(operation)

    def wait_notify(self, *, timeout: float | None = None) -> Value:
        """Wait for the peer's next notification, and return its value."""
        return self._run_for_value(Operation(lib.XRMA_OP_WAIT_NOTIFY, self._number, timeout))
