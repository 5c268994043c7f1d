# SPDX-License-Identifier: MIT
"""libleaky. It is loaded on first use, so that leaky.testing works without it.

Settings and times in text go to the library as they are, since it has the one
parser that the command and leaky.conf also use. Its messages name the cure.
"""

import errno
import functools
import os
from collections.abc import Sequence
from ctypes import (CDLL, POINTER, PyDLL, c_char_p, c_int, c_size_t, c_uint, c_uint32, c_uint64,
                    create_string_buffer)

from ._abi import MESSAGE_SIZE, Credit, Follow, Info, KeyCredit, KeyInfo, KeyReport, Report, Usage


def declare(lib: CDLL) -> CDLL:
    """The calls that Client keeps are left out, as checking arguments would double their cost."""
    lib.leaky_open_with.argtypes = c_char_p, c_int, POINTER(c_char_p), c_char_p, c_size_t
    lib.leaky_parse_delay.argtypes = c_char_p, POINTER(c_uint64), c_char_p, c_size_t
    lib.leaky_parse_reply_sized.argtypes = (POINTER(Follow), c_size_t, c_uint, c_char_p, c_size_t,
                                            c_uint64, c_char_p)
    lib.leaky_follow_sized.argtypes = c_int, POINTER(Follow), c_size_t
    lib.leaky_cancel.argtypes = c_int, c_uint64
    lib.leaky_finish_output.argtypes = c_int, c_uint64, c_uint32, c_uint32
    lib.leaky_give_back.argtypes = c_int, c_uint64
    lib.leaky_hold.argtypes = c_int, c_uint64
    lib.leaky_info_sized.argtypes = c_int, POINTER(Info), c_size_t
    lib.leaky_hold_key.argtypes = c_int, c_char_p, c_size_t, c_uint64
    lib.leaky_charge.argtypes = c_int, c_char_p, c_size_t, c_uint32, c_uint32
    lib.leaky_charge_output.argtypes = c_int, c_char_p, c_size_t, c_uint32, c_uint32, c_uint32
    lib.leaky_key_info_sized.argtypes = c_int, POINTER(KeyInfo), c_size_t
    lib.leaky_save_sized.argtypes = c_int, POINTER(Usage), c_size_t
    lib.leaky_report_sized.argtypes = c_int, POINTER(Report), c_size_t
    lib.leaky_give_credit_sized.argtypes = c_int, POINTER(Credit), c_size_t
    lib.leaky_key_report_sized.argtypes = c_int, POINTER(KeyReport), c_size_t
    lib.leaky_give_key_credit_sized.argtypes = c_int, POINTER(KeyCredit), c_size_t
    return lib


@functools.cache
def library() -> CDLL:
    try:
        return declare(CDLL("libleaky.so.1"))
    except (OSError, AttributeError) as error:
        raise OSError(errno.ELIBACC, f"{error}; install libleaky, as new as this package or "
                      "newer, then run ldconfig") from None


@functools.cache
def library_with_gil() -> PyDLL:
    """For calls that never wait. Letting go of the GIL would take longer than they do."""
    return PyDLL(library()._name)


def to_c(text: str) -> bytes:
    """A NUL would cut the text short, perhaps to something valid. A "?" is refused instead."""
    return text.encode(errors="replace").replace(b"\0", b"?")


def from_c(message: bytes) -> str:
    """A message may quote a server's header, which must not drive a terminal."""
    text = message.decode(errors="backslashreplace")
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def open_bucket(name: str, options: Sequence[str]) -> tuple[int, str]:
    """Returns a descriptor and a warning. With options it creates a missing bucket."""
    array = (c_char_p * (len(options) + 1))(*map(to_c, options))
    message = create_string_buffer(MESSAGE_SIZE)
    fd = library().leaky_open_with(to_c(name), os.O_RDWR | os.O_NONBLOCK, array, message,
                                   MESSAGE_SIZE)
    if fd == -errno.EINVAL:
        raise ValueError(from_c(message.value))
    if fd < 0:
        raise OSError(-fd, from_c(message.value), name)
    return fd, from_c(message.value)


def parse_delay(text: str, complaint: str = "cannot hold for") -> int:
    """Returns nanoseconds from now."""
    delay, message = c_uint64(), create_string_buffer(MESSAGE_SIZE)
    if library().leaky_parse_delay(to_c(text), delay, message, MESSAGE_SIZE):
        raise ValueError(f"{complaint} {text[:80]!r}: {from_c(message.value)}")
    return delay.value
