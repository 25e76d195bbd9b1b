# SPDX-License-Identifier: LGPL-2.1-or-later
"""One host serves a paged KV cache, and another fetches 1,000 scattered blocks in one call.

python3 kvcache.py PORT         serves the cache
python3 kvcache.py PORT HOST    fetches from it
"""

import sys

import numpy as np

import xrma

BLOCKS = 2048
FETCHED = 1000
SHAPE = (2, 16, 4, 128)  # of a block: keys and values, tokens, heads, dimensions


def serve(context: xrma.Context, port: int) -> None:
    cache = np.empty((BLOCKS, *SHAPE), np.float16)
    for number, block in enumerate(cache):
        block.fill(number)
    # The blocks that hold one request's tokens, in order
    table = np.random.default_rng().choice(BLOCKS, FETCHED, replace=False).astype("<u4")

    with context.export(cache) as region, context.listen(port=port) as listener:
        print(f"serving {BLOCKS} blocks on port {listener.port}", flush=True)
        with listener.accept() as peer:
            peer.send(region.key)
            peer.send(table)
            print(f"the peer has fetched {peer.wait_notify()} blocks")


def fetch(context: xrma.Context, port: int, host: str) -> None:
    key = bytearray(xrma.KEY_SIZE)
    table = np.empty(FETCHED, "<u4")
    blocks = np.empty((FETCHED, *SHAPE), np.float16)

    with context.connect(host, port) as owner:
        owner.recv(key)
        owner.recv(table)
        owner.get_blocks(blocks, key, block_size=blocks[0].nbytes, remote=table, notify=FETCHED)
    if not all((block == number).all() for block, number in zip(blocks, table, strict=True)):
        sys.exit("kvcache: a block has the wrong contents")
    print(f"fetched {FETCHED} blocks, {blocks.nbytes} bytes, and all are right")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3) or not sys.argv[1].isdecimal():
        sys.exit("usage: kvcache.py PORT [HOST]")
    try:
        with xrma.Context() as context:
            if len(sys.argv) == 2:
                serve(context, int(sys.argv[1]))
            else:
                fetch(context, int(sys.argv[1]), sys.argv[2])
    except (OSError, ValueError) as error:
        sys.exit(f"kvcache: {error}")
