# SPDX-License-Identifier: GPL-2.0
"""mpi4py_suite.py TESTS LEFT_OUT MPI: run mpi4py's tests of messages, collectives and RMA.

TESTS is the folder that has them. A line of LEFT_OUT has an MPI or "any", a pattern of test names,
and the reason. Each rank runs this, and the first prints the counts.
"""

import fnmatch
import importlib
import sys
import unittest
from collections import Counter
from pathlib import Path

from mpi4py import MPI

PATTERNS = ["test_p2p_*.py", "test_cco_*.py", "test_rma*.py"]


def cases(suite):
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            yield from cases(test)
        else:
            yield test


def shorten(folder):
    """Each test repeats itself for each kind of Python array and each type. Keep one, and two."""
    sys.path.insert(0, folder)
    kinds = importlib.import_module("arrayimpl").ArrayBackends
    del kinds[1:]
    kinds[0].TypeMap = {code: kinds[0].TypeMap[code] for code in "id"}


def main(folder, left_out, mpi):
    lines = [line.split(None, 2) for line in Path(left_out).read_text().splitlines()]
    rules = [line[1:] for line in lines if line[0] in ("any", mpi)]
    shorten(folder)
    reasons, chosen = Counter(), unittest.TestSuite()
    for pattern in PATTERNS:
        for test in cases(unittest.defaultTestLoader.discover(folder, pattern)):
            reason = next((why for names, why in rules if fnmatch.fnmatch(test.id(), names)), None)
            if reason:
                reasons[f"left out: {reason}"] += 1
            else:
                chosen.addTest(test)

    first = MPI.COMM_WORLD.rank == 0
    result = unittest.TextTestRunner(verbosity=2 if first else 0, failfast=True).run(chosen)
    if not result.wasSuccessful():
        MPI.COMM_WORLD.Abort(1)
    reasons.update(f"skipped by mpi4py: {why}" for _, why in result.skipped)
    if first:
        print(f"\n# mpi4py on {mpi}: {result.testsRun - len(result.skipped)} passed on each rank")
        for reason, count in reasons.most_common():
            print(f"#   {count} {reason}")


main(*sys.argv[1:])
