# SPDX-License-Identifier: GPL-2.0
"""Operations as coroutines."""

import asyncio
import errno
import gc
import os
import weakref

import numpy as np
import pytest
from helpers import LONG, SYSFS, fails

from xrma import Message


async def started(coroutine):
    task = asyncio.create_task(coroutine)
    await asyncio.sleep(0)
    assert not task.done()
    return task


def test_one_loop_serves_both_ends(pair):
    owned = np.arange(4, dtype=np.uint64)
    key = pair.owner.export(owned, writable=True).key
    ours, theirs = pair.ours.aio, pair.theirs.aio

    async def main():
        sent, got = os.urandom(LONG), bytearray(LONG)
        results = await asyncio.gather(theirs.recv(got, tag=3), ours.send(sent, tag=3, data=1))
        assert (results, got) == ([Message(LONG, 3, 1), None], sent)

        notified = await started(theirs.wait_notify())
        await ours.put(np.uint64([9]), key, notify=6)
        assert await notified == 6
        assert await ours.fetch_add(key, 8, 10) == 1
        words = np.zeros(2, np.uint64)
        await ours.get_blocks(words, key, block_size=8, remote=[1, 0])
        assert words.tolist() == [11, 9]
        with fails(errno.ERANGE, "outside the region"):
            await ours.get(words, key, 32)
        with pytest.raises(TimeoutError):
            await theirs.recv(got, timeout=0.01)

    asyncio.run(main())


def test_more_operations_than_a_queue_holds(local):
    async def main():
        receives = [local.theirs.aio.recv(bytearray()) for _ in range(520)]
        received = asyncio.gather(*receives)
        await asyncio.sleep(0)
        await asyncio.gather(*(local.ours.aio.send(b"", data=n) for n in range(len(receives))))
        assert [message.data for message in await received] == list(range(len(receives)))

    asyncio.run(main())


def test_a_buffer_lives_as_long_as_its_operation(pair):
    async def main():
        buffer = np.zeros(LONG, np.uint8)
        alive = weakref.ref(buffer)
        task = await started(pair.ours.aio.send(buffer))
        del buffer
        gc.collect()
        assert alive() is not None
        await pair.theirs.aio.recv(bytearray(LONG))
        await task
        assert alive() is None

    asyncio.run(main())


def test_a_cancelled_receive_takes_nothing(pair):
    async def main():
        buffer = bytearray(1)
        task = await started(pair.theirs.aio.recv(buffer))
        with pytest.raises(BufferError):
            buffer.append(0)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        buffer.append(0)
        await pair.ours.aio.send(b"x")
        assert (await pair.theirs.aio.recv(bytearray(1))).length == 1
        assert buffer == bytes(2)

    asyncio.run(main())


def test_closing_the_context_fails_its_tasks(pair):
    async def main():
        task = await started(pair.ours.aio.recv(bytearray(1)))
        pair.context.close()
        with fails(errno.ECANCELED):
            await task

    asyncio.run(main())


def test_a_loop_can_end_with_operations_waiting(local):
    asyncio.run(started(local.theirs.aio.wait_notify()))
    local.ours.notify(4)
    assert asyncio.run(local.theirs.aio.wait_notify()) == 4


def test_a_refused_submission_never_runs(local):
    limit = SYSFS / "settings" / "user_max_queue_bytes"
    before = limit.read_text()

    async def main():
        waiting = await started(local.ours.aio.wait_notify())
        limit.write_text("1")
        try:
            with fails(errno.EDQUOT, "user_max_queue_bytes"):
                await local.ours.aio.send(b"refused")
        finally:
            limit.write_text(before)
        local.theirs.notify(1)
        assert await waiting == 1
        await local.ours.aio.send(b"next")
        assert local.theirs.recv(bytearray(8)).length == 4

    asyncio.run(main())
