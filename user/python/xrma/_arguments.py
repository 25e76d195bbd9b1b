# SPDX-License-Identifier: LGPL-2.1-or-later
"""Checks numbers and names on their way into C."""

import math
import operator

LONGEST_TIMEOUT = (2**31 - 1) // 1000


def integer(name: str, value: int, least: int = 0, most: int = 2**64 - 1) -> int:
    """Take an int, or what stands for one, such as a NumPy integer."""
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}") from None
    if not least <= number <= most:
        raise ValueError(f"{name} must be from {least} to {most}, not {number}")
    return number


def milliseconds(timeout: float | None) -> int:
    """Convert seconds. To the module 0 is no deadline, so any other timeout is at least 1."""
    if timeout is None:
        return 0
    if not 0 <= timeout <= LONGEST_TIMEOUT:
        raise ValueError(f"a timeout must be None or 0 to {LONGEST_TIMEOUT} seconds, not {timeout}")
    return max(1, math.ceil(timeout * 1000))


def c_string(name: str, text: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"{name} must be a str, not {type(text).__name__}")
    if "\0" in text:
        raise ValueError(f"{name} must not contain a null character")
    return text.encode()


def service(port: int) -> bytes:
    """Spell a port as the library takes it."""
    return b"%d" % integer("port", port, most=65535)
