#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""Asks a device that takes one command at a time, and needs rest after each answer.

    leaky create meter --gap 200ms
    ./serial_line.py /dev/ttyUSB0 COMMAND...
"""

import os
import select
import sys
import termios
import tty

import leaky

ANSWER_TIMEOUT = 30

meter = leaky.Bucket("meter")


def read_line(port: int) -> bytes:
    line = b""
    while not line.endswith(b"\n"):
        ready = select.select([port], [], [], ANSWER_TIMEOUT)[0]
        if not ready or not (more := os.read(port, 256)):
            sys.exit("the device did not answer")
        line += more
    return line


# The lease covers the whole exchange, and the rest counts from its end.
@meter.turn()
def ask(port: int, command: str) -> str:
    # This also drops any answer that a caller who died left unread.
    tty.setraw(port, termios.TCSAFLUSH)
    os.write(port, f"{command}\r\n".encode())
    return read_line(port).decode(errors="backslashreplace").strip()


port = os.open(sys.argv[1], os.O_RDWR | os.O_NOCTTY)
for command in sys.argv[2:]:
    print(ask(port, command))
