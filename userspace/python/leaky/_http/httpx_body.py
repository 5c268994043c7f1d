# SPDX-License-Identifier: MIT
"""The body of a response of httpx or httpx2, which ends the lease when it is closed."""

import contextlib
import functools
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from types import ModuleType
from typing import TYPE_CHECKING, Any, cast

from .attempt import Attempt
from .recording import Recording

if TYPE_CHECKING:
    import httpx  # stands for either library


class _Replayed:
    """Goes before a library's Response. It loads the body only if true_cost asks for it."""

    recording: Recording

    def iter_raw(self, chunk_size: int | None = None) -> Iterator[bytes]:
        return self.recording.replay(chunk_size)

    @property
    def content(self) -> bytes:
        return cast("httpx.Response", self).read()


class _Body:
    """Goes before a library's two kinds of stream."""

    def __init__(self, attempt: Attempt[Any, Any], stream: Any, copy: _Replayed | None) -> None:
        self.attempt = attempt
        self.stream = stream
        # The client has not stored the body yet when it closes it, so true_cost gets a copy.
        self.copy = copy
        self.whole = False

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except Exception:
            self.end()  # the connection is gone, whether or not the caller closes the response
            raise
        self.whole = True

    def record(self, chunk: bytes) -> bytes:
        self.attempt.see(chunk)
        if self.copy:
            self.copy.recording.write(chunk)
        return chunk

    def __iter__(self) -> Iterator[bytes]:
        with self.reading():
            yield from map(self.record, self.stream)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        chunks = aiter(self.stream)
        try:
            with self.reading():
                async for chunk in chunks:
                    yield self.record(chunk)
        finally:
            if isinstance(chunks, AsyncGenerator):
                await chunks.aclose()

    def close(self) -> None:
        try:
            self.stream.close()
        finally:
            self.end()

    async def aclose(self) -> None:
        try:
            await self.stream.aclose()
        finally:
            self.end()

    def end(self) -> None:
        copy, self.copy = self.copy, None
        self.attempt.finish(lambda: copy, whole=self.whole)


@functools.cache
def _class_of(*bases: type) -> Any:
    return type(bases[0].__name__, bases, {})


def _empty_copy(library: ModuleType, response: "httpx.Response") -> _Replayed:
    copy: _Replayed = _class_of(_Replayed, library.Response)(
        response.status_code, headers=response.headers, extensions=response.extensions,
        request=response.request, stream=library.ByteStream(b""))
    copy.recording = Recording()
    return copy


def end_with_body(library: ModuleType, attempt: Attempt[Any, Any], request: Any,
                  response: "httpx.Response") -> None:
    """Leaves it to the response's body to end the attempt."""
    response.request = request
    response.extensions = {**response.extensions, "leaky_turn": attempt.turn}
    if response.is_closed:  # the inner transport has read it, as a mock or a cache does
        attempt.finish(lambda: response, whole=True)
        return
    copy = _empty_copy(library, response) if attempt.wants_body else None
    body_class = _class_of(_Body, library.SyncByteStream, library.AsyncByteStream)
    response.stream = body_class(attempt, response.stream, copy)
