#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The JSON of stat, which programs rely on: a key may be added, and none changed.

# shellcheck source=selftests/scripts/cli.sh
. ../scripts/cli.sh

test_json_is_stable() {
	leaky wait b --rate 30req/min --burst 2 --quota 1k/d --cost 7 --per-client 3
	leaky wait b
	leaky wait b
	leaky hold b 1h &
	wait $!
	leaky stat b --json >one
	leaky stat --json >all
	python3 -IS - $! <<-'END'
		import json, sys
		one = json.load(open("one"))
		default, again = json.load(open("all"))
		assert (default["handler"], default["gate"], again["name"]) == ("echo", False, "b")
		assert one.pop("id") == again["id"] and one.pop("now_ns") < again["now_ns"]
		assert 3590e9 < one["blocked"].pop("for_ns") == one.pop("expected_wait_ns") < 3600e9
		waits = one.pop("waits")
		assert 1e9 < waits["max_ns"] < 2e9, waits
		assert waits == dict(p50_ns=0, **dict.fromkeys(
		    ["p90_ns", "p99_ns", "max_ns", "total_ns"], waits["max_ns"])), waits
		assert 86000e9 < one["limits"][1].pop("refill_ns") < 87300e9
		assert one == {
		    "name": "b", "uid": 0, "gid": 0, "mode": "600",
		    "gate": True, "driver": False, "handler": None,
		    "limits": [
		        {"kind": "rate", "counts": "requests", "amount": 30,
		         "window_ns": 60 * 10**9, "burst": 2, "used": 2,
		         "resets": None, "left": None, "refill_ns": None},
		        {"kind": "quota", "counts": "cost", "amount": 1000,
		         "window_ns": 86400 * 10**9, "burst": None, "used": 9,
		         "resets": None, "left": 991}],
		    "capacity": 1024, "per_client": 3, "max_active": None,
		    "slack_ns": None, "max_stall_ns": 86400 * 10**9,
		    "max_lease_ns": None, "reserve_percent": 0, "keys": None,
		    "leases_expired": 0, "keys_refused": 0, "shared": None,
		    "unsaved": True, "margin": {"cost": None, "requests": None, "output": None},
		    "follow": False, "shared_max_active": None,
		    "following": {"refusals": 0, "held_ns": 0, "spacing_ns": None,
		                  "spacing_ends_ns": None, "out": 0, "slow_start": None,
		                  "allowances": []},
		    "waiting": 0, "waiting_by_priority": {"high": 0, "normal": 0, "low": 0},
		    "active": 0,
		    "blocked": {"by": "hold", "limit": None, "allowance": None, "pid": int(sys.argv[1])},
		    "counters": {
		        "submitted": 3, "served": 3, "full": 0, "not_free": 0, "too_late": 0,
		        "timed_out": 0, "abandoned": 0, "cancelled": 0, "interrupted": 0,
		        "unfit": 0, "removed": 0, "revoked": 0, "given_back": 0,
		        "turns": 3, "cost": 9},
		}, one
	END
}

run_tests "$@"
