# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# In the guest: what must hold however leaky was installed. /mnt has the tests.

if [[ ! -e /mnt/first ]]; then
	echo "this installs software, and is for a guest: use selftests/install/run" >&2
	exit 1
fi

# shellcheck source=selftests/scripts/ktap.sh
. /mnt/scripts/ktap.sh

export LANG=C.UTF-8 DEBIAN_FRONTEND=noninteractive

# as USER COMMAND: in a login shell. "admin" has sudo; "member" joins the group.
as() {
	runuser -l "$1" -c "set -e -o pipefail; $2"
}

# field BUCKET KEY...: prints one value of the bucket's JSON.
field() {
	leaky stat "$1" --json | python3 -c '
import functools, json, sys
print(functools.reduce(dict.__getitem__, sys.argv[1:], json.load(sys.stdin)))' "${@:2}"
}

access_to() {
	stat -c '%U:%G %a' "$1"
}

# dkms_installed RELEASE: not by a pattern, since a release may hold a "+".
dkms_installed() {
	dkms status leaky | grep -F ", $1, x86_64: installed"
}

set_up_machine() {
	local user

	echo "127.0.0.1 localhost $(hostname)" >/etc/hosts
	for user in admin member outsider; do
		useradd -m -s /bin/bash "$user"
	done
	echo 'admin ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/admin

	# Stands for a container engine, and knows nothing of leaky's unit.
	cat >/etc/systemd/system/engine.service <<-END
		[Service]
		Type=oneshot
		RemainAfterExit=yes
		User=member
		ExecStart=test -c /dev/leaky.d/api -a -w /dev/leaky
		[Install]
		WantedBy=multi-user.target
	END
}

works_without_a_reboot() {
	expect_eq 'root:leaky 660' "$(access_to /dev/leaky)"
	as admin 'sudo usermod -aG leaky member'
	expect_eq hello "$(as member 'leaky do default hello')"
	expect_match 'not in group leaky' "$(as outsider 'leaky do default hello' 2>&1)"
	expect_eq 'active active' "$(systemctl is-active leaky leaky-watch | xargs)"
}

manual_is_there() {
	man -w leaky.1 libleaky.3 leaky.4 leaky.conf.5 leaky.state.5 leaky-share.8
}

c_program_builds() {
	cat >/tmp/turn.c <<-END
		#include <leaky.h>
		int main(void) { return leaky_open("default", O_WRONLY) < 0; }
	END
	# shellcheck disable=SC2016 # for the user's shell
	as member 'cc -o turn /tmp/turn.c $(pkg-config --cflags --libs libleaky); ./turn'
}

example_file_applies() {
	sed -Ei 's/^#([a-z])/\1/' /etc/leaky.conf
	echo 'api --quota 5/d --mode 660 --group leaky' >>/etc/leaky.conf
	cp /etc/leaky.conf /root/edited
	as admin 'sudo systemctl reload leaky'
	expect_eq 'root:dialout 660' "$(access_to /dev/leaky.d/modem)"
	systemctl enable engine.service
	# At the next boot udev is slow, as it is on a machine with many devices.
	echo 'ACTION=="add", KERNEL=="leaky", PROGRAM="/bin/sleep 20"' >/etc/udev/rules.d/10-slow.rules
}

buckets_are_back() {
	expect_eq 'api llm modem web' "$(cd /dev/leaky.d && echo *)"
	expect_eq 'root:leaky 660' "$(access_to /dev/leaky.d/api)"
	expect_eq 'root:leaky 660' "$(access_to /dev/leaky)"
}

buckets_precede_services() {
	rm /etc/udev/rules.d/10-slow.rules
	udevadm control --reload
	expect_eq active "$(systemctl is-active engine)"
	expect_match leaky.service "$(systemctl show -P After sysinit.target)"
}

# Five turns a day: the shell takes two, Python finds three, and the shell none.
shell_and_python_share() {
	as member 'leaky wait -n api; leaky run -n api -- true'
	expect_eq 3 "$(as member 'python3 /mnt/install/take_turns.py api')"
	expect_status 75 as member 'leaky wait -n api'
	expect_status 1 as outsider 'leaky wait -n api'
}

main_job_runs() {
	local start=${EPOCHREALTIME/./}

	expect_eq 10 "$(as member 'seq 10 | xargs -n1 -P8 leaky run job --rate 2/s -- echo | wc -l')"
	((${EPOCHREALTIME/./} - start >= 9 * 500000 - 1000))
	expect_eq 10 "$(field job counters turns)"
}

udev_leaves_nodes_alone() {
	local action wanted

	as member 'leaky create private --rate 1/s
		   leaky create team --rate 1/s --mode 640 --group leaky
		   leaky create leaky --rate 1/s
		   leaky create narrowed --rate 1/s --mode 666
		   chmod 660 /dev/leaky.d/narrowed
		   chgrp leaky /dev/leaky.d/narrowed'
	wanted='member:member 600,member:leaky 640,member:member 600,member:leaky 660'
	for action in change add; do
		udevadm trigger --settle --action=$action --subsystem-match=leaky
		expect_eq "$wanted" "$(stat -c '%U:%G %a' /dev/leaky.d/{private,team,leaky,narrowed} | paste -sd,)"
	done
}

# build_sample SOURCE INCLUDE SYMVERS: then loads it and uses its handler.
build_sample() {
	as admin "mkdir driver; cd driver; cp $1/{Kbuild,leaky_upper.c} .
		  make -C /lib/modules/$(uname -r)/build M=\$PWD LEAKY_INCLUDE=$2 KBUILD_EXTRA_SYMBOLS=$3
		  sudo insmod leaky_upper.ko"
	leaky create shout --rate 10/s --handler upper
	expect_eq HELLO "$(leaky "do" shout hello)"
	rmmod leaky_upper
}

# keeps_the_module COMMAND...: the bucket's change and hold, and the file's edits, outlast it.
keeps_the_module() {
	leaky set web --capacity 7
	leaky hold web 12h
	"$@"
	expect_eq 7 "$(field web capacity)"
	expect_status 75 leaky wait -n web
	cmp /root/edited /etc/leaky.conf
}

nothing_is_left() {
	expect_eq '' "$(find / /dev /sys/module -xdev \( -path /home -o -path /tmp \) -prune -o -iname '*leaky*' -print)"
	expect_status 1 grep -l leaky /etc/{group,gshadow,ld.so.cache} /lib/modules/*/modules.dep
}

# stage NAME TEST...: the host believes only the last line.
stage() {
	local status

	systemctl start multi-user.target
	run_tests "${@:2}"
	status=$?
	((status)) || echo "# $1 passed"
}
