# SPDX-License-Identifier: MIT
"""Reads the events of a stream as they pass, and keeps no more than the current line."""

import zlib
from collections.abc import Callable

# The last event of the Responses API repeats the whole answer. A longer line is skipped.
LINE_MAX = 4 << 20
CHUNK = 64 << 10
GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


class EventStream:
    """Calls take() with the text of each "data:" line. A coding that it lacks shows it none."""

    def __init__(self, coding: str, take: Callable[[bytes], None]) -> None:
        self.take = take
        self.inflater = zlib.decompressobj(GZIP_OR_ZLIB) if coding in ("gzip", "deflate") else None
        self.is_readable = bool(self.inflater) or coding in ("", "identity")
        self.line = bytearray()

    def write(self, chunk: bytes) -> None:
        if not self.is_readable:
            return
        if not self.inflater:
            self.split(chunk)
            return
        try:
            while text := self.inflater.decompress(chunk, CHUNK):
                self.split(text)
                chunk = self.inflater.unconsumed_tail
        except zlib.error:  # the client reports it to the caller
            self.is_readable = False

    def split(self, text: bytes) -> None:
        for part in text.splitlines(keepends=True):
            if len(self.line) <= LINE_MAX:
                self.line += part
            if part.endswith((b"\n", b"\r")):
                if self.line.startswith(b"data:") and len(self.line) <= LINE_MAX:
                    self.take(bytes(self.line.removeprefix(b"data:")))
                self.line.clear()
