# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034 # the tests use these variables
#
# What the tests of the leaky command share. It starts few programs, as each
# costs an emulated kernel dearly.

# shellcheck source=selftests/scripts/ktap.sh
. ../scripts/ktap.sh

here=$PWD
userspace=$(command -v leaky)
userspace=${userspace%/bin/leaky}
tracing=/sys/kernel/tracing

# Prefixes that run a command as a user with no privilege. Alice is also in group 1050.
alice=(setpriv --reuid 1001 --regid 1001 --groups 1050)
bob=(setpriv --reuid 1002 --regid 1002 --clear-groups)

teardown() {
	local node

	for node in /dev/leaky.d/*; do
		[[ ! -c $node ]] || leaky rm "${node##*/}"
	done
}

# Reads a file, less its last newline, into $text. That is empty if there is no such file.
slurp() {
	text=''
	IFS= read -rd '' text <"$1" || true
	text=${text%$'\n'}
}

# gives STATUS REGEX COMMAND...: all that it prints must match, and is left in $text.
gives() {
	local status=0

	"${@:3}" >output 2>&1 || status=$?
	slurp output
	[[ $status == "$1" && $text =~ $2 ]] ||
		fail "line ${BASH_LINENO[0]}: wanted $1 /$2/, saw $status '$text'"
}

# Waits until a background leaky is in a line or, given "leases", has its lease.
await_request() {
	local pattern="leaky-${2:-waiting}:.1" tries

	for ((tries = 0; tries < 200; tries++)); do
		sleep 0.2
		slurp "/proc/$1/fdinfo/3" 2>/dev/null
		[[ ! $text =~ $pattern ]] || return 0
	done
	fail "line ${BASH_LINENO[0]}: process $1 made no request"
}

trace_turns() {
	: >$tracing/trace
	echo 1 >$tracing/events/leaky/leaky_turn/enable
}

# expect_turns COUNT MS: that many turns since trace_turns, MS apart to within 1.
expect_turns() {
	local line turns=() error i

	echo 0 >$tracing/events/leaky/leaky_turn/enable
	slurp $tracing/trace
	while read -r line; do
		[[ ! $line =~ turn_ns=([0-9]+) ]] || turns+=("${BASH_REMATCH[1]}")
	done <<<"$text"
	expect_eq "$1" "${#turns[@]}"
	for i in "${!turns[@]}"; do
		error=$((turns[i] - turns[0] - i * $2 * 1000000))
		((${error#-} <= 1000000)) || fail "turn $i is off by $error ns"
	done
}
