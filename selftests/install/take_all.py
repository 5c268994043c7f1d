# SPDX-License-Identifier: GPL-2.0
"""take_all.py BUCKET CALLERS: take turns for ever, and tell the host of each."""

import os
import sys
import termios
import threading


def call() -> None:
    bucket = os.open(f"/dev/leaky.d/{sys.argv[1]}", os.O_WRONLY)
    while True:
        os.write(bucket, b"\n")
        os.write(1, b"# turn\n")
        # So a power cut hides at most one turn of each caller from the host.
        termios.tcdrain(1)


for _ in range(int(sys.argv[2])):
    threading.Thread(target=call).start()
