#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# When the lease of "leaky run" ends, what it costs, and the keys of a terminal.
# shellcheck disable=SC2016 # the commands expand their own variables

# shellcheck source=selftests/scripts/cli.sh
. ../scripts/cli.sh

# This script leaves a child that works until it reads a line from "finish", which is a FIFO.
# The child has closed every descriptor that it can, as those of Python and Node have.
work='(exec >&- 2>&- 3>&-; echo >ready; read -r _ <finish) & wait'

# stop_short SIGNAL TARGET STATUS COMMAND...: a TARGET of "-" is the wrapper's process group.
stop_short() {
	local wrapper

	rm -f ready finish
	mkfifo ready finish
	set -m
	leaky run b --rate 1000/s --max-active 1 -- "${@:4}" &
	wrapper=$!
	set +m
	read -r <ready
	kill -s "$1" -- "$2$wrapper"
	expect_status "$3" wait "$wrapper"
	gives 75 'blocked until a lease ends' leaky run b -w 10 true
}

finish_work() {
	echo >finish
	leaky run b -w 10 true
}

test_the_lease_outlasts_a_wrapper_that_is_ended() {
	stop_short TERM '' 143 sh -c "$work"
	gives 0 $'COMMAND\n[^\n]* 1  leaky run b [^\n]*$' leaky who b
	finish_work
}

test_the_lease_outlasts_a_wrapper_that_is_killed() {
	stop_short KILL '' 137 sh -c "$work"
	finish_work
}

test_the_lease_outlasts_a_command_that_exits_when_told_to() {
	stop_short TERM '' 0 sh -c "trap 'exit 0' TERM; $work"
	finish_work
}

test_the_lease_outlasts_a_killed_job_whose_work_is_in_another_group() {
	stop_short KILL - 137 timeout 1000 sh -c "$work"
	finish_work
}

test_a_daemon_does_not_keep_the_lease() {
	mkfifo finish
	gives 3 '^$' leaky run b --rate 1000/s --max-active 1 --slack 0 -- \
		sh -c 'read -r _ <finish & exit 3'
	gives 0 '0 waiting, 0 active' leaky stat b
	echo >finish
}

# slow/cli_cost_test has the other cases.
test_the_command_may_give_its_true_cost() {
	leaky run b --quota 1M/h --cost 10000 -- sh -c 'echo 1000 >"$LEAKY_COST_FILE"'
	gives 0 'quota 1M/h, 1000 used' leaky stat b
}

test_ctrl_c_ends_a_command_under_timeout_at_once() {
	leaky create b --rate 1000/s --max-active 1
	gives 0 'status 130 after [0-9] s$' "$here/cli_terminal" c \
		leaky run b -- timeout 60 sh -c 'echo ready; exec sleep 30'
	leaky run b -w 10 true
}

test_each_key_reaches_the_command_once() {
	local group

	leaky create b --rate 1000/s
	for group in same own; do
		gives 0 'INT 1, QUIT 1, TSTP 1, CONT 1.*status 0' "$here/cli_terminal" 'c\z' \
			leaky run b -- "$here/cli_terminal" --count "$group"
	done
}

run_tests "$@"
