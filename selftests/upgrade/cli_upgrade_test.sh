#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Today's command on the module of release 1.0, as after an upgrade with no
# reboot. Whatever that module cannot do gets a case here, which expects the
# message that the loaded module is older.

# shellcheck source=selftests/lib/state.sh
. ../lib/state.sh

test_a_plain_wait_has_its_turn() {
	gives 0 '^$' leaky create web --rate 1/h
	gives 0 '^$' leaky wait web
	gives 75 '' leaky wait web -n
}

test_what_asks_for_nothing_new_works() {
	leaky apply - <<<'web --rate 1/h --quota 5/d'
	leaky apply - <<<'web --rate 2/h --quota 6/d --max-active 2'
	leaky set web --quota 7/d --shared=none
	leaky run web true
	leaky hold web 1h
	gives 0 '^web: held for .*rate 2/h.*quota 7/d, 1 used, 6 left.*max-active 2' leaky stat web
	leaky resume web
}

test_each_newer_option_says_that_the_module_is_older() {
	local older='the loaded module is older' words

	leaky create web --rate 1/h --quota 5/d
	while read -ra words; do
		gives 1 "$older" leaky "${words[@]}"
	done <<-END
		create new --key-rate 1/s
		create new --max-active 1
		create new --rate 1/s --max-lease 1s
		create new --rate 1/s --shared
		set web --shared=other
		set web --reserve 20%
		set web --key-rate 1/s
		set web --quota 5/d --resets 00:00Z
		set web --rate none --quota none --max-active 1
		set web --key a --key-rate 1/s
		wait web --key a
		hold web 1 --key a
		charge web 1
		keys web
	END
	gives 0 'rate 1/h.*quota 5/d, 0 used' leaky stat web
}

test_the_units_commands_work() {
	echo 'web --quota 3/d' >conf
	gives 0 "will be open: the loaded module is older.*leaky reload" leaky apply --closed conf
	gives 0 '^$' leaky restore
	leaky wait web -n --cost 2
	gives 0 '^$' leaky save
	gives 0 '^$' leaky retime
	gives 0 '^$' leaky restore
	expect_eq 2 "$(used web)"

	# It cannot take usage back, and the file keeps that for a module that can.
	reboot_module
	leaky apply conf
	gives 1 "cannot restore 'web': the loaded module is older" leaky restore
	leaky save
	grep -q '^use 2 ' /var/lib/leaky/state
}

test_a_refused_unload_ends_the_pause_and_leaves_the_hold() {
	install_module "$LEAKY_MODULES/leaky.ko"
	leaky create free --rate 9/s --max-stall 0
	leaky create held --rate 9/s
	leaky hold held 10min
	gives 1 'cannot unload' setpriv --bounding-set -sys_module leaky reload
	leaky wait free -n
	expect_eq 0 "$(field free max_stall_ns)"
	expect_eq 86400000000000 "$(field held max_stall_ns)"
	expect_held held 590 600
}

test_a_reload_carries_over_what_release_1_0_tells() {
	install_module "$top/build/modules/$LEAKY_KERNEL/leaky.ko"
	chmod 666 /dev/leaky
	"${alice[@]}" leaky wait hers --quota 5/d --cost 4 --max-stall 1min --mode 660 --group 1050
	leaky wait slow --rate 1/h --burst 3 --cost 3
	leaky create held --rate 9/s
	leaky hold held 10min
	gives 0 'release 1.0 tells how much was used but not when' leaky reload
	[[ -e /sys/module/leaky/parameters/max_keys ]]
	expect_eq '1001 1050 660' "$(stat -c '%u %g %a' /dev/leaky.d/hers)"
	expect_eq 60000000000 "$(field hers max_stall_ns)"
	expect_held held 590 600
	expect_status 75 leaky wait slow -nq
	leaky restore
	leaky wait hers -n
	expect_status 75 leaky wait hers -nq
}

# This one is the other way round. The earlier checks of selftests/vm/old build that command.
test_the_old_command_changes_a_rate_and_no_newer_setting() {
	local before

	busybox rmmod leaky
	busybox insmod "$top/build/modules/$LEAKY_KERNEL/leaky.ko"
	leaky create b --rate 1/s --quota 9/month --resets '1st UTC' --reserve 20% --max-lease 1min \
		--key-rate 1/h --max-keys 7 --capacity 5000
	gives 0 'rate 1/s.*resets 1st.*reserve 20%.*at most 7.*key-rate 1/h' leaky stat b
	before=$text
	gives 0 '^$' "$top/build/1.0${userspace#"$top"}/bin/leaky" set b --rate 5/s
	gives 0 '' leaky stat b
	# The time until the quota comes back has moved on.
	before=${before/rate 1\/s/rate 5/s}
	expect_eq "${before/back in*settings/}" "${text/back in*settings/}"
}

run_tests "$@"
