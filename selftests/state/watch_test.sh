#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The watcher: what a power cut costs, when it writes, and reloads while it runs.

# shellcheck source=selftests/scripts/state.sh
. ../scripts/state.sh

is_unsaved() {
	[[ $(leaky stat "$1") == *unsaved* ]]
}

# tries BUCKET COUNT: all must pass. Prints how many waited for over a second.
tries() {
	python3 -S - "$@" <<-'END'
		import sys, leaky
		bucket, slow = leaky.Bucket(sys.argv[1]), 0
		for _ in range(int(sys.argv[2])):
		    with bucket.turn(timeout=0) as turn:
		        slow += turn.waited > 1
		print(slow)
	END
}

test_three_power_cuts_never_let_a_quota_be_passed() {
	local given=0 stop

	leaky create web --quota 100/d
	for stop in 7 23 41; do
		start_watcher
		while ((given < stop)); do
			echo >/dev/leaky.d/web
			((++given))
		done
		# The disk gets no more, but the callers go on for as long as they can.
		kill -STOP "$watcher"
		while leaky wait web -q -w 20ms; do
			((++given))
		done
		cut_power
		leaky restore
	done
	while leaky wait web -nq; do
		((++given))
	done
	((given >= 70 && given <= 100)) || fail "$given turns"
}

test_a_crash_counts_the_margin_once_and_uses_up_short_limits() {
	leaky create web --quota 1000/d --quota 20/min
	leaky create slow --rate 1/h
	leaky create quick --rate 3/s
	start_watcher
	cut_power
	leaky save
	leaky save
	sleep 1
	leaky restore
	leaky restore
	[[ ! -e /dev/leaky.d/quick ]]
	expect_eq 10 "$(used web)"
	expect_status 75 leaky wait web -nq
	expect_status 75 leaky wait slow -nq
	sleep 61
	leaky wait web -n

	reboot_module
	leaky restore
	expect_eq 10 "$(used web)"
	sleep 3540
	leaky wait slow -n
}

test_the_last_save_cancels_the_margins() {
	start_watcher
	leaky wait web --quota 1000/d --quota 20/min --cost 3
	stop_watcher TERM
	[[ ! -e $state.margins ]]
	reboot_module
	leaky restore
	expect_eq 3 "$(used web)"
	leaky wait web -n --cost 17
	expect_eq '' "$(<said)"
}

test_tries_wait_for_the_disk_but_not_for_a_full_one() {
	mkdir -p "${state%/*}"
	mount -t tmpfs -o size=64k disk "${state%/*}"
	start_watcher
	leaky create web --quota 1000/d
	expect_eq 0 "$(tries web 300)"
	expect_status 1 is_unsaved web

	sleep 1
	expect_status 1 busybox cp /dev/zero "${state%/*}/filler" 2>/dev/null
	expect_eq 1 "$(tries web 300)"
	is_unsaved web
	expect_match 'leaky_unsaved.*"web".* 1' "$(leaky stat web --prometheus)"
	expect_match 'No space' "$(<said)"

	busybox rm "${state%/*}/filler"
	sleep 33
	expect_status 1 is_unsaved web
	cut_power
	leaky restore
	umount "${state%/*}"
	(($(used web) >= 600 && $(used web) <= 700))
}

test_an_absent_watcher_holds_nobody_up() {
	leaky create web --quota 1000/d
	is_unsaved web
	start_watcher
	gives 1 'another watcher is running' leaky save --watch
	gives 1 'use sudo' "${alice[@]}" leaky save --watch
	stop_watcher KILL
	expect_eq 0 "$(tries web 300)"
	is_unsaved web
}

test_what_outlasts_a_minute_is_on_the_disk_in_a_second() {
	leaky create removed --quota 9/d
	leaky create changed --quota 9/d
	leaky create crawl --key-quota 2/d
	start_watcher
	leaky create held --rate 9/s
	leaky create charged --rate 9/s
	sleep 1
	leaky hold held 1h
	leaky charge charged 9000
	leaky wait crawl --key a
	leaky wait crawl --key a
	leaky hold crawl 1h --key b
	leaky set crawl --key c --key-quota 1/d
	leaky set changed --quota 500/d
	leaky rm removed
	sleep 1
	leaky set held --mode 640
	sleep 1
	cut_power

	leaky restore
	expect_held held 3500 3600
	expect_eq 640 "$(stat -c %a /dev/leaky.d/held)"
	expect_status 75 leaky wait charged -q -w 900 --fail-fast
	expect_status 75 leaky wait crawl -nq --key a
	expect_status 75 leaky wait crawl -nq --key b
	expect_status 1 leaky wait crawl -nq --key c --cost 2
	leaky wait changed -n --cost 400
	[[ ! -e /dev/leaky.d/removed ]]
}

