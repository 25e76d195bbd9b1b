# SPDX-License-Identifier: GPL-2.0
"""Bad arguments are refused, with their names."""

import math

import numpy as np
import pytest
from helpers import ADDRESS

from xrma import Options


def test_unfit_buffers(local):
    key = local.owner.export(bytes(64)).key
    for buffer, error, sentence in (
        ("text", TypeError, "bytes-like object is required"),
        (b"constant", TypeError, "read-only"),
        (np.zeros(8)[::2], ValueError, "not C-contiguous"),
        (np.zeros((2, 2), order="F"), ValueError, "not C-contiguous"),
        (np.array([None]), TypeError, "references to Python objects"),
        (np.zeros(1, [("a", "u8"), ("b", object)]), TypeError, "references to Python objects"),
    ):
        with pytest.raises(error, match=sentence):
            local.ours.get(buffer, key)
        with pytest.raises(error, match=sentence):
            local.ours.recv(buffer)
        with pytest.raises(error, match=sentence):
            local.owner.export(buffer, writable=True)


def test_bad_operations(local):
    ours, buffer = local.ours, bytearray(8)
    key = local.owner.export(bytearray(64), writable=True).key

    def blocks(block_size=4, **tables):
        ours.get_blocks(buffer, key, block_size=block_size, **tables)

    for call, error, sentence in (
        (lambda: ours.get(buffer, key[1:]), ValueError, "a key has 64 bytes, not 63"),
        (lambda: ours.get(buffer, key, -1), ValueError, "offset must be from 0"),
        (lambda: ours.get(buffer, key, 1.0), TypeError, "offset must be an integer"),
        (lambda: ours.put(buffer, key, notify=2**64), ValueError, "notify must be from 0"),
        (lambda: ours.recv(buffer, timeout=-1), ValueError, "a timeout must be"),
        (lambda: ours.recv(buffer, timeout=math.nan), ValueError, "a timeout must be"),
        (lambda: ours.recv(buffer, ignore=1), ValueError, "ignore needs a tag"),
        (lambda: ours.swap(key, 0, 1, size=2), ValueError, "size must be 4 or 8"),
        (lambda: ours.swap(key, 0, 2**32, size=4), ValueError, "value must be from"),
        (lambda: blocks(0, remote=[0]), ValueError, "block_size must be from 1"),
        (lambda: blocks(remote=[-1]), ValueError, "remote has a block number that is negative"),
        (lambda: blocks(remote=[0.5]), TypeError, "remote must be a sequence of integers"),
        (lambda: blocks(remote=[2**62]), ValueError, "the offset of each remote block"),
        (lambda: blocks(remote=[0], local=[2]), ValueError, "local block 2 does not fit"),
        (lambda: blocks(remote=[0], local=[2**62]), ValueError, "does not fit"),
        (lambda: blocks(remote=[0, 1], local=[0]), ValueError, "remote has 2 blocks"),
    ):
        with pytest.raises(error, match=sentence):
            call()


def test_bad_connections(context):
    for arguments, error, sentence in (
        ((None, 1), TypeError, "host must be a str"),
        ((ADDRESS + "\0x", 1), ValueError, "null character"),
        ((ADDRESS, 65536), ValueError, "port must be from 0 to 65535"),
        ((ADDRESS, 1, {}), TypeError, "must be an xrma.Options"),
        ((ADDRESS, 1, Options(secret=b"")), ValueError, "the length of secret"),
        ((ADDRESS, 1, Options(secret=b"s" * 65)), ValueError, "the length of secret"),
        ((ADDRESS, 1, Options(secret=bytes(8))), ValueError, "would admit every peer"),
        ((ADDRESS, 1, Options(device="d" * 256)), ValueError, "the length of device"),
        ((ADDRESS, 1, Options(service_level=16)), ValueError, "service_level must be"),
    ):
        with pytest.raises(error, match=sentence):
            context.connect(*arguments)
