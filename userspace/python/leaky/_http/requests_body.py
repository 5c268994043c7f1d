# SPDX-License-Identifier: MIT
"""The streamed body of a response of requests, which ends the lease when it ends.

Every way to read it leads to response.raw, which is urllib3's. That object is given a subclass
of its own class. Replacing its methods would make a cycle, which keeps a dropped body's lease.
"""

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

from requests import PreparedRequest, Response
from urllib3 import HTTPResponse

from .attempt import Attempt
from .recording import Recording

# All of these take an amount, and then whether to decode. urllib3 1 has no read1().
READS = "read", "read1"
GENERATORS = "stream", "read_chunked"


class _Body:
    def __init__(self, attempt: Attempt[PreparedRequest, Response], response: Response) -> None:
        self.attempt = attempt
        self.fields = {**vars(response), "raw": None}
        self.recording = Recording() if attempt.wants_body else None
        self.is_decoded = False
        self.is_reading = False

    def read(self, read: Callable[[], bytes], decodes: bool,
             is_last: Callable[[bytes], bool]) -> bytes:
        """Records one read. urllib3's reads call one another, and only the outermost counts."""
        recording = self.recording
        if self.is_reading or not recording:
            return read()
        self.is_reading = True
        try:
            if chunk := read():
                self.is_decoded = decodes
                recording.write(chunk)
        except BaseException:
            self.end(whole=False)
            raise
        finally:
            self.is_reading = False
        if is_last(chunk):
            self.end(whole=True)
        return chunk

    def copy_of_response(self, recording: Recording | None) -> Response:
        assert recording  # there is one whenever there is a hook
        recording.file.seek(0)
        copy = Response()
        vars(copy).update(self.fields, _recording=recording)  # which keeps the file open
        coding = "" if self.is_decoded else copy.headers.get("Content-Encoding", "")
        copy.raw = HTTPResponse(recording.file, {"Content-Encoding": coding},
                                preload_content=False)
        return copy

    def end(self, *, whole: bool) -> None:
        recording, self.recording = self.recording, None
        self.attempt.finish(lambda: self.copy_of_response(recording), whole=whole)


def _decodes(raw: Any, decode_content: bool | None = None, *_: Any, **others: Any) -> bool:
    return bool(raw.decode_content if decode_content is None else decode_content)


def _recorded_read(method: Callable[..., bytes]) -> Callable[..., bytes]:
    def read(raw: Any, amt: int | None = None, *args: Any, **kwargs: Any) -> bytes:
        def is_last(chunk: bytes) -> bool:
            reads_all = method.__name__ == "read" and (amt is None or amt < 0)
            return reads_all or (amt != 0 and not chunk)

        body: _Body = raw.leaky_body
        return body.read(lambda: method(raw, amt, *args, **kwargs), _decodes(raw, *args, **kwargs),
                         is_last)

    return read


def _recorded_generator(method: Callable[..., Iterator[bytes]]) -> Callable[..., Iterator[bytes]]:
    def generate(raw: Any, *args: Any, **kwargs: Any) -> Iterator[bytes]:
        chunks, decodes = method(raw, *args, **kwargs), _decodes(raw, *args[1:], **kwargs)
        while chunk := raw.leaky_body.read(lambda: next(chunks, b""), decodes, operator.not_):
            yield chunk

    return generate


@functools.cache
def _watched_class(base: Any) -> type:
    def close(raw: Any) -> None:
        try:
            base.close(raw)
        finally:
            raw.leaky_body.end(whole=False)

    def release_conn(raw: Any) -> None:
        """urllib3 calls this when the body ends or fails, from inside the last read."""
        try:
            base.release_conn(raw)
        finally:
            if not raw.leaky_body.is_reading:
                raw.leaky_body.end(whole=False)

    methods: dict[str, Any] = {"close": close, "release_conn": release_conn}
    methods |= {name: _recorded_read(getattr(base, name)) for name in READS if hasattr(base, name)}
    methods |= {name: _recorded_generator(getattr(base, name)) for name in GENERATORS}
    return type(base.__name__, (base,), methods)


def end_with_body(attempt: Attempt[PreparedRequest, Response], response: Response) -> None:
    """Leaves it to the response's body to end the attempt."""
    response.raw.leaky_body = _Body(attempt, response)
    response.raw.__class__ = _watched_class(response.raw.__class__)
