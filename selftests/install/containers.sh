# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# In the guest: what the checks of Podman and Docker share.

# shellcheck source=selftests/install/guest.sh
. "$(dirname "$0")/guest.sh"

tree=/var/lib/machines/worker

# example HEADING: prints the code in that section of the page.
example() {
	sed -n "/^## $1\$/,/^## /p" /mnt/docs/containers.md | awk '/^```/ { code = !code; next } code' | grep .
}

# takes_a_turn BUCKET COMMAND...
takes_a_turn() {
	local before

	before=$(field "$1" counters turns)
	"${@:2}"
	expect_eq $((before + 1)) "$(field "$1" counters turns)"
}

# refused REGEX COMMAND...: the command must fail, and say that.
refused() {
	! "${@:2}" >output 2>&1 || fail "it was let through: ${*:2}"
	expect_match "$1" "$(<output)"
}

# writer BUCKET: prints the options for a container that writes a newline to the bucket.
writer() {
	echo "--network none --device /dev/leaky.d/$1 worker busybox sh -c 'echo >/dev/leaky.d/$1'"
}

major_of() {
	awk -v driver="$1" '$2 == driver { print $1 }' /proc/devices
}

# The watcher has /dev/leaky open, and stops with this unit.
unload_leaky() {
	systemctl stop leaky
	modprobe -r leaky
}

# The host has built it all, which leaves what "make install" would do to a running system.
leaky_installs() {
	set_up_machine
	tar -C /mnt/files -c . | tar -C / -x --keep-directory-symlink --no-overwrite-dir --no-same-owner
	depmod
	systemd-sysusers
	usermod -aG leaky member
	echo 'slow --rate 1/h --mode 660 --group leaky' >/etc/leaky.conf
	udevadm control --reload
	systemctl enable --now leaky
}

# Leaves it in $tree and in /tmp/worker.tar.
make_image() {
	install -D -t $tree/usr/bin /bin/busybox
	cp --parents -L /lib64/ld-linux-x86-64.so.2 /lib/x86_64-linux-gnu/libc.so.6 /etc/os-release $tree
	tar -C $tree -cf /tmp/worker.tar .
}
