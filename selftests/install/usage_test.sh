#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# In the guest: usage across upgrades from the last release, reboots and power cuts. The
# first argument says which boot this is. After a power cut, the next two say how many turns
# of the buckets "busy" and "scarce" the host has seen in all.

# shellcheck source=selftests/install/guest.sh
. "$(dirname "$0")/guest.sh"

declare -A seen=([busy]=${2-} [scarce]=${3-}) quota=([busy]=50000 [scarce]=100)
callers=4

# used BUCKET: prints what its last limit has on record.
used() {
	[[ $(leaky stat "$1" --json) =~ .*\"used\":\ *([0-9]+) ]] && echo "${BASH_REMATCH[1]}"
}

watcher() {
	systemctl show -P MainPID leaky-watch
}

# Prints each of leaky's units that is running or has failed.
units() {
	systemctl list-units --plain --no-legend 'leaky*' | awk '{ print $1, $3 }' | LC_ALL=C sort | xargs
}

# The watcher has just been started, or has just found the module again.
is_saved() {
	# shellcheck disable=SC2016 # for the inner shell
	timeout 60 sh -c 'while leaky stat "$0" | grep unsaved; do sleep 0.5; done' "$1"
}

# The host has compiled each release, which would take minutes here.
machine_is_set_up() {
	set_up_machine
	rm -f /var/lib/man-db/auto-update
	cat >/etc/dkms/leaky.conf <<-'END'
		MAKE[0]="cp /mnt/modules/$PACKAGE_VERSION/leaky.ko /mnt/modules/$PACKAGE_VERSION/Module.symvers ."
		CLEAN=true
	END
	tar -C /tmp -xf /mnt/old/built.tar --one-top-level=old
	tar -C /tmp -xf /mnt/current/built.tar --one-top-level=current
}

# run_make old|current GOAL
run_make() {
	make -s -C "/tmp/$1" "$2" DKMS= PYTHONDIR= --assume-old=module MIRROR="/mnt/$1/module"
}

install_packages() {
	dpkg -i "/mnt/$1"/leaky{,-dkms}_*.deb </dev/null
}

# The change of capacity would be undone if the file were applied again.
use_the_old_release() {
	expect_match 'leaky-save.timer active' "$(units)"
	printf '%s\n' 'api --quota 9/d --mode 660 --group leaky' 'held --rate 9/s' >>/etc/leaky.conf
	cp /etc/leaky.conf /root/edited
	systemctl reload leaky
	usermod -aG leaky member
	as member 'leaky wait api --cost 2; leaky wait own --quota 1/d --mode 640 --group leaky'
	leaky set api --capacity 7
	leaky hold held 12h
}

only_the_units_have_changed() {
	expect_eq 'leaky-watch.service active leaky.service active' "$(units)"
	expect_eq '' "$(find /{,usr/local/}lib/systemd /etc/systemd -regex '.*/leaky-\(save\|retime\|shutdown\).*')"
	cmp /root/edited /etc/leaky.conf
	expect_eq 7 "$(field api capacity)"
	[[ ! -e /sys/module/leaky/parameters/reloader ]]
	leaky wait api -n
}

usage_of_the_old_release_is_kept() {
	[[ -e /sys/module/leaky/parameters/reloader ]]
	udevadm settle
	expect_eq 'root:leaky 660' "$(access_to /dev/leaky)"
	expect_eq 'root:leaky 660' "$(access_to /dev/leaky.d/api)"
	expect_eq 'member:leaky 640' "$(access_to /dev/leaky.d/own)"
	expect_eq '3 1' "$(used api) $(used own)"
	expect_eq hold "$(field held blocked by)"
	is_saved api
}

make_install_upgrades() {
	run_make old install
	use_the_old_release
	run_make current install
	only_the_units_have_changed
	leaky reload
	usage_of_the_old_release_is_kept
}

a_refused_uninstall_leaves_the_watcher_running() {
	exec 3>/dev/leaky.d/api
	expect_status 2 run_make current uninstall
	expect_eq 'leaky-watch.service active leaky.service active' "$(units)"
}

uninstall_stops_the_watcher() {
	run_make current uninstall
	rm /etc/leaky.conf
	expect_eq '' "$(units)"
	[[ ! -e /sys/module/leaky && ! -e /var/lib/leaky ]]
}

packages_upgrade() {
	install_packages old
	use_the_old_release
	install_packages current
	only_the_units_have_changed
}

a_reload_completes_the_upgrade() {
	exec 3>/dev/leaky.d/api
	expect_match "process $BASHPID .* has 'api' open" "$(leaky reload 2>&1)"
	exec 3>&-
	leaky reload
	usage_of_the_old_release_is_kept
	dpkg --purge leaky-dkms leaky
	[[ ! -e /sys/module/leaky ]]
}

a_reload_needs_no_service_stopped() {
	local before

	before=$(watcher)
	leaky reload
	usage_of_the_old_release_is_kept
	expect_eq "$before" "$(watcher)"
}

a_killed_watcher_is_restarted() {
	local before

	before=$(watcher)
	kill -KILL "$before"
	until [[ $(watcher) != @(0|"$before") ]]; do
		((++tries < 100))
	done
	is_saved api
}

# The next boot mounts /var/lib/leaky late, and local-fs.target does not wait for that.
the_state_moves_to_a_slow_disk() {
	systemctl stop leaky-watch
	expect_match unsaved "$(leaky stat api)"
	mv /var/lib/leaky /srv/state
	mkdir /var/lib/leaky
	cat >/etc/systemd/system/slow-disk.service <<-END
		[Unit]
		DefaultDependencies=no
		After=local-fs.target systemd-sysusers.service modprobe@leaky.service
		[Service]
		Type=oneshot
		RemainAfterExit=yes
		ExecStart=sleep 5
	END
	echo '/srv/state /var/lib/leaky none bind,nofail,x-systemd.requires=slow-disk.service' >>/etc/fstab
	systemctl daemon-reload
	systemctl start leaky-watch
	mountpoint /var/lib/leaky
}

more_is_used_until_the_shutdown() {
	cat >>/etc/leaky.conf <<-END
		crawl --key-quota 5/d
		busy --rate 500/s --burst 50 --quota ${quota[busy]}/d
		scarce --quota ${quota[scarce]}/d
	END
	systemctl reload leaky
	sed -i '1i oops --rate 1/s --group no-such-group' /etc/leaky.conf
	as member 'leaky wait mine --quota 10/d --cost 10 --mode 604'

	# This takes the last turns of "api" as it is stopped.
	systemd-run -p RemainAfterExit=yes -p 'ExecStop=sleep 3' -p 'ExecStop=leaky wait api -n --cost 6' true

	# This starts before leaky's unit, and asks as soon as the bucket appears.
	cat >/etc/systemd/system/early.service <<-'END'
		[Unit]
		DefaultDependencies=no
		Before=leaky.service
		ConditionPathExists=!/root/early
		[Service]
		ExecStart=bash -c 'until [ -c /dev/leaky.d/api ]; do sleep 0.05; done; leaky wait api -w 20s; echo $$? >/root/early'
		[Install]
		WantedBy=sysinit.target
	END
	systemctl enable early.service
}

a_bad_line_fails_only_itself() {
	expect_eq 'leaky-watch.service active leaky.service failed' "$(units)"
	expect_match 'leaky.conf:1:.*no-such-group' "$(journalctl -b -t leaky)"
	expect_eq 9 "$(used api)"
	expect_eq hold "$(field held blocked by)"
	leaky wait crawl --key example.org -n
	expect_eq 'root:root 600' "$(access_to /var/lib/leaky/state)"
}

the_watcher_is_ready_before_services_start() {
	(($(systemctl show -P ActiveEnterTimestampMonotonic leaky-watch) <=
		$(systemctl show -P ActiveEnterTimestampMonotonic sysinit.target)))
}

an_early_service_gets_no_turn() {
	timeout 120 sh -c 'until [ -s /root/early ]; do sleep 1; done'
	expect_eq 75 "$(</root/early)"
	expect_eq 0 "$(field api counters turns)"
}

a_users_bucket_outlasts_a_reboot() {
	expect_eq 'member:member 604' "$(access_to /dev/leaky.d/mine)"
	expect_status 75 as member 'leaky wait mine -n'
}

a_reboot_costs_no_room() {
	expect_eq '10 0 0' "$(used mine) $(used busy) $(used scarce)"
	echo 0 | tee /root/lost-{busy,scarce}
}

# The callers never stop. Each cut has a hold and a key of its own, which come 2 s before it.
cut_the_power_under_load() {
	leaky create "paused$1" --rate 9/s
	sync
	python3 /mnt/install/take_all.py busy $callers </dev/null &
	{
		until [[ $(leaky stat busy --json) =~ \"turns\":\ *[0-9]{3} ]]; do
			sleep 0.2
		done
		leaky hold "paused$1" 1h
		leaky wait crawl --key "site$1" --cost 5 -n
		sleep 2
	} | python3 /mnt/install/take_all.py scarce $callers 12
}

tell_the_figures() {
	local name

	for name in busy scarce; do
		echo "# the host has seen ${seen[$name]} turns of $name, and $(used $name) count as used"
	done
}

# Room is lost if it counts as used and no caller was seen to have it.
the_cut_cost_at_most_a_tenth() {
	local name lost before

	for name in busy scarce; do
		before=$(<"/root/lost-$name")
		lost=$(($(used $name) - seen[$name]))
		echo "$lost" >"/root/lost-$name"
		((lost >= before)) || fail "$((before - lost)) turns of $name were forgotten"
		((lost - before <= quota[$name] / 10 + callers)) || fail "the cut cost $name $((lost - before))"
	done
	(($(used busy) < quota[busy])) || fail "the quota was used up, so the cut showed nothing"
}

a_hold_and_a_keys_quota_stand() {
	expect_eq hold "$(field "paused$cut" blocked by)"
	expect_status 75 leaky wait crawl --key "site$cut" -n
	leaky wait crawl --key "other$cut" -n
}

the_quotas_are_never_passed() {
	local name rest all

	leaky set busy --rate none
	for name in busy scarce; do
		rest=$((quota[$name] - $(used $name)))
		((rest <= 0)) || leaky wait $name --cost "$rest" -w 10s
		expect_status 75 leaky wait $name -n
		all=$((seen[$name] + (rest > 0 ? rest : 0)))
		((all <= quota[$name] && all >= quota[$name] * 7 / 10)) || fail "$name gave $all turns"
	done
}

setting_the_clock_retimes_the_calendars() {
	local reset=$((EPOCHSECONDS + 6 * 3600))

	leaky wait daily --quota 1/d --resets "$(date -u -d "@$reset" +%T) UTC"
	expect_status 75 leaky wait daily -n
	date -s "@$((reset - 10))"
	leaky wait daily -w 2min
}

# leaky.service has failed, for its bad line.
a_later_upgrade_restarts_only_the_watcher() {
	local before

	before=$(watcher)
	leaky set api --capacity 8
	dpkg-reconfigure leaky-dkms
	expect_eq 'leaky-watch.service active leaky.service failed' "$(units)"
	[[ $(watcher) != "$before" ]]
	expect_eq 8 "$(field api capacity)"
}

purge_leaves_nothing() {
	rm /etc/dkms/leaky.conf
	dpkg --purge leaky-dkms leaky
	expect_eq '' "$(ls -A /srv/state)"
	umount /var/lib/leaky
	rmdir /var/lib/leaky
	nothing_is_left
	expect_eq '' "$(units)"
}

after_a_cut=(the_cut_cost_at_most_a_tenth a_hold_and_a_keys_quota_stand)
cut=${1#cut_}

case $1 in
upgrade)
	stage "$1" machine_is_set_up make_install_upgrades a_refused_uninstall_leaves_the_watcher_running \
		uninstall_stops_the_watcher packages_upgrade a_reload_completes_the_upgrade packages_upgrade
	;;
upgraded)
	stage "$1" usage_of_the_old_release_is_kept a_reload_needs_no_service_stopped \
		a_killed_watcher_is_restarted the_state_moves_to_a_slow_disk more_is_used_until_the_shutdown
	;;
reboot)
	stage "$1" an_early_service_gets_no_turn a_bad_line_fails_only_itself \
		the_watcher_is_ready_before_services_start a_users_bucket_outlasts_a_reboot a_reboot_costs_no_room
	cut_the_power_under_load 1
	;;
cut_[12])
	tell_the_figures
	stage "$1" "${after_a_cut[@]}"
	cut_the_power_under_load $((cut + 1))
	;;
cut_3)
	tell_the_figures
	stage "$1" "${after_a_cut[@]}" the_quotas_are_never_passed a_users_bucket_outlasts_a_reboot \
		setting_the_clock_retimes_the_calendars a_later_upgrade_restarts_only_the_watcher \
		purge_leaves_nothing
	;;
esac
