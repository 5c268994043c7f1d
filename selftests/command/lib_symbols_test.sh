#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# What libleaky exports. A release may add to this list, and never take from it.

# shellcheck source=selftests/lib/cli.sh
. ../lib/cli.sh

test_the_symbols_are_pinned() {
	local name wanted=LIBLEAKY_1.0

	for name in acquire cancel configure_sized create_sized do_sized finish finish_cost hold \
		info_sized next open path read remove reply reset resume set_timeout submit_sized \
		version wait; do
		wanted+=$'\n'leaky_$name@@LIBLEAKY_1.0
	done
	gives 0 '' env LC_ALL=C nm -Dj --defined-only "$userspace/lib/libleaky.so.1"
	expect_eq "$wanted" "$text"
}

run_tests "$@"
