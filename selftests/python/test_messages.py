# SPDX-License-Identifier: GPL-2.0
"""Messages, tags and notifications."""

import errno
import os

import pytest
from helpers import LONG, fails, once_waiting, until

from xrma import Message


def test_messages_arrive_in_order(pair):
    got = bytearray(8)
    pair.ours.send(b"first")
    pair.ours.send(b"", data=0)
    assert pair.theirs.recv(got) == Message(length=5, tag=None, data=None)
    assert pair.theirs.recv(got) == Message(length=0, tag=None, data=0)
    assert got == b"first\0\0\0"


@pytest.mark.parametrize(("length", "matched"), [(LONG, False), (3, True)])
def test_a_send_waits_for_its_receive(pair, length, matched):
    sent, got = os.urandom(length), bytearray(length)
    with once_waiting(lambda: pair.theirs.recv(got, tag=1)):
        pair.ours.send(sent, tag=1, matched=matched)
    assert got == sent
    with pytest.raises(TimeoutError):
        pair.ours.send(sent, tag=1, matched=matched, timeout=0.01)


def test_tags_choose_the_message(pair):
    got = bytearray(1)
    pair.ours.send(b"a", tag=0x105, data=9)
    pair.ours.send(b"b", tag=0)
    pair.ours.send(b"c")
    assert (pair.theirs.recv(got), got) == (Message(1, None, None), b"c")
    assert (pair.theirs.recv(got, tag=0), got) == (Message(1, 0, None), b"b")
    assert (pair.theirs.recv(got, tag=0x100, ignore=0xFF), got) == (Message(1, 0x105, 9), b"a")


def test_peek_leaves_the_message(pair):
    assert pair.theirs.peek(tag=4) is None
    pair.ours.send(b"abc", tag=4)
    until(lambda: pair.theirs.peek(tag=4))
    assert pair.theirs.peek(tag=5) is None
    assert pair.theirs.peek(tag=5, ignore=1) == Message(3, 4, None)
    assert pair.theirs.recv(bytearray(3), tag=4) == Message(3, 4, None)
    assert pair.theirs.peek(tag=4) is None


def test_a_short_receive_leaves_an_untagged_message(pair):
    pair.ours.send(b"hello")
    with fails(errno.EMSGSIZE, "the receive met 5 bytes"):
        pair.theirs.recv(bytearray(4))
    assert pair.theirs.recv(bytearray(5)).length == 5


def test_what_was_sent_before_a_close_arrives(pair):
    pair.ours.notify(3)
    pair.ours.send(b"bye", tag=1)
    pair.context.close()
    assert pair.theirs.recv(bytearray(3), tag=1).length == 3
    assert pair.theirs.wait_notify() == 3
    with pytest.raises(ConnectionResetError, match="the peer has disconnected"):
        pair.theirs.recv(bytearray(3))
