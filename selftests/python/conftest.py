# SPDX-License-Identifier: GPL-2.0
"""Two contexts of one process, which are connected locally or over RDMA."""

import gc
from types import SimpleNamespace

import pytest
from helpers import ADDRESS, count, until

import xrma


@pytest.fixture(scope="session", autouse=True)
def _quick_collections():
    """Spare each collection the objects of pytest and NumPy."""
    gc.freeze()


@pytest.fixture(autouse=True)
def _nothing_is_left():
    yield
    gc.collect()
    until(lambda: not any(map(count, ("contexts", "regions", "windows", "endpoints"))))


@pytest.fixture
def context():
    with xrma.Context() as context:
        yield context


def connect(rdma):
    with xrma.Context() as owner, xrma.Context() as context:
        with owner.listen() as listener:
            ours = context.connect(ADDRESS, listener.port, xrma.Options(rdma=rdma))
            theirs = listener.accept()
        pair = SimpleNamespace(owner=owner, context=context, ours=ours, theirs=theirs)
        yield pair
        vars(pair).clear()


@pytest.fixture(params=["local", "rdma"])
def pair(request):
    yield from connect(request.param == "rdma")


@pytest.fixture
def local():
    yield from connect(False)
