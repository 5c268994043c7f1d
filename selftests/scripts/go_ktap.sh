# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Makes the tests of a program from "go test -c" into cases for ktap.sh.

# add_go_tests PROGRAM DIRECTORY: each is run by itself, in that directory.
add_go_tests() {
	local names name

	names=$("$1" -test.list .) || fail "$1 lists no tests"
	for name in $names; do
		eval "test_$name() { env -C ${2@Q} ${1@Q} -test.timeout 30m -test.run '^$name\$'; }"
	done
}
