# SPDX-License-Identifier: GPL-2.0
"""What the tests share, other than fixtures."""

import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

ADDRESS = os.environ["XRMA_TEST_ADDR"]
PAGE = os.sysconf("SC_PAGESIZE")
# A message of this length stays with its sender until a receive fetches it.
LONG = 65536
# So many unread notifications make the next one wait.
RECV_DEPTH = 64
SYSFS = Path("/sys/class/misc/xrma")


def count(kind):
    return int((SYSFS / "objects" / kind).read_text())


def until(condition):
    end = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < end, "the state was never reached"
        time.sleep(0.005)


def sleeps_in_xrma(thread):
    return "xrma" in Path(f"/proc/self/task/{thread.native_id}/wchan").read_text()


@contextmanager
def fails(number, sentence=None):
    with pytest.raises(OSError, match=sentence) as caught:
        yield
    assert caught.value.errno == number


@contextmanager
def once_waiting(action):
    """Act from a second thread when this one sleeps in the module, so only if the GIL is free."""
    waiter = threading.current_thread()

    def act():
        until(lambda: sleeps_in_xrma(waiter))
        action()

    thread = threading.Thread(target=act)
    thread.start()
    try:
        yield
    finally:
        thread.join()


def python(script):
    """Run a script in an interpreter of its own, and return what it prints."""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout
