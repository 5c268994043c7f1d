#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# In the guest: usage across an upgrade from release 1.0, a reboot and a power cut. The
# argument says which boot this is.

# shellcheck source=selftests/install/guest.sh
. "$(dirname "$0")/guest.sh"

# used BUCKET: prints what its first limit has on record.
used() {
	[[ $(leaky stat "$1" --json) =~ \"used\":\ *([0-9]+) ]] && echo "${BASH_REMATCH[1]}"
}

# try_key KEY COST: prints the answer of the bucket "crawl".
try_key() {
	local answer

	{ echo "ask 1 try key=$1 cost=$2" >&3 && read -r _ answer _ <&3; } 3<>/dev/leaky.d/crawl
	echo "$answer"
}

units_are_active() {
	expect_eq 'active active active active' \
		"$(systemctl is-active leaky leaky-shutdown leaky-{save,retime}.timer | xargs)"
}

# The host has compiled each package's source, which DKMS would take minutes to do here.
release_1_0_installs() {
	set_up_machine
	rm -f /var/lib/man-db/auto-update
	cat >/etc/dkms/leaky.conf <<-'END'
		MAKE[0]="cp /mnt/modules/$PACKAGE_VERSION/leaky.ko /mnt/modules/$PACKAGE_VERSION/Module.symvers ."
		CLEAN=true
	END
	dpkg -i /mnt/old/leaky{,-dkms}_*.deb
	printf '%s\n' 'api --quota 5/d --mode 660 --group leaky' 'held --rate 9/s' >>/etc/leaky.conf
	cp /etc/leaky.conf /root/edited
	systemctl reload leaky
	usermod -aG leaky member
	as member 'leaky wait api --cost 2; leaky wait own --quota 1/d'
	leaky hold held 12h
}

upgrade_works_before_a_reload() {
	dpkg -i /mnt/newer/leaky{,-dkms}_*.deb 2>&1 | tee said
	expect_match "'leaky reload'.*release 1.0 tells how much was used but not when" "$(<said)"
	cmp /root/edited /etc/leaky.conf
	units_are_active
	leaky wait api -n
	expect_match 'module is older.*leaky reload' "$(leaky create keyed --fair 2>&1)"
	systemctl start leaky-save leaky-retime
	grep '^use 3 ' /var/lib/leaky/state
	systemctl restart leaky
	units_are_active
	expect_eq 3 "$(used api)"
}

reload_keeps_the_buckets() {
	exec 3>/dev/leaky.d/api
	expect_match "process $BASHPID .* has 'api' open" "$(leaky reload 2>&1)"
	exec 3>&-
	expect_match 'counts as used just now' "$(leaky reload 2>&1)"
	udevadm settle
	expect_eq 'root:leaky 660' "$(access_to /dev/leaky)"
	expect_eq 'root:leaky 660' "$(access_to /dev/leaky.d/api)"
	expect_eq 'member:member 600' "$(access_to /dev/leaky.d/own)"
	expect_eq '3 1' "$(used api) $(used own)"
	expect_status 75 leaky wait held -n
}

# With the timer stopped, only the save at shutdown can keep these.
more_is_used_just_before_shutdown() {
	date -d '+6 hours' +%s >/root/reset
	cat >>/etc/leaky.conf <<-END
		crawl --key-rate 1/h
		daily --quota 1/d --resets '$(date -u -d "@$(</root/reset)" +%T) UTC'
		busy --quota 1000/d
	END
	systemctl reload leaky
	systemctl stop leaky-save.timer leaky-save.service
	leaky wait api -n --cost 2
	expect_eq ok "$(try_key example.com 5)"
	leaky wait daily -n

	# It starts before leaky's unit, and asks as soon as the bucket appears.
	cat >/etc/systemd/system/early.service <<-'END'
		[Unit]
		DefaultDependencies=no
		Before=leaky.service
		[Service]
		ExecStart=bash -c 'until [ -c /dev/leaky.d/api ]; do sleep 0.05; done; leaky wait api -w 20s; echo $$? >/run/early'
		[Install]
		WantedBy=sysinit.target
	END
	systemctl enable early.service
}

an_early_service_gets_no_turn() {
	timeout 120 sh -c 'until [ -s /run/early ]; do sleep 1; done'
	expect_eq 75 "$(</run/early)"
	expect_eq 0 "$(field api counters turns)"
}

a_quota_a_debt_and_a_hold_are_back() {
	units_are_active
	expect_eq '5 1' "$(used api) $(used daily)"
	expect_eq 'not_free ok' "$(try_key example.com 1) $(try_key example.org 1)"
	expect_eq hold "$(field held blocked by)"
	expect_eq 'root:root 600' "$(access_to /var/lib/leaky/state)"
}

a_users_bucket_gets_its_usage_once_it_is_made_again() {
	as member 'leaky create own --quota 1/d'
	leaky restore
	expect_status 75 leaky wait own -n
}

# The next boot's clock is the true one again, and so seems to have gone back.
setting_the_clock_retimes_the_calendars() {
	expect_status 75 leaky wait daily -n
	date -s "@$(($(</root/reset) - 20))"
	leaky wait daily -w 2min
}

more_is_used_a_minute_before_the_cut() {
	leaky wait busy --cost 700
	sleep 60
}

a_cut_forgets_at_most_the_last_minute() {
	units_are_active
	expect_match '^70[01]$' "$(used busy)"
	expect_eq 5 "$(used api)"
}

purge_leaves_nothing() {
	rm /etc/dkms/leaky.conf
	dpkg --purge leaky-dkms leaky
	nothing_is_left
	expect_eq '' "$(systemctl list-units --no-legend 'leaky*')"
}

case $1 in
upgrade)
	stage "$1" release_1_0_installs upgrade_works_before_a_reload reload_keeps_the_buckets \
		more_is_used_just_before_shutdown
	;;
reboot)
	stage "$1" an_early_service_gets_no_turn a_quota_a_debt_and_a_hold_are_back \
		a_users_bucket_gets_its_usage_once_it_is_made_again \
		setting_the_clock_retimes_the_calendars more_is_used_a_minute_before_the_cut
	leaky wait busy
	echo '# cut the power'
	sleep infinity
	;;
power_cut)
	stage "$1" a_cut_forgets_at_most_the_last_minute purge_leaves_nothing
	;;
esac
