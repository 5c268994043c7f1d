# SPDX-License-Identifier: GPL-2.0
"""Take every turn that the named bucket has free, and print how many."""

import contextlib
import sys

import leaky

bucket = leaky.Bucket(sys.argv[1])
taken = 0
with contextlib.suppress(leaky.NotFree):
    while taken < 100:
        with bucket.turn(timeout=0):
            taken += 1
print(taken)
