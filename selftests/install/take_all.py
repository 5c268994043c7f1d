# SPDX-License-Identifier: GPL-2.0
"""take_all.py BUCKET CALLERS [TURNS]: take turns for ever, and tell the host of each.

It starts when its input ends. After TURNS turns it asks the host to cut the power, and goes on.
"""

import os
import sys
import termios
import threading

name = sys.argv[1]
taken = threading.Semaphore(0)


def call() -> None:
    bucket = os.open(f"/dev/leaky.d/{name}", os.O_WRONLY)
    while True:
        os.write(bucket, b"\n")
        os.write(1, f"# turn of {name}\n".encode())
        # So a power cut hides at most one turn of each caller from the host.
        termios.tcdrain(1)
        taken.release()


sys.stdin.read()
for _ in range(int(sys.argv[2])):
    threading.Thread(target=call).start()
if sys.argv[3:]:
    for _ in range(int(sys.argv[3])):
        if not taken.acquire(timeout=30):
            break
    os.write(1, b"# cut the power\n")
