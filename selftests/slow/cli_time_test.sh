#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Lease limits, calendars, charges and closed buckets through the command. It sets the clock.
# shellcheck disable=SC2016 # the commands expand their own variables

# shellcheck source=selftests/scripts/cli.sh
. ../scripts/cli.sh

test_sigterm_comes_first_and_a_late_true_cost_is_charged() {
	gives 124 'max-lease of 8s' leaky run b --quota 100/h --max-lease 8s -- sh -c \
		'trap "echo 30 >$LEAKY_COST_FILE; exit 0" TERM; sleep 1000 & wait'
	gives 0 '100/h, 30 used' leaky stat b
	gives 0 $'\nleaky_leases_expired_total\\{bucket="b"\\} 1\n' leaky stat b --prometheus
	gives 3 '^$' leaky run b sh -c 'exit 3'
}

test_a_new_lease_limit_ends_a_command_that_runs() {
	leaky run b --max-active 1 sleep 1000 &
	await_request $! leases
	leaky set b --max-lease 1s
	expect_status 124 wait $!
}

test_the_limit_ends_the_children_of_a_command_that_was_stopped_short() {
	local child

	mkfifo ready
	leaky run b --max-active 1 --max-lease 8s -- sh -c 'sleep 1000 & echo $! >ready; wait' &
	read -r child <ready
	kill $!
	leaky run b test ! -e "/proc/$child"
}

# The first three turns must come before midnight, so the clock is set well before it.
test_a_quota_comes_back_at_midnight_and_only_once() {
	local before=$EPOCHSECONDS

	date -us '2031-03-01 23:59:45'
	leaky wait b --quota 3/d --resets '00:00 UTC' --cost 3
	gives 0 '3 used, 0 left, all back in [0-9.]+ s' leaky stat b
	leaky wait b --cost 3
	expect_match '^2031-03-02' "$(date -uI)"
	date -us '2031-03-01 23:59:58'
	leaky retime
	gives 75 'next turn in 24 h, by quota 3/d resets 00:00 UTC' leaky wait b -w 4
	date -us "@$before"
}

test_a_calendar_is_compared_changed_and_dropped() {
	leaky create b --quota 5/d --resets '00:00 Europe/Paris' --key-quota 2/week --resets 'Mon UTC'
	leaky create b --key-quota 2/week --resets 'monday 00:00 Z' --quota 5/d --resets 'midnight europe/paris'
	gives 1 'it has quota 5/d resets 00:00 Europe/Paris, not quota 5/d$' \
		leaky create b --quota 5/d --key-quota 2/week --resets 'Mon UTC'
	leaky set b --rate 9/s --key-quota 3/week
	leaky set b --key a --key-quota 4/week
	leaky set b --key c --key-quota 1/h --resets ':30 UTC'
	gives 0 'own key-quota 4/week resets Mon 00:00 UTC.*own key-quota 1/h resets :30 UTC' leaky keys b
	leaky set b --quota 6/d --resets none
	gives 0 'quota 6/d, 0 used.*key-quota 3/week resets Mon 00:00 UTC' leaky stat b
	leaky apply - <<<$'b --quota 6/d --resets "9:00 UTC" --key-quota 3/week\nb --key a --key-quota 4/week'
	gives 0 'quota 6/d resets 09:00 UTC.*key-quota 3/week, ' leaky stat b
	gives 0 'own key-quota 4/week, ' leaky keys b --key a
	leaky set b --quota 6/h
	gives 0 '"resets": null, "used": 0, "left": 6' leaky stat b --json
}

test_a_charge_that_nothing_counts_is_refused() {
	leaky create b --quota 100/week --key-quota 9req/h
	gives 1 "no limit of 'b' counts requests; only its keys' limits do" leaky charge b 4req
	leaky charge b '4 requests' --key a
	gives 0 '9req/h, 4 used, 5 left' leaky keys b
	leaky create c --rate 1req/s
	gives 1 'counts cost; write 4req' leaky charge c 4
	gives 2 'expected a cost' leaky charge c 4/s
}

test_a_closed_bucket_says_how_to_open_it() {
	local cure="closed until 'leaky restore' .*'leaky resume b'"

	leaky apply --closed - <<<'b --quota 5/d'
	gives 75 "$cure" leaky wait b -n
	gives 75 "$cure" leaky wait b -w 0.1
	gives 0 "^b: $cure" leaky stat b
	gives 0 '"by": "closed", "for_ns": null' leaky stat b --json
	gives 0 '5/d \(closed\)' leaky ls
	leaky resume b
	leaky wait b -n
}

run_tests "$@"
