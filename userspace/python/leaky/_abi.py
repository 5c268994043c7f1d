# SPDX-License-Identifier: MIT
"""The constants and structs of <linux/leaky.h> and <leaky.h>, as ctypes sees them.

Each has its name in C, less the prefix. "make lint" checks them all against the
headers. A struct here may lack fields that were later added at its end.

ctypes truncates integers in silence, so a caller's values go through _values first.
"""

from ctypes import Structure, c_char, c_int32, c_uint8, c_uint32, c_uint64
from typing import Any, Final

SEC = 10**9
FOREVER = 2**64 - 1
NAME_SIZE = 32
LIMITS_MAX = 4
ALLOWANCES_MAX = 4
ALLOWANCE_NAME_SIZE = 20
AMOUNT_MAX = 2**48
KEY_MAX = 255
DATA_MAX = 4096
CLIENT_MAX = 8192
COMPLETION_MAX = 256 + DATA_MAX
WAIT_BINS = 160
RESTORED_MAX = 8
USES_MAX, KEY_USES_MAX = 512, 64
WINDOW_MAX = 366 * 86400 * SEC
CALENDAR_TEXT_SIZE = 64
MESSAGE_SIZE = 1024

TRY, FAIL_FAST, LEASE, OUTPUT = 1, 2, 4, 8
OUTCOME_UNKNOWN, OUTCOME_KEY_FULL = 1, 4
LIMIT_REQUESTS, LIMIT_OUTPUT = 1, 2
EXTRA_FOLLOW, EXTRA_SHARED_MAX_ACTIVE = 128, 256
FOLLOW_REFUSED = 1
INFO_GATE, INFO_ADMIN, INFO_UNKNOWN, INFO_UNSAVED = 1, 2, 8, 32
REPORT_CLOSED, REPORT_KEYS = 1, 2
CREDIT_OUTPUT, CREDIT_ALL_KEYS = 1, 2
USAGE_BUCKET = 4
KEY_NEXT, KEY_FIRST, KEY_NEEDY, KEY_NEWS, KEY_NAMED = 1, 2, 8, 16, 32
KEY_TRIED, KEY_RESUMED, KEY_HELD = 1, 2, 4
KEY_BY_REQUEST = 1

PRIORITIES: Final = ("normal", "high", "low")
KINDS = {1: "rate", 2: "quota", 3: "gap"}
BLOCKERS = {1: "limit", 2: "hold", 3: "leases", 4: "handler", 5: "keys", 6: "closed",
            7: "credit", 8: "margin", 9: "allowance", 10: "spacing", 11: "replies"}
KEY_SOURCES = {1: "request", 2: "user", 3: "cgroup"}


def fields(*runs: tuple[Any, str]) -> list[tuple[str, Any]]:
    return [(name, kind) for kind, names in runs for name in names.split()]


class Outcome(Structure):
    _fields_ = fields((c_uint64, "id turn_ns waited_ns retry_ns"), (c_int32, "result status"),
                      (c_uint32, "reply_len flags"))


class KeyRef(Structure):
    _fields_ = fields((c_uint64, "name"), (c_uint32, "len reserved"))


class Call(Structure):
    _fields_ = fields((c_uint32, "flags cost priority payload_len reply_size output"),
                      (c_uint64, "deadline_ns payload reply tag since_ns"), (Outcome, "outcome"),
                      (KeyRef, "key"), (c_uint64, "fresh_ns"))


class Completion(Structure):
    _fields_ = fields((c_uint32, "size reply_offset"), (c_uint64, "tag"), (Outcome, "outcome"),
                      (c_uint64, "fresh_ns"))


class Limit(Structure):
    _fields_ = fields((c_uint32, "kind flags"), (c_uint64, "amount window_ns burst"))


class Settings(Structure):
    _fields_ = fields((c_uint32, "mask capacity per_client max_active"),
                      (c_uint64, "slack_ns max_stall_ns"), (Limit * LIMITS_MAX, "limits"),
                      (c_uint64 * 4, "reserved"))


class Calendars(Structure):
    _fields_ = fields((c_uint64, "list"), (c_uint32, "count reserved"))


class Extras(Structure):
    _fields_ = fields((c_uint32, "mask key_by max_keys reserve"), (Settings, "keys"),
                      (c_uint64, "max_lease_ns"), (Calendars, "calendars key_calendars"),
                      (c_char * NAME_SIZE, "shared"), (c_uint32, "follow shared_max_active"),
                      (c_uint32 * 6, "reserved"))


class Allowance(Structure):
    _fields_ = fields((c_uint64, "left of ends_ns steady_ns"), (c_uint32, "unit"),
                      (c_char * ALLOWANCE_NAME_SIZE, "name"))


class Follow(Structure):
    _fields_ = fields((c_uint64, "id"), (KeyRef, "key"), (c_uint32, "flags count"),
                      (c_uint64, "retry_ns longest_ns"), (Allowance * ALLOWANCES_MAX, "allowances"))


