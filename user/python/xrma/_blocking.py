# SPDX-License-Identifier: LGPL-2.1-or-later
"""Runs an operation to its end in the calling thread, in a way that a signal can interrupt.

Python runs a signal's handler as soon as the library returns. If that raises nothing, the wait
goes on.
"""

import errno
import time

from ._arguments import milliseconds
from ._native import lib
from ._operation import Operation
from ._session import Session

MESSAGES = (lib.XRMA_OP_SEND, lib.XRMA_OP_RECV, lib.XRMA_OP_NOTIFY, lib.XRMA_OP_WAIT_NOTIFY)


def run(session: Session, operation: Operation) -> None:
    if operation.sqe.opcode in MESSAGES:
        _run_message(session, operation)
    else:
        _run_transfer(session, operation)


def _run_message(session: Session, operation: Operation) -> None:
    """Use the library's blocking call, which a signal interrupts only where nothing is lost."""
    sqe, cqe = operation.sqe, operation.completion.cqe
    end = time.monotonic() + sqe.timeout_ms / 1000
    try:
        context = session.handle.pointer
        while lib.xrma_run_wide(context, sqe, operation.completion) and cqe.status == -errno.EINTR:
            if not sqe.timeout_ms:
                continue
            left = end - time.monotonic()
            if left <= 0:
                cqe.status = -errno.ETIMEDOUT
                break
            sqe.timeout_ms = milliseconds(left)
    finally:
        operation.release()
    operation.check(context)


def _run_transfer(session: Session, operation: Operation) -> None:
    """Use a queue, since no handled signal interrupts a blocking put, get or atomic."""
    try:
        queue = session.queues.take()
    except OSError:
        operation.release()
        raise
    try:
        queue.add(operation)
        while not queue.reap(wait=True):
            pass
    except BaseException:
        queue.destroy()
        raise
    session.queues.give_back(queue)
    operation.check(queue.context)
