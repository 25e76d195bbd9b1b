# SPDX-License-Identifier: LGPL-2.1-or-later
"""The options of a connection."""

from dataclasses import dataclass, field

from ._arguments import c_string, integer, milliseconds
from ._errors import CData
from ._native import ffi, lib


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to listen or connect. A field that is None leaves the choice to the module."""

    device: str | None = None
    """The RDMA device, or several with commas between. It implies `rdma`."""
    rdma: bool = False
    """Use RDMA even to a peer on this host."""
    zero_copy: bool = False
    """Fail with EMEDIUMTYPE where the CPUs would have to copy."""
    secret: bytes | None = field(default=None, repr=False)
    """Up to 64 bytes. A listener with a secret admits only peers that know it."""
    traffic_class: int | None = None
    service_level: int | None = None
    connect_timeout: float | None = None
    """In seconds."""


def encode_options(options: Options | None) -> CData:
    if options is None:
        return ffi.NULL
    if not isinstance(options, Options):
        raise TypeError(f"options must be an xrma.Options, not {type(options).__name__}")
    struct = ffi.new("struct xrma_options *")
    struct.size = ffi.sizeof(struct[0])
    struct.connect_timeout_ms = milliseconds(options.connect_timeout)
    if options.rdma:
        struct.flags |= lib.XRMA_OPT_RDMA
    if options.zero_copy:
        struct.flags |= lib.XRMA_OPT_ZCOPY
    if options.traffic_class is not None:
        struct.flags |= lib.XRMA_OPT_TRAFFIC_CLASS
        struct.traffic_class = integer("traffic_class", options.traffic_class, most=255)
    if options.service_level is not None:
        struct.flags |= lib.XRMA_OPT_SERVICE_LEVEL
        struct.service_level = integer("service_level", options.service_level, most=15)
    if options.device is not None:
        device = c_string("device", options.device)
        integer("the length of device", len(device), 1, len(struct.device) - 1)
        struct.device = device
    if options.secret is not None:
        secret = bytes(memoryview(options.secret))
        integer("the length of secret", len(secret), 1, len(struct.secret))
        if not any(secret):
            raise ValueError("a secret of zeroes alone would admit every peer")
        struct.secret = list(secret)
    return struct
