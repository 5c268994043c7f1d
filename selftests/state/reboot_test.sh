#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Which buckets a reboot brings back, and how. Loading the module again stands for one.

# shellcheck source=selftests/scripts/state.sh
. ../scripts/state.sh

# Saves as at a shutdown, and restores as at a boot, with the buckets of "conf" if there is one.
reboot() {
	leaky save
	reboot_module
	[[ ! -e conf ]] || leaky apply --closed conf
	gives 0 "${1-^$}" leaky restore
}

test_a_used_bucket_comes_back_with_its_owner_and_mode() {
	local bucket

	chmod 666 /dev/leaky
	leaky wait roots --quota 10/d --cost 10 --mode 644
	"${alice[@]}" leaky wait hers --quota 10/d --cost 10 --mode 660 --group 1050
	python3 -S -c 'import leaky; leaky.Bucket("python", quota="10/d").turn(cost=10).__enter__()'
	reboot
	reboot
	expect_eq '1001 1050 660 0 0 644' "$(stat -c '%u %g %a' /dev/leaky.d/{hers,roots} | xargs)"
	for bucket in roots hers python; do
		expect_status 75 leaky wait $bucket -nq
		expect_eq 10 "$(used $bucket)"
	done
	"${alice[@]}" leaky reset hers
	"${alice[@]}" leaky wait hers -n
}

test_an_access_list_comes_back() {
	leaky wait web --quota 10/d
	python3 -IS - <<-'END'
		import os, struct
		users = [(2, 6, uid) for uid in range(1001, 1100, 2)]
		entries = [(1, 6, 0), *users, (4, 0, 0), (16, 6, 0), (32, 0, 0)]
		acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *each) for each in entries)
		os.setxattr("/dev/leaky.d/web", "system.posix_acl_access", acl)
	END
	reboot
	"${alice[@]}" leaky wait web -n
	expect_status 1 "${bob[@]}" leaky wait web -n
}

test_a_key_whose_settings_no_longer_fit_is_held() {
	leaky wait web --quota 10/d --fair --cost 7
	leaky set web --key slow --key-quota 1/d --key-quota 2/week
	echo 'web --quota 10/d --key-rate 9/s --key-rate 99/min --key-rate 999/h' >conf
	reboot 'that key is held'
	expect_eq 7 "$(used web)"
	expect_status 75 leaky wait web -nq --key slow
	leaky wait web -n --key other
}

test_a_user_cannot_stall_the_bucket_that_takes_over() {
	chmod 666 /dev/leaky
	"${alice[@]}" leaky create web --rate 1/h --max-stall 366d
	"${alice[@]}" leaky charge web 8000
	echo 'web --rate 1/h --max-stall 2h' >conf
	reboot 'takes over'
	leaky wait web -w 3h --fail-fast
}

test_a_saved_bucket_that_cannot_be_made_can_be_removed() {
	chmod 666 /dev/leaky
	"${alice[@]}" leaky wait web --quota 10/d
	leaky save
	reboot_module max_buckets=0
	gives 0 "stays saved until 'leaky rm'" leaky restore
	leaky rm web
	expect_status 1 leaky rm web
	reboot
	[[ ! -e /dev/leaky.d/web ]]
}

test_an_idle_or_removed_bucket_stays_away() {
	leaky wait idle --rate 3/s
	leaky wait removed --quota 1/d
	leaky wait later --quota 1/d
	leaky save
	leaky rm removed
	leaky restore
	[[ ! -e /dev/leaky.d/removed ]]
	sleep 3600
	reboot
	expect_eq later "$(ls /dev/leaky.d)"
	leaky rm later
	reboot
	[[ ! -e /dev/leaky.d/later ]]

	# Their usage is still there for a bucket that is made again.
	leaky create removed --quota 2/d
	leaky restore
	expect_eq 1 "$(used removed)"
}

test_keys_keep_their_own_settings_unless_the_file_names_them() {
	printf '%s\n' 'api --key-quota 5/d' 'api --key named --key-quota 2/d' >conf
	leaky apply conf
	leaky set api --key raised --key-quota 50/d
	leaky set api --key slow --key-rate 1/h
	leaky set api --key named --key-quota 9/d
	leaky set api --capacity 7
	leaky wait api --key raised --cost 12
	reboot
	leaky wait api -n --key raised --cost 38
	expect_status 75 leaky wait api -nq --key raised
	leaky wait api -n --key slow
	expect_status 75 leaky wait api -nq --key slow
	leaky wait api -n --key named --cost 2
	expect_status 75 leaky wait api -nq --key named
	expect_eq 65536 "$(field api capacity)"
}

test_a_key_with_settings_of_its_own_brings_an_unused_bucket_back() {
	leaky create crawl --fair
	leaky set crawl --key slow --key-rate 1/h
	reboot
	leaky wait crawl -n --key slow
	expect_status 75 leaky wait crawl -nq --key slow
}

