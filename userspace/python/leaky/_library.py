# SPDX-License-Identifier: MIT
"""libleaky. It is loaded on first use, so that leaky.testing works without it."""

import errno
import functools
from ctypes import (CDLL, POINTER, c_char_p, c_int, c_size_t, c_ssize_t, c_uint32, c_uint64,
                    c_void_p)

from ._abi import Call, Info


@functools.cache
def library() -> CDLL:
    try:
        lib = CDLL("libleaky.so.1")
    except OSError as error:
        raise OSError(errno.ELIBACC, f"{error}; install libleaky, then run ldconfig") from None

    lib.leaky_open.argtypes = c_char_p, c_int
    lib.leaky_set_timeout.argtypes = POINTER(Call), c_uint64
    lib.leaky_set_timeout.restype = None
    lib.leaky_do_sized.argtypes = c_int, POINTER(Call), c_size_t
    lib.leaky_submit_sized.argtypes = c_int, POINTER(Call), c_size_t
    lib.leaky_cancel.argtypes = c_int, c_uint64
    lib.leaky_finish_cost.argtypes = c_int, c_uint64, c_uint32
    lib.leaky_read.argtypes = c_int, c_void_p, c_size_t
    lib.leaky_read.restype = c_ssize_t
    lib.leaky_hold.argtypes = c_int, c_uint64
    lib.leaky_info_sized.argtypes = c_int, POINTER(Info), c_size_t
    return lib
