# SPDX-License-Identifier: MIT
"""The copy of a body that true_cost reads, so that it takes nothing from the caller's stream."""

import tempfile
import weakref
from collections.abc import Iterator

# A longer body goes to a file, so that a large download does not fill the memory.
MOST_IN_MEMORY = 16 << 20
CHUNK = 64 << 10


class Recording:
    """The bytes that the caller has read. Write them all before replaying any."""

    def __init__(self) -> None:
        self.file = tempfile.SpooledTemporaryFile(MOST_IN_MEMORY)
        # A hook may keep its response, so the file stays open for as long as this object lives.
        weakref.finalize(self, self.file.close)

    def write(self, chunk: bytes) -> None:
        self.file.write(chunk)

    def replay(self, size: int | None = None) -> Iterator[bytes]:
        self.file.seek(0)
        while chunk := self.file.read(size or CHUNK):
            yield chunk
