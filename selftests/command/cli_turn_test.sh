#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# wait, run and do: their pace, statuses and signals.

# shellcheck source=selftests/scripts/cli.sh
. ../scripts/cli.sh

test_a_bucket_outlives_its_users() {
	trace_turns
	for _ in {1..10}; do
		leaky wait web --rate 2/s
	done
	expect_turns 10 500
}

test_no_turn_is_status_75() {
	leaky wait b --period 1h --capacity 1
	gives 75 '^leaky: b: no turn is free; try again in 60 min$' leaky wait -n b
	gives 75 '^$' leaky run b -qw0 -- echo ran
	gives 75 'timed out after 450 ms \(next turn in 60 min, by rate 1/h\)$' leaky wait b -w .45
	gives 75 'the wait would be over 30 min; try again in 30 min$' leaky wait b -w 30m --fail-fast
	leaky wait b 2>error &
	await_request $!
	gives 75 'full, at capacity 1; try again in 60 min$' leaky wait b
	leaky rm b
	expect_status 1 wait $!
	slurp error
	expect_match "'b' was removed" "$text"
}

test_a_cost_is_charged_or_refused() {
	leaky wait b --quota 1k/h --cost 999
	gives 75 'no turn is free' leaky wait b -n --cost 2
	gives 1 'a cost of 1001 can never fit \(quota 1000/h' leaky wait b --cost 1001
}

test_do_prints_the_reply_and_no_more() {
	leaky 'do' default -w 5 'two words' >reply
	IFS= read -rd '' text <reply || true
	expect_eq 'two words' "$text"
	printf 'a\0%4094s' '' >payload
	leaky 'do' default - <payload >reply
	cmp payload reply
	echo >>payload
	gives 1 'over 4096 bytes' leaky 'do' default - <payload
}

test_a_handler_that_fails_or_overruns_is_status_1() {
	insmod "$LEAKY_MODULES/leaky_driver.ko"
	leaky create b --handler obey --rate 100/s
	gives 1 'the handler failed: Protocol error' leaky 'do' b x
	# An order to sleep for 4,096 ms.
	printf '\0\x10\0\0\0\0\0\0' >order
	gives 1 'timed out while the handler ran' leaky 'do' b -w 1 - <order
	gives 1 'belongs to a driver' leaky rm driver
	rmmod leaky_driver
}

test_the_wrong_verb_names_the_right_one() {
	gives 1 "gap or max-active.*use 'leaky run'" leaky wait b --gap 1s
	gives 1 "no handler.*use 'leaky wait'" leaky 'do' b hello
	gives 1 "gives no lease; use 'leaky do'.*wait'$" leaky run default echo ran
}

test_run_holds_a_lease_and_passes_on_the_status() {
	gives 75 'no turn is free; try again later' \
		leaky run b --rate 1000/s --max-active 1 -- leaky run -n b true
	gives 7 '^$' leaky run b sh -c 'exit 7'
	gives 127 "cannot run 'absent': No such file" leaky run b absent
	gives 126 'Permission denied' leaky run b /dev/null
}

test_run_passes_on_signals() {
	mkfifo ready never
	leaky run b --gap 1ms -- sh -c 'trap "exit 9" TERM; echo >ready; read -r _ <>never' &
	read -r <ready
	kill $!
	expect_status 9 wait $!
	gives 138 '' leaky run b sh -c 'kill -USR1 $$'
}

test_killing_run_ends_the_command_and_the_lease() {
	mkfifo output.fifo
	leaky run b --gap 1ms -- sh -c 'echo; exec sleep 1000' >output.fifo &
	{
		read -r
		kill -KILL $!
		# The end of the file is 1; the timeout would be more.
		expect_status 1 read -rt 100
	} <output.fifo
	leaky run b -w 10 true
}

test_output_never_goes_to_the_bucket() {
	leaky create b --handler echo --rate 1000/s
	expect_status 1 leaky 'do' b hello >&- 2>&-
	gives 0 'requests  1 submitted' leaky stat b
}

test_the_epoll_example_waits_for_room() {
	leaky create b --handler echo --rate 1/s --capacity 2
	trace_turns
	gives 0 $'^a\nb\nc\nd\ne\nf$' "$userspace/examples/epoll" b a b c d e f
	expect_turns 6 1000
}

run_tests "$@"
