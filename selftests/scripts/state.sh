# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034 # the tests use these variables
#
# What the tests of save, restore and reload share.

# shellcheck source=selftests/scripts/cli.sh
. ../scripts/cli.sh

top=${userspace%/build/*}
state=/var/lib/leaky/state
clock_moved=0

# reboot_module [PARAMETER...]: the module forgets all that it would in a reboot.
# shellcheck disable=SC2120 # most callers give none
reboot_module() {
	busybox rmmod leaky
	busybox insmod "$LEAKY_MODULES/leaky.ko" "$@"
}

# Goes as far as a boot does before it restores, with the buckets of the file "conf".
boot() {
	reboot_module
	leaky apply --closed conf
}

# move_clock SECONDS: sets the wall clock forward, or back.
move_clock() {
	busybox date -s "@$((EPOCHSECONDS + $1))" >/dev/null
	clock_moved=$((clock_moved + $1))
}

# Starts the watcher, and waits until it has written the margins. Its messages go to "said".
start_watcher() {
	local tries before

	before=$(busybox cat "$state.margins" 2>/dev/null) || true
	leaky save --watch 2>>said &
	watcher=$!
	for ((tries = 0; tries < 100; tries++)); do
		sleep 0.1
		[[ ! -e $state.margins || $(<"$state.margins") == "$before" ]] || return 0
	done
	fail "line ${BASH_LINENO[0]}: the watcher wrote no margins: $(<said)"
}

# stop_watcher SIGNAL
stop_watcher() {
	kill "-$1" "$watcher"
	wait "$watcher" 2>/dev/null || [[ $1 == KILL ]]
	watcher=
}

# The files stay as they are, and the module forgets all.
cut_power() {
	stop_watcher KILL
	# This waits for a save that the watcher had begun.
	flock "${state%/*}" true
	reboot_module
}

teardown() {
	[[ ! ${watcher-} ]] || cut_power
	((!clock_moved)) || move_clock $((-clock_moved))
	reboot_module
	busybox rm -rf "${state%/*}" /run/modules
}

# install_module FILE: makes it the leaky that modprobe finds.
install_module() {
	local dir

	dir=/run/modules/lib/modules/$(</proc/sys/kernel/osrelease)
	busybox mkdir -p "$dir"
	busybox cp "$1" "$dir"
	depmod -b /run/modules 2>/dev/null
	export MODPROBE_OPTIONS='-d /run/modules'
}

# field BUCKET NAME: prints the first number of that name in the bucket's JSON.
field() {
	[[ $(leaky stat "$1" --json) =~ \"$2\":\ *([0-9]+) ]] && echo "${BASH_REMATCH[1]}"
}

used() {
	field "$1" used
}

# expect_held BUCKET LEAST MOST: a hold blocks it for that many more seconds.
expect_held() {
	local pattern='"by": *"hold"[^}]*"for_ns": *([0-9]+)' seconds=0

	[[ ! $(leaky stat "$1" --json) =~ $pattern ]] || seconds=$((BASH_REMATCH[1] / 1000000000))
	((seconds >= $2 && seconds <= $3)) || fail "line ${BASH_LINENO[0]}: '$1' is held for $seconds s"
}
