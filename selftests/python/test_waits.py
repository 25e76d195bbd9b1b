# SPDX-License-Identifier: GPL-2.0
"""What ends each wait: Ctrl-C, a timeout, or a close. Other signals do not."""

import errno
import signal
import threading
from contextlib import contextmanager

import pytest
from helpers import ADDRESS, LONG, RECV_DEPTH, fails, once_waiting

import xrma

# An address on the guest's own network that nobody has
SILENT = ADDRESS.rpartition(".")[0] + ".99"


@pytest.fixture(params=["accept", "recv", "send", "notify", "wait_notify", "get"])
def wait(request, pair):
    """A call that waits until something ends it, and the object that it waits on."""
    name, ours = request.param, pair.ours
    if name == "accept":
        listener = pair.context.listen()
        return listener.accept, listener
    if name in ("notify", "get"):
        for _ in range(RECV_DEPTH):
            ours.notify()
    key = pair.owner.export(b"x").key
    calls = {
        "recv": lambda **timeout: ours.recv(bytearray(1), **timeout),
        "send": lambda **timeout: ours.send(bytes(LONG), **timeout),
        "notify": ours.notify,
        "wait_notify": ours.wait_notify,
        "get": lambda **timeout: ours.get(bytearray(1), key, notify=0, **timeout),
    }
    return calls[name], ours


def send_signal(number):
    signal.pthread_kill(threading.main_thread().ident, number)


@contextmanager
def handling(number, handler):
    before = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, before)


@contextmanager
def ctrl_c():
    with (
        handling(signal.SIGINT, signal.default_int_handler),
        once_waiting(lambda: send_signal(signal.SIGINT)),
    ):
        yield


@contextmanager
def ticking():
    """Handle a timer's signal throughout, and check that it has come."""
    ticks = []
    with handling(signal.SIGALRM, lambda *_: ticks.append(None)):
        signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    assert ticks


def test_ctrl_c_then_a_timeout_then_a_close(wait, pair):
    call, waited_on = wait
    with ctrl_c(), pytest.raises(KeyboardInterrupt):
        call()
    with ticking(), pytest.raises(TimeoutError, match="the deadline passed"):
        call(timeout=0.1)
    number = errno.EBADF if isinstance(waited_on, xrma.Listener) else errno.ECANCELED
    with once_waiting(pair.context.close), fails(number):
        call()


def test_a_connect_ends_by_ctrl_c_or_its_timeout(context):
    with ctrl_c(), pytest.raises(KeyboardInterrupt):
        context.connect(SILENT, 1, xrma.Options(connect_timeout=3600))
    with ticking(), pytest.raises(TimeoutError):
        context.connect(SILENT, 1, xrma.Options(connect_timeout=0.1))


def test_a_wait_goes_on_after_a_handler(pair):
    with (
        handling(signal.SIGUSR1, lambda *_: pair.theirs.notify(8)),
        once_waiting(lambda: send_signal(signal.SIGUSR1)),
    ):
        assert pair.ours.wait_notify() == 8


def test_an_interrupted_send_is_never_delivered(pair):
    with ctrl_c(), pytest.raises(KeyboardInterrupt):
        pair.ours.send(bytes(LONG))
    pair.ours.send(b"next")
    assert pair.theirs.recv(bytearray(LONG)).length == 4
