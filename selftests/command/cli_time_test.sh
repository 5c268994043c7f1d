#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Lease limits, calendars and charges, through the command. slow/cli_time_test has more.

# shellcheck source=selftests/scripts/cli.sh
. ../scripts/cli.sh

# The command is stopped, so only SIGKILL ends it. Its child has left the session.
test_a_command_and_its_children_are_gone_when_the_lease_is_revoked() {
	local holder

	mkfifo ready
	trace_turns
	# shellcheck disable=SC2016 # the commands expand their own variables
	leaky run b --max-active 1 --max-lease 2s -- sh -c \
		'trap "" TERM; setsid sleep 1000 & echo $$ $! >ready; kill -STOP $$' 2>said &
	holder=$!
	read -r command child <ready
	leaky run b -- sh -c "! test -e /proc/$command && ! test -e /proc/$child"
	expect_turns 2 2000
	expect_status 124 wait "$holder"
	slurp said
	expect_match "'sh' was stopped for the max-lease of 2s" "$text"
	gives 0 'max-lease 2s.*1 revoked \(1 for max-lease\)' leaky stat b
}

test_a_change_of_a_quota_keeps_its_calendar_and_its_charges() {
	leaky create b --quota 10k/month --resets '1st midnight UTC' --quota 500req/d
	leaky charge b 400req
	leaky charge b 2k
	leaky set b --quota 500req/d --quota 20k/month
	gives 0 '500req/d, 400 used, 100 left, some back in .*'\
'20k/month resets 1st 00:00 UTC, 2000 used, 18000 left, all back in' leaky stat b
}

test_a_change_of_a_quotas_window_says_that_its_calendar_is_dropped() {
	local dropped='resets 00:00 UTC is dropped; .* needs a --resets'

	leaky create b --quota 5/d --resets 00:00Z --quota 2/h --key-quota 3/d --resets 00:00Z
	gives 0 '^leaky: warning: quota 2/h is dropped$' leaky set b --quota 6/d --quota 1/min
	gives 0 "quota 6/d $dropped" leaky set b --quota 40/week
	gives 0 "key-quota 3/d $dropped" leaky set b --key a --key-quota 1/h
	gives 0 'the calendar of key-quota 3/d .* is dropped$' leaky set b --key-quota 4/d --resets none
}

run_tests "$@"