test_a_bucket_that_goes_keeps_what_it_used() {
	start_watcher
	leaky create web --quota 10/d
	sleep 1
	expect_eq 0 "$(tries web 9)"
	leaky rm web
	sleep 2
	expect_status 1 grep -q web "$state.margins"
	leaky create web --quota 10/d
	leaky restore
	(($(used web) >= 9 && $(used web) <= 10))
}

test_a_second_crash_counts_nothing_twice() {
	leaky wait web --quota 1000/d --cost 300
	start_watcher
	cut_power
	cp "$state.margins" left
	leaky restore
	cp left "$state.margins"
	reboot_module
	leaky restore
	expect_eq 310 "$(used web)"
}

wakeups() {
	grep ^voluntary_ctxt "/proc/$watcher/status"
}

test_an_idle_watcher_neither_writes_nor_wakes() {
	local before

	start_watcher
	leaky wait web --quota 1000/d --key-quota 9/d
	leaky create quick --rate 1000/s --key-rate 10/s
	sleep 5
	before=$(wakeups && stat -c '%i %y' "${state%/*}"/{.,*})
	for _ in {1..4}; do
		leaky wait quick --key a
		leaky hold quick 5
		sleep 3600
	done
	expect_eq "$before" "$(wakeups && stat -c '%i %y' "${state%/*}"/{.,*})"
}

# No request of a steady load finds its margin gone, whether it is small, large or rare.
test_a_steady_load_never_waits_for_the_disk() {
	leaky create small --quota 100k/d
	leaky create large --quota 100k/d
	leaky create rare --rate 1/5min
	start_watcher
	expect_eq 0 "$(python3 -S - <<-'END'
		import time, leaky
		waits = 0
		for name, cost, count, pause in ("small", 1, 4000, 0.05), ("large", 15000, 6, 100), \
		                                ("rare", 1, 5, 301):
		    bucket = leaky.Bucket(name)
		    for number in range(count):
		        with bucket.turn(cost=cost) as turn:
		            waits += number and turn.waited > 0
		        time.sleep(pause)
		print(waits)
	END
	)"
}

test_the_watcher_follows_the_clock() {
	move_clock $((86400 - EPOCHSECONDS % 86400 + 3600))
	start_watcher
	leaky wait web --quota 1/d --resets '00:00 UTC'
	move_clock $((86400 - 3700))
	sleep 5
	expect_status 75 leaky wait web -nq
	sleep 101
	leaky wait web -n
}

# Each racer notes what was accepted, and tries again whatever was not.
race() {
	local n=0

	until [[ -e finished ]]; do
		((++n))
		! leaky charge web 1 2>/dev/null || echo >>charges
		! leaky hold keyed 1h --key "held$n" 2>/dev/null || echo "held$n" >>keys
		! leaky set keyed --key "set$n" --key-rate 1/h 2>/dev/null || echo "set$n" >>keys
		! leaky create "new$n" --rate 1/s 2>/dev/null || echo "new$n" >>buckets
		sleep 0.01
	done
}

test_what_is_accepted_during_reloads_stands() {
	local racer

	install_module "$LEAKY_MODULES/leaky.ko"
	leaky create web --quota 100k/d
	leaky create keyed --fair
	start_watcher
	race &
	racer=$!
	for _ in {1..20}; do
		gives 0 '^$' leaky reload
		sleep 0.02
	done
	: >finished
	wait $racer

	sleep 1
	(($(wc -l <charges) >= 10))
	expect_eq "$(wc -l <charges)" "$(used web)"
	expect_eq "$(sort keys)" "$(leaky keys keyed | grep -oE '^(held|set)[0-9]+' | sort)"
	expect_eq "$(sort buckets)" "$(cd /dev/leaky.d && printf '%s\n' new* | sort)"
	expect_status 1 is_unsaved web
	expect_eq '' "$(<said)"
}

run_tests "$@"
