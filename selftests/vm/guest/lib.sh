# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What the rig's scripts in the guest share. Starting a program costs an emulated
# debug kernel dearly, so they start few, and prefer the static busybox.

# Fails the run: the host looks for such lines in the kernel's log.
complain() {
	echo "<3>BUG: rig: $*" >/dev/kmsg
}

# Runs a command in a cgroup, and ends whatever it leaves running.
contained() {
	local group=/sys/fs/cgroup/rig-$$ status

	[[ -d $group ]] || busybox mkdir "$group"
	(echo "$BASHPID" >"$group/cgroup.procs" && exec "$@")
	status=$?
	echo 1 >"$group/cgroup.kill"
	until [[ $(<"$group/cgroup.events") == *'populated 0'* ]]; do
		sleep 0.05
	done
	return "$status"
}

load_leaky() {
	busybox insmod "$LEAKY_MODULES/leaky.ko" || complain "leaky.ko did not load"
}

# Unloads the checkout's modules. The kernel lists the newest first.
unload_leaky() {
	local name loaded

	mapfile -t loaded </proc/modules
	for name in "${loaded[@]%% *}"; do
		if compgen -G "$LEAKY_MODULES/${name//_/[_-]}.ko" >/dev/null; then
			busybox rmmod "$name" || complain "$name did not unload"
		fi
	done
}
