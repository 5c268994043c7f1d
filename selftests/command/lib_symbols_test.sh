#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# What libleaky exports. A release may add to this list, and never take from it.

# shellcheck source=selftests/scripts/cli.sh
. ../scripts/cli.sh

symbols_1_0=(acquire cancel configure_sized create_sized do_sized finish finish_cost hold info_sized
	next open path read remove reply reset resume set_timeout submit_sized version wait)
symbols_1_1=(acquire_key change_key_sized charge check_options give_credit_sized hold_key
	key_info_sized open_with parse_delay report_sized restore_sized resume_key save_sized set_closed
	wait_key)
symbols_1_2=(charge_output finish_output follow_sized give_back give_key_credit_sized
	give_margin_sized key_report_sized parse_reply_sized watch_sized)

test_the_symbols_are_pinned() {
	{
		printf '%s\n' LIBLEAKY_1.0 LIBLEAKY_1.1 LIBLEAKY_1.2
		printf 'leaky_%s@@LIBLEAKY_1.0\n' "${symbols_1_0[@]}"
		printf 'leaky_%s@@LIBLEAKY_1.1\n' "${symbols_1_1[@]}"
		printf 'leaky_%s@@LIBLEAKY_1.2\n' "${symbols_1_2[@]}"
	} | sort >wanted
	nm -Dj --defined-only "$userspace/lib/libleaky.so.1" | sort | diff wanted -
}

# Any other name could clash with one of the program's own. The compiler's start with "__".
test_the_static_library_defines_no_others() {
	printf 'leaky_%s\n' "${symbols_1_0[@]}" "${symbols_1_1[@]}" "${symbols_1_2[@]}" | sort >wanted
	nm -gj --defined-only "$userspace/lib/libleaky.a" | grep -v ^__ | sort | diff wanted -
}

run_tests "$@"