class Following(Structure):
    _fields_ = fields((c_uint64, "refusals held_ns spacing_ns spacing_ends_ns"),
                      (c_uint32, "out slow_start count reserved"),
                      (Allowance * ALLOWANCES_MAX, "allowances"))


class Counters(Structure):
    _fields_ = fields((c_uint64, "submitted served full not_free too_late timed_out abandoned"),
                      (c_uint64, "cancelled interrupted unfit removed revoked turns cost"),
                      (c_uint64, "given_back reserved"))


class Waits(Structure):
    _fields_ = fields((c_uint64, "total_ns max_ns"), (c_uint64 * WAIT_BINS, "bins"))


class Refill(Structure):
    _fields_ = fields((c_uint64, "in_ns"), (c_char * CALENDAR_TEXT_SIZE, "calendar"))


class Amount(Structure):
    _fields_ = fields((c_uint64, "cost requests"))


class Units(Structure):
    _fields_ = fields((c_uint64, "cost requests output"))


class Info(Structure):
    _fields_ = fields((c_char * NAME_SIZE, "name handler"), (c_uint64, "id now_ns"),
                      (c_uint32, "flags uid"), (c_uint32 * len(PRIORITIES), "waiting"),
                      (c_uint32, "active blocked_by blocked_limit"), (c_uint64, "blocked_ns"),
                      (c_uint32, "hold_pid reserved"), (c_uint64, "expected_ns"),
                      (c_uint64 * LIMITS_MAX, "used"), (Settings, "settings"),
                      (Counters, "counters"), (Waits, "waits"),
                      (c_uint32, "blocker keys keys_waiting account"),
                      (c_uint64, "keys_full expired instance"),
                      (c_uint64 * RESTORED_MAX, "restored"), (Refill * LIMITS_MAX, "refills"),
                      (c_char * CALENDAR_TEXT_SIZE * LIMITS_MAX, "key_calendars"),
                      (Amount, "credit"), (c_uint64, "credit_ns report_age_ns"),
                      (Units, "margin spent"), (c_uint64, "margin_serial"),
                      (c_uint32, "margin_need margin_need_output"), (Extras, "extras"),
                      (Following, "following"), (c_uint64, "lease_ns"))


class KeyInfo(Structure):
    _fields_ = fields((c_uint32, "flags len"), (c_uint8 * (KEY_MAX + 1), "name"),
                      (c_uint64, "now_ns"), (c_uint32 * len(PRIORITIES), "waiting"),
                      (c_uint32, "active blocked_by blocked_limit"),
                      (c_uint64, "blocked_ns turns cost"), (c_uint64 * LIMITS_MAX, "used"),
                      (c_uint32, "own reserved"), (Settings, "settings"),
                      (Refill * LIMITS_MAX, "refills"), (Following, "following"))


class Use(Structure):
    _fields_ = fields((c_uint32, "limit reserved"), (c_uint64, "amount age_ns until_ns"))


class Usage(Structure):
    _fields_ = fields((c_uint32, "flags len"), (c_uint8 * (KEY_MAX + 1), "name"),
                      (c_uint64, "instance now_ns hold_ns"), (Limit * LIMITS_MAX, "limits"),
                      (c_uint64, "uses"), (c_uint32, "count room"), (c_uint64, "reserved"))


class Underway(Structure):
    _fields_ = fields((c_uint32, "active count"), (c_uint64, "reserved_output"), (Units, "out"),
                      (Allowance * ALLOWANCES_MAX, "allowances"),
                      (c_uint64 * ALLOWANCES_MAX, "turn_ages_ns"))


class Report(Structure):
    _fields_ = fields((c_uint64, "serial instance"), (c_uint32, "flags need"),
                      (Amount, "waiting used"), (c_uint64, "refund refund_age_ns holds hold_ns"),
                      (c_char * NAME_SIZE, "shared"), (Limit * LIMITS_MAX, "limits"),
                      (Refill * LIMITS_MAX, "refills"), (c_uint64 * LIMITS_MAX, "resets_ns"),
                      (c_uint64, "refund_requests used_output refund_output"),
                      (c_uint32, "need_output reserved"), (c_uint64, "term"),
                      (Underway, "underway"))


class Credit(Structure):
    _fields_ = fields((c_uint64, "serial"), (Amount, "amount"),
                      (c_uint64, "life_ns wait_ns output lease_ns"), (c_uint32, "flags reserved"))


class KeyReport(Structure):
    _fields_ = fields((c_uint32, "flags len"), (c_uint8 * (KEY_MAX + 1), "name"),
                      (c_uint32, "events need need_output reserved"), (c_uint64, "waited_ns"),
                      (Amount, "waiting"), (c_uint64, "first_serial"), (Units, "used refund"),
                      (c_uint64, "refund_age_ns idle_ns hold_ns"), (Settings, "settings"),
                      (Refill * LIMITS_MAX, "refills"), (c_uint64 * LIMITS_MAX, "resets_ns"),
                      (Underway, "underway"), (c_uint64, "resumed_ns"))


class KeyCredit(Structure):
    _fields_ = fields((KeyRef, "key"), (c_uint64, "serial"), (Units, "amount"),
                      (c_uint64, "wait_ns"))
