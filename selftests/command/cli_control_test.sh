#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# create, set, hold, resume, reset and rm.

# shellcheck source=selftests/scripts/cli.sh
. ../scripts/cli.sh

test_create_accepts_only_the_same_bucket() {
	gives 0 '^$' leaky create b --rate 10/s --quota 5/h --quota 9/d --mode 640
	gives 0 '^$' leaky create --quota 9/24h --period 100ms --quota 5/h b
	gives 1 'exists with other settings.*it has rate 10/s, not rate 20/s.*'\
'it has quota 5/h, quota 9/d, not no quota.*it has capacity 1024, not capacity 7.*'\
'it has mode 640, not mode 600$' leaky run b --rate 20/s --capacity 7 --mode 600 echo ran
	gives 0 '^$' leaky create b --rate 20/s --if-missing
	gives 0 'b +root +640 +0 +0  rate 10/s, quota 5/h, quota 9/d' leaky ls
}

# These two names hash to the same minor.
test_create_warns_of_a_node_that_will_not_last() {
	gives 0 '^$' leaky create n259 --rate 1/s
	gives 0 "^leaky: warning: .* 'n536', .* not outlast a reload; choose another name$" \
		leaky create n536 --rate 1/s
	gives 0 '^$' leaky wait n536 --rate 1/s
}

test_set_replaces_limits_by_kind() {
	leaky create b --rate 1/s --rate 9req/min --quota 5/h --per-client 3
	gives 1 'over four limits; .*--quota none' leaky set b --quota 1/s --quota 2/m --quota 3/h
	gives 1 '--burst must follow' leaky set b --burst 4
	leaky set b --rate 2/s --quota none --per-client none --slack 0 --mode 660 --group 1050
	leaky set b --burst 4
	gives 1 'leaves no limit' leaky set b --rate none
	gives 0 'group 1050, mode 660
  limit     rate 2/s burst 4
  settings  capacity 1024, slack 0, max-stall 1d' leaky stat b
}

test_hold_resume_and_reset() {
	local date

	leaky create b --rate 1/h
	TZ=UTC0 printf -v date '%(%a, %d %b %Y %T GMT)T' $((EPOCHSECONDS + 36000))
	TZ=EST5 leaky hold b "$date"
	gives 0 '^b: held for 10 h more, by pid [0-9]+' leaky stat b
	leaky resume b
	leaky wait -n b
	leaky hold b 30
	gives 75 'try again in 60 min' leaky wait -n b
	leaky reset b
	leaky wait -n b
}

test_stat_and_who_show_the_line() {
	local holder

	leaky run b --quota 10/h --max-active 1 --cost 4 -- sleep 1000 &
	holder=$!
	await_request $holder leases
	leaky run b --priority high --cost 3 -- true $'\e[2J' é &
	await_request $!
	gives 0 '^b: blocked until a lease ends, with 1 out.*quota 10/h, 4 used.*'\
'1 waiting \(1 high, 0 low\), 1 active' leaky stat b
	gives 0 "COMMAND
 *$holder +3  root +0 +0 +0 +0 +1  leaky run b .* sleep 1000
 *$! +3  root +1 +1 +0 +3 +0  leaky run b .* true .x1b.2J é$" leaky who b
	kill $holder
	wait $!
}

# The interval is long enough that a turn at its very edge does not show in the first decimal.
test_top_measures_the_rate() {
	leaky create b --rate 10/s
	while echo 2 >&3; do :; done 3>/dev/leaky.d/b &
	await_request $!
	gives 0 'b +1 \[# {9}\] +0 +5\.0 +10\.0 +0\.0  next turn in' leaky top -d 300 --count 2
	kill $!
	expect_status 143 wait $!
}

run_tests "$@"
