#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Many processes that all create one bucket by using it.

# shellcheck source=selftests/scripts/cli.sh
. ../scripts/cli.sh

test_32_runs_at_once_share_one_new_bucket() {
	local pids=() pid

	trace_turns
	for _ in {1..32}; do
		leaky run web --rate 10/s -- true &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do
		wait "$pid"
	done
	expect_turns 32 100
	expect_eq /dev/leaky.d/web "$(echo /dev/leaky.d/*)"
}

run_tests "$@"
