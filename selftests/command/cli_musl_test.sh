#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The command as it is built for Alpine, with musl in place of glibc.

# shellcheck source=selftests/scripts/cli.sh
. ../scripts/cli.sh

PATH=$here/../musl/bin:$PATH

test_it_takes_turns() {
	grep -q MUSL_LOCPATH "$(command -v leaky)"
	trace_turns
	leaky wait web --r '2 per second' --mode 660 --group root
	leaky wait web
	gives 7 '^$' leaky run web sh -c 'exit 7'
	expect_turns 3 500
}

test_it_reads_files_and_dates() {
	local format date

	leaky apply - <<<'web --rate 1/s --mode 660 --group 1050'
	gives 0 '^$' "${alice[@]}" leaky wait web
	gives 1 'not in group 1050' "${bob[@]}" leaky wait web
	for format in '%a, %d %b %Y %T GMT' '%A, %d-%b-%y %T GMT' '%a %b %e %T %Y' '%FT%T%z'; do
		TZ=UTC0 printf -v date "%($format)T" $((EPOCHSECONDS + 36000))
		leaky hold web "$date"
		gives 0 '^web: held for 10 h more' leaky stat web
		leaky resume web
	done
}

run_tests "$@"
