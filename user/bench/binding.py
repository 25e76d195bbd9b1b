# SPDX-License-Identifier: LGPL-2.1-or-later
"""What transfer.c does under the same arguments, through the Python package.

rdma get BYTES COUNT 1      MiB/s, warm, over $XRMA_TEST_ADDR
fetch                       us
"""

import mmap
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import xrma

MIB = 1 << 20
# As in work.h
KV_BLOCK = 32768
KV_BLOCKS = 2000
KV_FETCHED = 1000


def buffer(length: int) -> mmap.mmap:
    """Small pages, filled with ones."""
    memory = mmap.mmap(-1, length, flags=mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_NOHUGEPAGE)
    memory.write(b"\1" * length)
    return memory


def serve(port: int, length: int) -> None:
    with xrma.Context() as context:
        endpoint = context.connect(os.environ["XRMA_TEST_ADDR"], port)
        endpoint.send(context.export(buffer(length)).key)
        with suppress(ConnectionResetError):
            endpoint.wait_notify()


@contextmanager
def owner(length: int) -> Iterator[tuple[xrma.Endpoint, bytearray]]:
    """Have another process export a buffer, and yield an endpoint to that and the key."""
    with xrma.Context() as context:
        listener = context.listen(options=xrma.Options(rdma=True, zero_copy=True))
        if not os.fork():
            serve(listener.port, length)
            sys.exit()
        endpoint = listener.accept(timeout=60)
        key = bytearray(xrma.KEY_SIZE)
        endpoint.recv(key)
        yield endpoint, key
    os.wait()


def seconds_each(call: Callable[[], None], count: int) -> float:
    call()
    start = time.monotonic()
    for _ in range(count):
        call()
    return (time.monotonic() - start) / count


def get(length: int, count: int) -> float:
    with owner(length) as (endpoint, key):
        ours = buffer(length)
        return length / MIB / seconds_each(lambda: endpoint.get(ours, key), count)


def fetch() -> float:
    with owner(KV_BLOCKS * KV_BLOCK) as (endpoint, key):
        ours = buffer(KV_FETCHED * KV_BLOCK)
        table = [i * 1237 % KV_BLOCKS for i in range(KV_FETCHED)]
        return 1e6 * seconds_each(
            lambda: endpoint.get_blocks(ours, key, block_size=KV_BLOCK, remote=table), 1
        )


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["rdma", "get", length, count, "1"]:
            print(f"{get(int(length), int(count)):.6g}")
        case ["fetch"]:
            print(f"{fetch():.6g}")
        case _:
            sys.exit("usage: see the top of binding.py")
