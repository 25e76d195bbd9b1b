# SPDX-License-Identifier: GPL-2.0
"""Windows and their views."""

import errno
import gc
import mmap
import os
import signal

import numpy as np
import pytest
from helpers import PAGE, count, fails, until

import xrma


@pytest.fixture
def owned():
    return mmap.mmap(-1, 2 * PAGE)


def test_stores_show_on_both_sides(context, owned):
    key = context.export(owned, writable=True).key
    with context.attach(key, PAGE + 8, writable=True) as window:
        assert len(window.view) == PAGE - 8
        window.view[0] = 1
        owned[PAGE + 9] = 2
        assert owned[PAGE + 8 : PAGE + 10] == window.view[:2] == b"\1\2"
    assert len(context.attach(key, 0, 10).view) == 10


def test_a_read_only_window_refuses_stores(context, owned):
    key = context.export(owned).key
    view = context.attach(key).view
    with pytest.raises(TypeError, match="read-only"):
        view[0] = 1
    assert not np.frombuffer(view, np.uint8).flags.writeable
    with fails(errno.EACCES):
        context.attach(key, writable=True)


def test_a_view_outlives_its_window_and_context(context, owned):
    key = context.export(owned).key
    with xrma.Context() as attacher, attacher.attach(key) as window:
        tail = np.frombuffer(window.view, np.uint8)[PAGE:]
    with fails(errno.EBADF, "the window is closed"):
        _ = window.view
    del attacher, window
    gc.collect()
    owned[PAGE] = 9
    assert (tail[0], count("windows")) == (9, 1)
    del tail
    until(lambda: count("windows") == 0)


def test_bad_ranges_are_refused(context, owned):
    with fails(errno.ERANGE, "outside the region"):
        context.attach(context.export(owned).key, PAGE, 2 * PAGE)
    with fails(errno.EDOM, "a window maps whole pages"):
        context.attach(context.export(memoryview(owned)[1:]).key)


def test_a_lingering_window_outlives_a_killed_owner(context):
    reader, writer = os.pipe()
    pid = os.fork()
    if not pid:
        try:
            owned = mmap.mmap(-1, PAGE)
            owned[:4] = b"kept"
            region = xrma.Context().export(owned, linger=True)
            os.write(writer, region.key)
            signal.pause()
        finally:
            os._exit(1)
    os.close(writer)
    view = context.attach(os.read(reader, xrma.KEY_SIZE)).view
    os.close(reader)
    assert view[:4] == b"kept"
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)
    assert view[:4] == b"kept"
