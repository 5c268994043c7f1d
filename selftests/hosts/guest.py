# SPDX-License-Identifier: GPL-2.0
"""guest.py CONTROL_PORT NGINX_PORT: what each guest runs. host.py has the other end.

It answers orders, one JSON line each, and reports every turn before it uses it.
An empty line ends it.
"""

import contextlib
import itertools
import json
import os
import socket
import subprocess
import sys
import threading
import time
import traceback
from typing import Any

import leaky

control_port, nginx_port = map(int, sys.argv[1:])
control = socket.create_connection(("127.0.0.1", control_port))
control.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
sending = threading.Lock()


def send(*message: Any) -> None:
    with sending:
        control.sendall(json.dumps(message).encode() + b"\n")


def call(name: str, cost: int, turns: int | None, key: str | None = None) -> None:
    """Never asks for a turn before nginx has answered the request of the last one.

    The site that it calls, and under which it reports, is the key or else the bucket's name.
    """
    bucket, site = leaky.Bucket(name), key or name
    with (socket.create_connection(("127.0.0.1", nginx_port)) as nginx,
          nginx.makefile("rb") as answer, contextlib.suppress(leaky.Removed)):
        for _ in itertools.islice(itertools.count(), turns):
            with bucket.turn(cost, key=key) as turn:
                send("turn", site, round(turn.granted * 1e9), cost)
                nginx.sendall(f"HEAD /page HTTP/1.1\r\nHost: {site}\r\n\r\n".encode())
                if b"\r\n" not in answer:
                    raise ConnectionError("nginx did not answer")


def start_caller(*arguments: Any) -> None:
    threading.Thread(target=call, args=arguments, daemon=True).start()


def shell(command: str) -> str:
    return subprocess.check_output(command, shell=True, text=True)


def clock() -> int:
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME)


def give_up(failure: threading.ExceptHookArgs) -> None:
    traceback.print_exception(failure.exc_value)
    os._exit(1)


threading.excepthook = give_up
orders: dict[str, Any] = {"start_caller": start_caller, "shell": shell, "clock": clock}
for line in iter(control.makefile().readline, "\n"):
    order, *arguments = json.loads(line)
    send("answer", orders[order](*arguments))
