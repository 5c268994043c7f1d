# SPDX-License-Identifier: GPL-2.0
"""One guest's way to the store's servers, which can be cut."""

import contextlib
import socket
import threading
from collections.abc import Callable


def in_background(function: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=function, args=arguments, daemon=True).start()


def listen() -> socket.socket:
    return socket.create_server(("127.0.0.1", 0))


class Relay:
    """While it is cut, bytes neither pass nor fail. They arrive late, once it is mended."""

    def __init__(self) -> None:
        self.whole = threading.Event()
        self.whole.set()

    def lead_to(self, port: int) -> int:
        """Returns a new port that leads to this one."""
        listener = listen()
        in_background(self._accept, listener, port)
        return int(listener.getsockname()[1])

    def _accept(self, listener: socket.socket, port: int) -> None:
        while True:
            in_background(self._serve, listener.accept()[0], port)

    def _serve(self, guest: socket.socket, port: int) -> None:
        self.whole.wait()
        with (guest, contextlib.suppress(OSError),
              socket.create_connection(("127.0.0.1", port)) as server):
            in_background(self._copy, guest, server)
            self._copy(server, guest)

    def _copy(self, source: socket.socket, sink: socket.socket) -> None:
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65536):
                self.whole.wait()
                sink.sendall(data)
        self.whole.wait()
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_WR)
