# SPDX-License-Identifier: MIT
"""An adapter that makes a requests session take a turn for each request that it sends.

    session.mount("https://api.example.com/", leaky.requests.Adapter(leaky.Bucket("api")))
"""

import contextlib
import copy
import functools
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from requests import PreparedRequest, Response
from requests.adapters import HTTPAdapter

from ._bucket import Bucket
from ._http.attempt import Attempt, Pacing, host_key
from ._http.requests_body import end_with_body
from ._values import Key, Priority

__all__ = ["Adapter", "host"]


def host(request: PreparedRequest) -> str | None:
    """As an adapter's key, gives each host its own: in lower case and ASCII, with no port."""
    name: str | bytes = request.headers.get("Host") or urlsplit(request.url or "").netloc
    return host_key(name.decode("latin-1") if isinstance(name, bytes) else name)


class _NoTurn(Exception):
    """Carries its cause past urllib3 and requests, which take any OSError for the network's."""


class _Attempts:
    """The attempts at one request. There are several if urllib3 retries it."""

    def __init__(self, pacing: Pacing[PreparedRequest, Response], request: PreparedRequest) -> None:
        self.pacing = pacing
        self.request = request
        self.begin()

    def begin(self) -> None:
        self.current = Attempt(self.pacing, self.request, host)
        self.current.begin()

    def end(self) -> None:
        self.current.end()


class _PacedRetry:
    """Stands in front of the class of the user's urllib3.Retry.

    urllib3 retries inside one call of the adapter. After each failed attempt it
    calls increment(), which returns a new Retry, and then that one's sleep().
    """

    attempts: _Attempts

    def increment(self, method: Any = None, url: Any = None, response: Any = None,
                  *args: Any, **kwargs: Any) -> Any:
        if response is not None:
            try:
                self.attempts.current.follow(response.status, response.headers)
            except OSError as error:
                response.close()
                raise _NoTurn from error
        retry = super().increment(method, url, response, *args, **kwargs)  # type: ignore[misc]
        retry.attempts = self.attempts
        return retry

    def sleep_for_retry(self, response: Any) -> Any:
        """Returns whether Retry-After has been waited for. If not, urllib3 backs off."""
        verdict = self.attempts.current.verdict
        if verdict and verdict.refused:
            return verdict.held  # the next turn comes after the hold
        return super().sleep_for_retry(response)  # type: ignore[misc]

    def sleep(self, *args: Any, **kwargs: Any) -> None:
        self.attempts.end()
        super().sleep(*args, **kwargs)  # type: ignore[misc]
        try:
            self.attempts.begin()
        except OSError as error:
            raise _NoTurn from error


@functools.cache
def _paced_class(retry_class: type) -> type:
    return type(retry_class.__name__, (_PacedRetry, retry_class), {})


def _paced_retry(retry: Any, attempts: _Attempts) -> Any:
    paced = copy.copy(retry)
    paced.__class__ = _paced_class(retry.__class__)
    paced.attempts = attempts
    return paced


class Adapter(HTTPAdapter):
    """An HTTPAdapter, whose arguments it also takes, that sends in turns of bucket."""

    __attrs__ = [*HTTPAdapter.__attrs__, "_pacing"]  # what is pickled

    def __init__(self, bucket: Bucket, *,
                 cost: int | Callable[[PreparedRequest], int] = 1,
                 true_cost: Callable[[Response], int | None] | None = None,
                 output: int | Callable[[PreparedRequest], int | None] | None = None,
                 true_output: Callable[[Response], int | None] | None = None,
                 timeout: float | None = None, priority: Priority = "normal",
                 follow: bool = True, max_hold: float | None = None,
                 key: Key | Callable[[PreparedRequest], Key | None] | None = None,
                 **arguments: Any) -> None:
        if arguments.get("pool_block"):
            raise ValueError("with pool_block a request would wait for a connection after its "
                             "turn; give the bucket --max-active instead")
        self._pacing = Pacing(bucket=bucket, cost=cost, true_cost=true_cost, output=output,
                              true_output=true_output, timeout=timeout, priority=priority,
                              follow=follow, max_hold=max_hold, key=key)
        super().__init__(**arguments)

    def send(self, request: PreparedRequest, stream: bool = False,
             *args: Any, **kwargs: Any) -> Response:
        attempts = _Attempts(self._pacing, request)
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(attempts.end)
            response = self._send_with_retries(attempts, request, stream, *args, **kwargs)
            attempt = attempts.current
            setattr(response, "leaky_turn", attempt.turn)
            try:
                attempt.follow(response.status_code, response.headers)
                # The session reads a redirect's body itself, and goes on if that is damaged.
                if not (stream or response.is_redirect):
                    response.content  # reads the body, as the session is about to
                    attempt.finish(lambda: response, whole=True)
                elif response.raw.closed:
                    attempt.finish(lambda: response, whole=True)
                else:
                    end_with_body(attempt, response)
            except BaseException:
                response.close()
                raise
            cleanup.pop_all()
        return response

    def _send_with_retries(self, attempts: _Attempts, *args: Any, **kwargs: Any) -> Response:
        # Threads share this adapter, so a twin with the same pools has this request's Retry.
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), max_retries=_paced_retry(self.max_retries, attempts))
        try:
            response = super(Adapter, twin).send(*args, **kwargs)
        except _NoTurn as carrier:
            raise carrier.__cause__ or carrier from None
        # Digest authentication sends its second request through this attribute.
        setattr(response, "connection", self)
        return response
