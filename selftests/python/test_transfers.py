# SPDX-License-Identifier: GPL-2.0
"""Puts, gets, blocks and atomics."""

import array
import ctypes
import errno
import mmap
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import PAGE, fails

import xrma


def test_get_and_put_move_bytes_at_an_offset(pair):
    owned = bytearray(os.urandom(3 * PAGE))
    key = pair.owner.export(owned, writable=True).key
    assert type(key) is bytes
    assert (len(key), xrma.key_length(key)) == (xrma.KEY_SIZE, len(owned))

    got = bytearray(2 * PAGE)
    pair.ours.get(got, key, 5)
    assert got == owned[5 : 5 + len(got)]
    expected = owned[:7] + b"hello" + owned[12:]
    pair.ours.put(b"hello", key, np.int64(7), notify=2**64 - 1)
    assert pair.theirs.wait_notify() == 2**64 - 1
    assert owned == expected


def test_every_kind_of_buffer_is_used_in_place(pair):
    content = os.urandom(64)
    key = pair.owner.export(content).key
    for buffer in (
        bytearray(64),
        memoryview(bytearray(100))[3:67],
        array.array("d", [0] * 8),
        mmap.mmap(-1, 64),
        (ctypes.c_int * 16)(),
        np.zeros((3, 4, 8), np.float16)[1],
        np.zeros(8, [("Offset", "u4"), ("x", "f4")]),
    ):
        pair.ours.get(buffer, key)
        assert bytes(buffer) == content
    pair.ours.get(bytearray(), key)


def test_an_export_shows_later_stores(pair):
    owned, got = np.zeros(4), np.zeros(4)
    key = pair.owner.export(owned).key
    owned[:] = 1, 2, 3, 4
    pair.ours.get(got, key)
    assert got.tolist() == [1, 2, 3, 4]


def test_blocks_go_where_the_tables_say(pair):
    owned = np.arange(50 * 30, dtype=np.uint32).reshape(50, 30)
    key = pair.owner.export(owned, writable=True).key
    remote = np.array([49, 0, 17, 17], np.int32)
    ours = np.zeros((6, 30), np.uint32)

    pair.ours.get_blocks(ours, key, block_size=120, remote=remote, notify=4)
    assert pair.theirs.wait_notify() == 4
    assert (ours[:4] == owned[remote]).all()
    assert not ours[4:].any()
    pair.ours.get_blocks(ours, key, block_size=120, remote=[3, 9], local=[5, 4])
    assert (ours[[5, 4]] == owned[[3, 9]]).all()

    expected = owned.copy()
    expected[[20, 2]] = ours[[0, 5]]
    pair.ours.put_blocks(ours, key, block_size=120, remote=(20, 2), local=(0, 5))
    pair.ours.put_blocks(ours, key, block_size=120, remote=[])
    assert (owned == expected).all()


@pytest.mark.parametrize("size", [4, 8])
def test_atomics_return_the_old_word(pair, size):
    words = np.array([7, 10, 7], f"u{size}")
    key = pair.owner.export(words, writable=True).key
    assert pair.ours.fetch_add(key, size, -3, size=size) == 10
    assert pair.ours.swap(key, size, -1, size=size) == 7
    assert pair.ours.compare_swap(key, size, 5, 6, size=size) == 2 ** (8 * size) - 1
    assert pair.ours.compare_swap(key, size, -1, 42, size=size) == 2 ** (8 * size) - 1
    assert words.tolist() == [7, 42, 7]


def test_threads_share_an_endpoint(pair):
    key = pair.owner.export(np.zeros(1, np.uint64), writable=True).key
    with ThreadPoolExecutor(4) as pool:
        olds = pool.map(lambda _: pair.ours.fetch_add(key, 0, 1), range(100))
        assert sorted(olds) == list(range(100))


def test_failures_have_the_errno_and_the_sentence(pair):
    region = pair.owner.export(bytes(16))
    key, got = region.key, bytearray(8)
    pair.ours.get(got, key, 8)
    with fails(errno.ERANGE, "the get failed: the range is outside the region"):
        pair.ours.get(got, key, 9)
    with fails(errno.ERANGE, r"at extents\[1\]"):
        pair.ours.get_blocks(got, key, block_size=4, remote=[3, 4])
    with pytest.raises(PermissionError, match="not exported with that right"):
        pair.ours.put(got, key)
    with fails(errno.EBADMSG, "is not a key"):
        pair.ours.get(got, bytes(xrma.KEY_SIZE))
    region.close()
    with fails(errno.EKEYREVOKED, "the key has been revoked"):
        pair.ours.get(got, key)
