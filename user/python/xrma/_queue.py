# SPDX-License-Identifier: LGPL-2.1-or-later
"""The module's queues. Each serves one thread or one event loop at a time."""

import errno
import weakref

from ._errors import CData, checked, last_error
from ._handle import Handle
from ._native import ffi, lib
from ._operation import Operation

ENTRIES = 256


class Queue:
    """Keeps each operation, and so its buffer, for as long as the module may touch that."""

    def __init__(self, context: CData) -> None:
        self.context = context
        self._pointer = checked(lib.xrma_queue_create_wide(context, ENTRIES))
        self._reaped = ffi.new("struct xrma_wide_cqe[]", ENTRIES)
        self._pending: dict[int, Operation] = {}
        self._finalizer = weakref.finalize(self, _destroy, context, self._pointer, self._pending)
        self._finalizer.atexit = False

    def fileno(self) -> int:
        return int(lib.xrma_queue_fd(self._pointer))

    def add(self, operation: Operation) -> CData:
        """Fill the next entry, and return it."""
        entry = checked(lib.xrma_queue_next(self._pointer))
        self._pending[id(operation)] = operation
        operation.sqe.user_data = id(operation)
        entry[0] = operation.sqe[0]
        return entry

    def submit(self, operation: Operation) -> None:
        """Start an operation. After a failure the queue must be given no more."""
        entry = self.add(operation)
        if lib.xrma_submit(self._pointer) < 0:
            # The entry cannot be taken back. A blank one names no memory.
            entry[0] = ffi.new("struct xrma_sqe *")[0]
            self._pending.pop(id(operation)).release()
            raise last_error()

    def cancel(self, operation: Operation) -> None:
        """Hasten an operation's completion, unless that has come already."""
        lib.xrma_cancel(self._pointer, id(operation))

    def reap(self, *, wait: bool) -> list[Operation]:
        """Return the operations that have completed. A signal ends a wait with none."""
        count = lib.xrma_wait_wide(self._pointer, self._reaped, int(wait), ENTRIES, -1, 0)
        if count < 0 and wait and ffi.errno != errno.EINTR:
            raise last_error()
        completed = []
        for index in range(count):
            completion = self._reaped[index]
            operation = self._pending.pop(completion.cqe.user_data, None)
            if operation is not None:
                operation.completion[0] = completion
                operation.release()
                completed.append(operation)
        return completed

    def destroy(self) -> None:
        """Cancel the operations, and wait until they have ended."""
        self._finalizer()


def _destroy(context: CData, queue: CData, pending: dict[int, Operation]) -> None:
    """Free a queue, which needs its context to be referred to until then."""
    lib.xrma_queue_destroy(queue)
    for operation in pending.values():
        operation.release()


class QueuePool:
    """The queues of a context that nobody is using."""

    def __init__(self, context: Handle) -> None:
        self._context = context
        self._idle: list[Queue] = []

    def take(self) -> Queue:
        try:
            return self._idle.pop()
        except IndexError:
            pass
        return Queue(self._context.pointer)

    def give_back(self, queue: Queue) -> None:
        if not self._context.closed:
            self._idle.append(queue)

    def clear(self) -> None:
        self._idle.clear()
