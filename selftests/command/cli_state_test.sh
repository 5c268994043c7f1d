#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# save and restore. Loading the module again stands for a reboot. The suite "state" has the rest.

# shellcheck source=selftests/scripts/state.sh
. ../scripts/state.sh

test_a_quota_and_a_hold_outlast_a_reboot() {
	printf '%s\n' 'web --quota 500/d' 'idle --quota 1/d' >conf
	leaky apply --closed conf
	expect_status 75 leaky wait web -nq
	gives 0 '^$' leaky restore
	leaky wait web -n --cost 498
	leaky hold web 1h
	gives 0 '^$' leaky save
	expect_eq '700 600' "$(stat -c %a "${state%/*}" "$state" | xargs)"

	move_clock 3580
	boot
	gives 0 '^$' leaky restore
	leaky wait idle -n
	expect_held web 15 21
	sleep 21
	leaky wait web -n
	leaky wait web -n
	expect_status 75 leaky wait web -nq
}

test_usage_is_added_once_and_never_to_its_own_bucket() {
	echo 'web --quota 1000/d' >conf
	leaky wait web --quota 1000/d --cost 400
	leaky save
	leaky restore
	expect_eq 400 "$(used web)"
	reboot_module
	leaky wait web --quota 1000/d --cost 300
	leaky restore
	leaky restore
	expect_eq 700 "$(used web)"
	leaky save
	boot
	leaky restore
	expect_eq 700 "$(used web)"
}

run_tests "$@"
