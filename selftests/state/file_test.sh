#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# What the file keeps, and what its damage does. Loading the module again stands for a reboot.

# shellcheck source=selftests/scripts/state.sh
. ../scripts/state.sh

test_more_saved_buckets_of_one_name_than_the_module_lists_count_once() {
	for _ in {1..10}; do
		leaky wait web --quota 99/d
		leaky save
		leaky rm web
	done
	leaky create web --quota 99/d
	leaky restore
	leaky restore
	expect_eq 10 "$(used web)"
	leaky save
	expect_eq 1 "$(grep -c ^bucket "$state")"
}

test_an_entry_waits_for_its_owners_bucket_while_it_matters() {
	leaky wait web --quota 9/d --cost 5
	leaky wait brief --quota 9/min
	leaky save
	leaky rm brief
	leaky save
	reboot_module
	chmod 666 /dev/leaky
	"${alice[@]}" leaky create web --quota 9/d
	gives 0 "'web' has another owner" leaky restore
	expect_eq 0 "$(used web)"
	move_clock 120
	leaky save
	expect_eq 0 "$(grep -c brief "$state" || true)"
	leaky rm web
	leaky create web --quota 20/d
	leaky restore
	expect_eq 5 "$(used web)"
}

test_a_user_saves_what_is_within_reach() {
	chmod 666 /dev/leaky
	chown 1001 .
	leaky wait roots --quota 9/d
	"${alice[@]}" leaky wait hers --quota 9/d --cost 2
	gives 1 'use sudo' "${alice[@]}" leaky save
	gives 0 '^$' "${alice[@]}" leaky save mine
	leaky rm hers
	"${alice[@]}" leaky create hers --quota 9/d
	gives 0 '^$' "${alice[@]}" leaky restore mine
	expect_eq 2 "$(used hers)"
}

test_a_save_that_changes_nothing_writes_nothing() {
	local before

	leaky wait web --quota 9/d --rate 1/h
	leaky hold web 1h
	leaky save
	before=$(stat -c '%i %y' "$state" "${state%/*}")
	for _ in {1..3}; do
		sleep 60
		leaky save
	done
	expect_eq "$before" "$(stat -c '%i %y' "$state" "${state%/*}")"

	# Setting the clock does change the moments, and so ages nothing.
	move_clock 172800
	leaky save
	echo 'web --quota 9/d' >conf
	boot
	leaky restore
	expect_eq 1 "$(used web)"
	expect_held web 3400 3420
}

test_a_clock_that_went_back_ages_nothing() {
	echo 'web --quota 9/h' >conf
	leaky wait web --quota 9/h --cost 9
	leaky hold web 10min
	leaky save
	move_clock -31536000
	boot
	leaky save
	leaky restore
	expect_held web 590 600
	sleep 3500
	expect_status 75 leaky wait web -nq
	sleep 150
	leaky wait web -n
}

# refuses REASON: the file that is there must be kept, and let no quota through.
refuses() {
	local sum

	sum=$(head -c 4096 "$state" | cksum)
	boot
	gives 1 "$1.*kept as (state.damaged.[0-9]+).*'web' stays closed.*'leaky resume web'" leaky restore
	expect_eq "$sum" "$(head -c 4096 "${state%/*}/${BASH_REMATCH[1]}" | cksum)"
	expect_status 75 leaky wait web -nq
	leaky wait paced -n
}

test_a_bad_file_is_kept_and_lets_nothing_through() {
	printf '%s\n' 'web --quota 500/d' 'paced --rate 1/s' >conf
	leaky wait web --quota 500/d --cost 498
	leaky save
	cp "$state" good
	sed 's/^use 498/use 198/' good >"$state"
	refuses 'checksum is wrong'
	sed 's/^use/usr/' good >"$state"
	refuses 'damaged at line 12'
	head -n 4 good >"$state"
	refuses 'cut short at line 5'
	: >"$state"
	refuses 'is empty'
	sed '1s/2/3/' good >"$state"
	refuses 'version 3, which a later leaky wrote'
	cp good "$state"
	truncate -s 2G "$state"
	refuses 'damaged at line 15'

	# Neither a save nor another reboot opens it.
	leaky save
	boot
	gives 1 'leaky resume web' leaky restore
	leaky resume web
	leaky save
	boot
	gives 0 '^$' leaky restore
	leaky wait web -n
}

test_a_save_overwrites_nothing_that_it_cannot_read() {
	echo 'leaky-state 3' >later
	gives 0 'version 3.*kept as later.damaged.1' leaky save later
	expect_eq 'leaky-state 3' "$(<later.damaged.1)"
	echo 'web --rate 1/s' >conf
	gives 1 'not a file of saved usage' leaky save conf
	expect_eq 'web --rate 1/s' "$(<conf)"
	gives 1 'not a regular file' leaky save /dev/null
	gives 1 'directory is missing' leaky save no/such
	ln -s later link
	leaky save link
	[[ -L link ]]
}

test_a_full_disk_leaves_the_old_file() {
	mkdir disk
	mount -t tmpfs -o size=4k disk disk
	leaky wait web --quota 9/d
	leaky save disk/state
	cp disk/state old
	leaky wait web
	gives 1 'stays as it was: No space' leaky save disk/state
	cmp old disk/state
	expect_eq state "$(ls -A disk)"
	umount disk
}

run_tests "$@"
