# SPDX-License-Identifier: MIT
"""The fields that each turn writes and reads, as formats of the struct module.

A format handles them all in the time that ctypes takes for two.
"""

import ctypes
import struct
from typing import Any

from . import _abi

OUTCOME = "outcome.id outcome.turn_ns outcome.waited_ns outcome.result outcome.status"


def layout(whole: Any, paths: str) -> struct.Struct:
    """Returns a format for some fields of a ctypes struct, which must be named in their order."""
    codes = ""
    for path in paths.split():
        kind, offset = whole, 0
        for name in path.split("."):
            offset += getattr(kind, name).offset
            kind = dict(kind._fields_)[name]
        code = {ctypes.c_int32: "i", ctypes.c_uint32: "I", ctypes.c_uint64: "Q"}[kind]
        codes += f"{offset - struct.calcsize('=' + codes)}x{code}"
    return struct.Struct("=" + codes)


pack_call = layout(_abi.Call, "flags cost priority deadline_ns tag").pack_into
unpack_call = layout(_abi.Call, f"{OUTCOME} fresh_ns").unpack_from
unpack_completion = layout(
    _abi.Completion, f"size reply_offset tag {OUTCOME} outcome.reply_len fresh_ns").unpack_from
