#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# All that the command of "leaky run" may leave in its LEAKY_COST_FILE.
# shellcheck disable=SC2016 # the commands expand their own variables

# shellcheck source=selftests/scripts/cli.sh
. ../scripts/cli.sh

# charges COST MESSAGE SCRIPT: a command that asked for 10,000 is charged COST.
charges() {
	leaky reset b
	gives 0 "$2" leaky run b --cost 10000 -- sh -c "$3"
	gives 0 "quota 1M/h, $1 used" leaky stat b
}

test_the_command_may_give_its_true_cost() {
	export TMPDIR=$PWD/tmp
	mkdir tmp
	leaky create b --quota 1M/h
	charges 1000 '^$' 'echo 1000 >"$LEAKY_COST_FILE"'
	charges 0 '^$' 'printf "\357\273\2770\r\n" >"$LEAKY_COST_FILE"'
	charges 20000 '^$' 'printf 20k >"$LEAKY_COST_FILE"'
	charges 10000 '^$' ':'
	rmdir tmp
	TMPDIR=/absent charges 10000 '^unset$' 'echo "${LEAKY_COST_FILE-unset}"'
}

test_a_bad_true_cost_leaves_the_cost_asked_for() {
	leaky create b --quota 1M/h --rate 1k/s --max-stall 1min
	charges 10000 "asked for stands, as .LEAKY_COST_FILE holds 'abc': expected a number" \
		'echo abc >"$LEAKY_COST_FILE"'
	charges 10000 'expected a whole number' 'printf "1\n2\n" >"$LEAKY_COST_FILE"'
}

test_a_true_cost_past_every_bound_is_charged() {
	leaky create b --quota 1M/h --rate 1k/s --max-stall 1min
	charges 900000 'past its max-stall' 'echo 900k >"$LEAKY_COST_FILE"'
	charges 4294967297 'past its max-stall' 'echo 4294967297 >"$LEAKY_COST_FILE"'
	charges $((1 << 48)) 'past its max-stall' 'echo 1e18 >"$LEAKY_COST_FILE"'
	gives 0 'its key is charged only 4294967295' \
		leaky run c --key-by user --key-quota 1T/h sh -c 'echo 5G >"$LEAKY_COST_FILE"'
}

run_tests "$@"
