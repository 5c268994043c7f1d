# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What the rig's scripts in the guest share.

# Fails the run: the host looks for such lines in the kernel's log.
complain() {
	echo "<3>BUG: rig: $*" >/dev/kmsg
}

# Runs a command in a cgroup, and ends whatever it leaves running.
contained() {
	local group=/sys/fs/cgroup/rig-$BASHPID status

	mkdir "$group"
	(echo "$BASHPID" >"$group/cgroup.procs" && exec "$@")
	status=$?
	echo 1 >"$group/cgroup.kill"
	until rmdir "$group" 2>/dev/null; do
		sleep 0.05
	done
	return "$status"
}

load_leaky() {
	insmod "$LEAKY_MODULES/leaky.ko" || complain "leaky.ko did not load"
}

# Unloads the checkout's modules. The kernel lists the newest first.
unload_leaky() {
	local name loaded

	mapfile -t loaded </proc/modules
	for name in "${loaded[@]%% *}"; do
		if compgen -G "$LEAKY_MODULES/${name//_/[_-]}.ko" >/dev/null; then
			rmmod "$name" || complain "$name did not unload"
		fi
	done
}
