# SPDX-License-Identifier: LGPL-2.1-or-later
"""Names the extension module, which pyproject.toml has no field for."""

from setuptools import setup

setup(cffi_modules=["native.py:builder"])
