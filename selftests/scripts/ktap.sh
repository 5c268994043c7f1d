# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# KTAP for shell tests. Define functions named test_*, then end with run_tests.
# Each runs in a subshell, in an empty directory, and fails at its first failed
# command. A function named teardown, if there is one, follows each.

fail() {
	echo "$*" >&2
	exit 1
}

# expect_eq WANTED SEEN
expect_eq() {
	[[ $1 == "$2" ]] || fail "line ${BASH_LINENO[0]}: wanted '$1', saw '$2'"
}

# expect_match REGEX SEEN
expect_match() {
	[[ $2 =~ $1 ]] || fail "line ${BASH_LINENO[0]}: wanted /$1/, saw '$2'"
}

# expect_status WANTED COMMAND...
expect_status() {
	local status=0

	"${@:2}" || status=$?
	((status == $1)) || fail "line ${BASH_LINENO[0]}: wanted status $1, saw $status: ${*:2}"
}

# run_one FUNCTION DIRECTORY
run_one() (
	set -eE -o pipefail
	trap 'echo "line $LINENO: failed: $BASH_COMMAND" >&2' ERR
	! declare -F teardown >/dev/null || trap teardown EXIT
	cd "$2"
	"$1"
)

# Runs the tests named, or all. Not to be called in a condition, where bash ignores set -e.
run_tests() {
	local names=("$@") name dir status n=0 failed=0

	((${#names[@]})) || mapfile -t names < <(compgen -A function test_)
	printf 'KTAP version 1\n1..%d\n' "${#names[@]}"
	for name in "${names[@]}"; do
		dir=$(mktemp -d)
		chmod 755 "$dir"
		run_one "$name" "$dir" >"$dir.log" 2>&1
		status=$?
		if ((status)); then
			sed 's/^/# /' "$dir.log"
			printf 'not '
			failed=1
		fi
		echo "ok $((++n)) ${name#test_}"
		rm -rf "$dir" "$dir.log"
	done
	return "$failed"
}