test_roots_bucket_takes_over_a_users_usage_and_nothing_else() {
	chmod 666 /dev/leaky
	"${alice[@]}" leaky wait web --quota 10/d --key-quota 10/d --key a --cost 9 --mode 666
	"${alice[@]}" leaky set web --key b --key-rate 1/h
	"${alice[@]}" leaky hold web 1h
	"${alice[@]}" leaky wait many --key-quota 1/d --key a
	"${alice[@]}" leaky wait many --key b
	"${alice[@]}" leaky wait gone --quota 1/d
	leaky save
	leaky rm gone
	printf '%s\n' 'web --quota 12/d --key-quota 9/d' 'many --key-quota 1/d --max-keys 1' \
		'gone --quota 1/d' >conf
	reboot "'gone' has another owner.*1 keys of 'many'.*'web' takes over the usage of"
	expect_eq '0 600' "$(stat -c '%u %a' /dev/leaky.d/web)"
	expect_status 75 leaky wait web -nq --key a
	leaky wait web -n --key b
	leaky wait web -n --key b --cost 2
	expect_status 75 leaky wait web -nq --key c
	expect_match '"by": *"(limit|none)"|"blocked": *null' "$(leaky stat many --json)"
	leaky wait gone -n
}

test_a_bucket_counts_against_the_same_account() {
	chmod 666 /dev/leaky
	# Bob makes one inside a namespace that is Alice's.
	python3 -IS - <<-'END'
		import ctypes, os, signal
		if not (child := os.fork()):
		    os.setresuid(1001, 1001, 1001)
		    assert not ctypes.CDLL(None).unshare(0x10000000)
		    os.kill(os.getpid(), signal.SIGSTOP)
		    os.setresuid(7, 7, 7)
		    os.execvp("leaky", "leaky wait inner --quota 1/d".split())
		os.waitpid(child, os.WUNTRACED)
		for name, line in ("uid", "7 1002 1"), ("gid", "0 0 1"):
		    with open(f"/proc/{child}/{name}_map", "w") as file:
		        file.write(line)
		os.kill(child, signal.SIGCONT)
		assert not os.waitpid(child, 0)[1]
	END
	reboot
	chmod 666 /dev/leaky
	echo 1 >/sys/module/leaky/parameters/max_buckets
	expect_eq 1002 "$(stat -c %u /dev/leaky.d/inner)"
	expect_status 1 "${alice[@]}" leaky create hers --rate 1/s
	"${bob[@]}" leaky create his --rate 1/s
}

test_a_bucket_waits_in_the_file_for_its_handler() {
	busybox insmod "$LEAKY_MODULES/leaky_upper.ko"
	leaky create shout --handler upper --quota 1/d
	leaky 'do' shout a >/dev/null
	leaky save
	busybox rmmod leaky_upper
	reboot_module
	gives 0 "'shout' stays saved until its handler 'upper'" leaky restore
	reboot "'shout' stays saved"
	busybox insmod "$LEAKY_MODULES/leaky_upper.ko"
	gives 0 '^$' leaky restore
	expect_status 75 leaky 'do' shout -nq a
	busybox rmmod leaky_upper
}

test_a_plain_file_does_not_keep_a_bucket_away() {
	leaky wait web --quota 1/d
	leaky save
	reboot_module
	mkdir -p /dev/leaky.d
	echo >/dev/leaky.d/web
	gives 0 'warning: .*web' leaky restore
	expect_status 75 leaky wait web -nq
}

# Gives the machine another boot's id.
new_boot() {
	echo "$RANDOM" >boot_id
	mountpoint -q /proc/sys/kernel/random/boot_id ||
		mount --bind boot_id /proc/sys/kernel/random/boot_id
}

test_a_boot_with_the_clock_behind_makes_nothing_look_older() {
	local bucket

	move_clock $((86400 - EPOCHSECONDS % 86400))
	leaky wait web --quota 10/d --cost 10
	leaky save
	move_clock $((-40 * 86400))
	new_boot
	reboot_module
	leaky restore
	leaky wait daily --quota 10/d --resets '00:00 UTC' --cost 10
	leaky save
	move_clock $((40 * 86400 + 600))
	new_boot
	reboot_module
	leaky restore
	umount /proc/sys/kernel/random/boot_id
	for bucket in web daily; do
		expect_status 75 leaky wait $bucket -nq
	done
	sleep $((88000))
	leaky wait web -n
	leaky wait daily -n
}

test_a_swap_that_fails_loses_no_bucket() {
	leaky create idle --rate 3/s --mode 640
	leaky wait web --quota 1/d
	install_module "$LEAKY_MODULES/leaky.ko"
	echo spoilt >/run/modules/lib/modules/*/leaky.ko
	gives 1 'did not load. Every bucket is saved' leaky reload
	busybox insmod "$LEAKY_MODULES/leaky.ko"
	leaky save
	gives 0 '^$' leaky restore
	leaky wait idle -n
	expect_eq 640 "$(stat -c %a /dev/leaky.d/idle)"
	expect_status 75 leaky wait web -nq
}

run_tests "$@"
