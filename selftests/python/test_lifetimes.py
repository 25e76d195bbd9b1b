# SPDX-License-Identifier: GPL-2.0
"""Closing, garbage, fork and exit, in any order."""

import errno
import gc
import mmap
import weakref

import numpy as np
import pytest
from helpers import ADDRESS, PAGE, count, fails, python, until

import xrma


def test_an_export_keeps_its_buffer_until_it_is_closed(local):
    owned = np.full(PAGE, 7, np.uint8)
    alive = weakref.ref(owned)
    key = local.owner.export(owned).key
    del owned
    gc.collect()
    got = bytearray(PAGE)
    local.ours.get(got, key)
    assert alive() is not None
    assert got == b"\7" * PAGE
    local.owner.close()
    assert alive() is None
    assert count("regions") == 0


def test_an_exported_buffer_cannot_move(context):
    owned = bytearray(8)
    with memoryview(owned) as view:
        region = context.export(view)
    with pytest.raises(BufferError):
        owned.extend(bytes(PAGE))
    region.close()
    owned.extend(bytes(PAGE))


def test_a_traceback_does_not_hold_the_buffer(local):
    key = local.owner.export(b"x").key
    for call in (
        lambda buffer: local.ours.get(buffer, key),
        lambda buffer: local.ours.recv(buffer, timeout=0),
        lambda buffer: local.ours.get_blocks(buffer, key, block_size=PAGE, remote=[0, 0]),
    ):
        buffer = mmap.mmap(-1, PAGE)
        with pytest.raises((OSError, ValueError)) as caught:
            call(buffer)
        buffer.close()
        assert caught.traceback


def test_closed_objects_raise(local):
    region = local.owner.export(mmap.mmap(-1, PAGE))
    listener, window = local.context.listen(), local.context.attach(region.key)
    local.ours.close()
    with fails(errno.EBADF, "it is closed"):
        local.ours.get(bytearray(1), region.key)
    local.context.close()
    for call in (
        lambda: local.context.export(b"x"),
        lambda: local.context.attach(region.key),
        lambda: local.context.connect(ADDRESS, listener.port),
        local.context.listen,
        listener.accept,
        lambda: window.view,
        lambda: local.ours.put(b"x", region.key),
        local.ours.notify,
    ):
        with fails(errno.EBADF, "is closed"):
            call()
    for closed in listener, window, local.ours, local.context:
        closed.close()


def test_objects_keep_their_context_until_all_are_garbage():
    listener = xrma.Context().listen()
    endpoint = xrma.Context().connect(ADDRESS, listener.port)
    region = xrma.Context().export(mmap.mmap(-1, PAGE))
    cycle = [listener, endpoint, region, xrma.Context().attach(region.key)]
    cycle.append(cycle)
    gc.collect()
    endpoint.notify(5)
    assert listener.accept().wait_notify() == 5
    assert count("contexts") == 4
    del listener, endpoint, region, cycle
    gc.collect()
    until(lambda: count("contexts") == 0)


def test_fork_and_exit_are_quiet_with_everything_open():
    script = """
import errno, mmap, os, sys, threading, xrma

context = xrma.Context()
listener = context.listen()
ours, theirs = context.connect("127.0.0.1", listener.port), listener.accept()
key = context.export(mmap.mmap(-1, mmap.PAGESIZE), writable=True).key
window = context.attach(key)
view = window.view
ours.fetch_add(key, 0, 1)

if not os.fork():
    for call in ours.notify, lambda: ours.put(b"x", key), listener.accept, lambda: window.view:
        try:
            call()
        except OSError as error:
            print(errno.errorcode[error.errno])
    sys.exit()
print(os.wait()[1], ours.fetch_add(key, 0, 1), view[0])

def wait(call):
    try:
        call()
    except OSError:
        pass

for call in listener.accept, theirs.wait_notify:
    threading.Thread(target=wait, args=[call], daemon=True).start()
"""
    assert python(script).split() == ["EBADFD"] * 4 + ["0", "1", "2"]
