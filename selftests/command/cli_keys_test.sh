#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Keys and the reserve, through the command. slow/cli_keys_test has the longer cases.

# shellcheck source=selftests/scripts/cli.sh
. ../scripts/cli.sh

test_a_key_waits_is_held_and_is_changed_by_itself() {
	leaky wait b --key-rate 1/h --key a
	gives 75 'timed out .*its key: next turn in .* by key-rate 1/h' leaky wait b --key a -w 1
	leaky hold b 1h --key 'held é%'
	leaky set b --key a --key-rate 1/s
	leaky run b --key a -n true
	gives 0 $'STATE\na +0 +0 +2 +2  next turn .*its own key-rate 1/s\nheld%20%C3%A9%25 .* held for' \
		leaky keys b
	leaky resume b --key held%20%C3%A9%25
	leaky wait b -n --key 'held é%'
	leaky rm b --key a
	gives 0 '^\[.\{"key": "a", .*"window_ns": 3600000000000, .*"own": \[\]\}.\]$' \
		leaky keys b --key a --json
}

test_a_line_of_the_file_states_all_of_a_keys_own_settings() {
	leaky apply - <<<$'b --key a --key-quota 5/d --key-capacity 3\nb --fair\nb --key z --key-gap 1'
	leaky apply - <<<'b --key a --key-rate 2/s'
	gives 0 $'STATE\na [^;]*; its own key-rate 2/s\nz [^;]*; its own key-gap 1s$' leaky keys b
}

test_a_host_that_the_adapters_spell_otherwise_is_pointed_out() {
	local warning="warning: key .* adapters spell 'shop.example'"

	gives 0 "-:2: $warning" leaky apply - <<<$'b --fair\nb --key Shop.Example --key-gap 1'
	gives 0 "$warning" leaky set b --key shop.example:8443 --key-gap 1
	gives 0 "$warning" leaky hold b 1 --key https://shop.example/
}

test_the_old_default_capacity_counts_as_the_same() {
	leaky create old --fair --capacity 1024
	gives 0 '^$' leaky wait old --fair
	gives 1 'it has capacity 1024, not capacity 65536$' leaky create old --fair --capacity 65536
	leaky create new --fair
	gives 0 '^$' leaky create new --fair
	leaky create small --fair --capacity 1000
	leaky apply - <<<$'old --fair\nsmall --fair'
	gives 0 'new: .*capacity 65536, .*old: .*capacity 1024, .*small: .*capacity 65536, ' leaky stat
}

run_tests "$@"
