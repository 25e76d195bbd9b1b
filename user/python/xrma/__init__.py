# SPDX-License-Identifier: LGPL-2.1-or-later
"""Cross-process and remote memory access. Documentation/python.md is the guide."""

from ._context import Context
from ._endpoint import AsyncEndpoint, Endpoint
from ._key import KEY_SIZE, key_length
from ._listener import Listener
from ._operation import Message
from ._options import Options
from ._region import Region
from ._window import Window

__all__ = [
    "KEY_SIZE",
    "AsyncEndpoint",
    "Context",
    "Endpoint",
    "Listener",
    "Message",
    "Options",
    "Region",
    "Window",
    "key_length",
]
