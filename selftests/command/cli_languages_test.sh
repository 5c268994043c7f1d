#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# write() as people would write it, with no library.

# shellcheck source=selftests/scripts/cli.sh
. ../scripts/cli.sh

test_bash() {
	leaky create web --rate 1/s
	trace_turns
	for _ in 1 2 3; do
		echo
	done >/dev/leaky.d/web
	expect_turns 3 1000
}

# The shell's read takes a byte at a time, and leaves the next answer where it is.
test_bash_reads_answers() {
	local gate answer

	leaky create web --rate 1/h
	exec {gate}<>/dev/leaky.d/web
	printf 'ask %s\n' 1 '2 try' '3 timeout_ms=10' >&"$gate"
	for answer in '1 ok' '2 not_free retry_ms=[0-9]+' '3 timed_out'; do
		read -r text <&"$gate"
		expect_match "^$answer\$" "$text"
	done
}

test_python() {
	leaky create web --rate 5/s
	trace_turns
	python3 -IS - <<-'END'
		with open("/dev/leaky.d/web", "r+b", buffering=0) as bucket:
		    for _ in range(3):
		        bucket.write(b"5\n")
	END
	expect_turns 3 1000
}

test_go() {
	leaky create web --rate 1/s
	trace_turns
	"$here/cli_writer" /dev/leaky.d/web
	expect_turns 4 1000
}

run_tests "$@"
