#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# What was spent is charged, a change frees no room, and the command says what may be lost.
# shellcheck disable=SC2016 # the commands expand their own variables

# shellcheck source=selftests/scripts/cli.sh
. ../scripts/cli.sh

charged='is past its max-stall of 1d; each quota is charged all of it'

test_a_cost_past_a_quota_is_charged_once() {
	gives 0 "true cost of 1001 $charged" \
		leaky run a --quota 1000/week --cost 10 sh -c 'echo 1001 >"$LEAKY_COST_FILE"'
	leaky create b --quota 1000/week
	gives 1 "b: 1200 $charged" leaky charge b 1200
	gives 0 'a: next turn in 7.* d.* 1001 used.* 0 active.*b: next turn in 7.* d.* 1200 used' leaky stat
}

test_a_true_cost_past_a_rate_blocks_it_for_the_max_stall() {
	gives 3 "true cost of 20k $charged" leaky run b --rate 10/min --quota 100k/d \
		sh -c 'echo 20000 >"$LEAKY_COST_FILE"; exit 3'
	gives 0 '^b: next turn in (24 h|1 d), by rate 10/min.* 20000 used' leaky stat b
}

test_a_true_cost_may_be_too_large_for_32_bits() {
	gives 0 '^$' leaky run b --quota 1T/d --key-quota 1T/d --key a --cost 5 \
		sh -c 'echo 10G >"$LEAKY_COST_FILE"'
	gives 0 ' 10000000000 used' leaky stat b
	gives 0 ' 10000000000 used' leaky keys b
}

test_a_hold_past_the_max_stall_lasts_that_long() {
	leaky create b --rate 1/s
	gives 1 '^leaky: b: held for only 1d, as .* is past its max-stall' leaky hold b 25h
	gives 0 '^b: held for (24 h|1 d) more' leaky stat b
}

test_a_quota_stays_used_up_in_another_window_or_unit() {
	leaky wait a --quota 100/2s --quota 10/d --cost 10
	gives 0 $'^leaky: warning: quota 100/2s is dropped\nleaky: warning: quota 10/d is dropped$' \
		leaky set a --quota 10/week
	gives 75 'try again in 7' leaky wait a -n
	leaky wait b --quota 10/d --cost 10
	gives 0 '^$' leaky set b --quota '10 requests per day'
	gives 75 'no turn is free' leaky wait b -n
}

test_set_names_a_rate_and_a_burst_that_it_drops() {
	leaky create b --rate 500req/min --rate 10/s --burst 5 --key-rate 1/s --key-burst 2
	gives 0 $'^[^\n]* rate 500req/min is dropped\n[^\n]* burst of rate 10/s burst 5 is dropped$' \
		leaky set b --rate 20/s
	gives 0 '^$' leaky set b --period 1min --key-burst 3
	gives 0 'the burst of key-rate 1/s burst 3 is dropped$' leaky set b --key a --key-rate 2/s
}

test_the_advice_on_replacing_a_bucket_keeps_its_usage() {
	leaky wait b --quota 1/d
	gives 1 "'leaky save FILE' and 'leaky rm b', make it again, and run 'leaky restore FILE'" \
		leaky apply - <<<'b --quota 1/d --fair'
	leaky save FILE
	leaky rm b
	leaky create b --quota 1/d --fair
	leaky restore FILE
	gives 75 'no turn is free' leaky wait b -n
}

test_the_output_shows_the_margin_and_an_unsaved_bucket() {
	local watcher

	leaky create b --quota 100/d
	"$here/cli_give_back" b
	gives 0 'unsaved .* start leaky-watch.service.*1 given back unused' leaky stat b
	gives 0 'free; unsaved' leaky top --count 1
	gives 0 'unsaved\{bucket="b"} 1.*given_back_total\{bucket="b"} 1' leaky stat b --prometheus

	mkfifo ready
	"$here/cli_watcher" b 7 >ready &
	watcher=$!
	read -r <ready
	gives 0 'margin +7 more' leaky stat b
	gives 0 '"unsaved": false,.*"margin": \{"cost": 7, "requests": null,' leaky stat b --json
	leaky wait b --cost 7
	gives 75 'timed out .*its margin is used up' leaky wait b -w 1ms
	gives 0 'by="margin"} 1.*margin\{bucket="b",counts="cost"} 0' leaky stat b --prometheus
	sleep 2
	gives 0 'unsaved .*journalctl -u leaky-watch' leaky stat b
	kill $watcher
	expect_status 143 wait $watcher
}

run_tests "$@"
