# SPDX-License-Identifier: GPL-2.0
"""Listeners and options."""

import errno
import mmap

import pytest
from helpers import ADDRESS, PAGE, count, fails

from xrma import Options


def test_a_closed_listener_frees_its_port(context):
    with context.listen(ADDRESS) as listener:
        context.connect(ADDRESS, listener.port)
        with fails(errno.EADDRINUSE, "the port is taken"):
            context.listen(ADDRESS, listener.port)
    with pytest.raises(ConnectionRefusedError, match="nobody is listening there"):
        context.connect(ADDRESS, listener.port)
    assert context.listen(ADDRESS, listener.port).port == listener.port


def test_a_secret_admits_those_who_know_it(context):
    secret = b"\0" + b"s" * 63
    port = context.listen(options=Options(secret=secret)).port
    context.connect(ADDRESS, port, Options(secret=secret))
    with fails(errno.EKEYREJECTED, "secrets differ"):
        context.connect(ADDRESS, port, Options(secret=secret[:-1]))
    assert "sss" not in repr(Options(secret=secret))


def test_fabric_options_choose_the_link(context):
    port = context.listen().port
    for options in Options(device="rxe0", traffic_class=32), Options(rdma=True, service_level=1):
        links = count("links")
        context.connect(ADDRESS, port, options)
        assert count("links") > links
    with fails(errno.ENODEV, "no RDMA device"):
        context.connect(ADDRESS, port, Options(device="absent0"))


def test_zero_copy_refuses_what_cannot_be_pinned(context):
    port = context.listen().port
    key = context.export(b"x" * PAGE).key
    window = context.attach(context.export(mmap.mmap(-1, PAGE), writable=True).key, writable=True)
    context.connect(ADDRESS, port, Options(rdma=True)).get(window.view, key)
    assert window.view == b"x" * PAGE
    with fails(errno.EMEDIUMTYPE, "strict zero-copy refused the get"):
        context.connect(ADDRESS, port, Options(rdma=True, zero_copy=True)).get(window.view, key)


def test_pin_pins_at_once(context):
    context.export(mmap.mmap(-1, PAGE))
    assert count("pinned_bytes") == 0
    context.export(mmap.mmap(-1, PAGE), pin=True)
    assert count("pinned_bytes") == PAGE
