# SPDX-License-Identifier: MIT
"""Tells the objects of httpx from those of httpx2, which look the same and do not mix."""

import sys
from types import ModuleType

LIBRARIES = "httpx", "httpx2"


class _NotAnException(type):
    def mro(cls) -> list[type]:
        return [base for base in super().mro() if base is not Exception]


class WrongLibrary(TypeError, metaclass=_NotAnException):
    """A TypeError that "except Exception" does not catch.

    The SDKs take any Exception from their HTTP client for a failure of the network.
    They would retry this one, and then report it as "Connection error".
    """


def other_library(library: ModuleType, thing: object) -> str | None:
    """Names the library of a request or a transport, if that is not the given one."""
    for name in LIBRARIES:
        # A library that has not been imported has no objects.
        other = sys.modules.get(name)
        if other and other is not library and isinstance(
                thing, (other.Request, other.BaseTransport, other.AsyncBaseTransport)):
            return name
    return None
