#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Real curl processes against a real nginx that limits their rate.

# shellcheck source=selftests/scripts/ktap.sh
. ../scripts/ktap.sh
# shellcheck source=selftests/scripts/nginx.sh
. ../scripts/nginx.sh

pages=12

teardown() {
	stop_nginx
}

test_unpaced_clients_are_mostly_refused() {
	start_nginx $pages
	fetch_all
	stop_nginx
	expect_eq $pages $(($(answered 200) + $(answered 429)))
	(($(answered 429) > pages / 2)) || fail "few were refused: $(<access.log)"
}

test_paced_clients_are_never_refused() {
	start_nginx $pages
	fetch_all leaky run web --rate 3/s --
	stop_nginx
	(($(answered 200) == pages)) || fail "not all were served: $(<access.log)"
	diff -r www got
}

run_tests "$@"
