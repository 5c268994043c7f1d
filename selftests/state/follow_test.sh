#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# What a server said, and output, through reboots, reloads and power cuts.

# shellcheck source=selftests/scripts/state.sh
. ../scripts/state.sh

test_a_bucket_with_only_an_allowance_or_a_spacing_comes_back() {
	# A spacing cannot date from before the boot, so on a young machine it would last longer.
	sleep 600
	leaky create gh --follow
	leaky create crawl --fair
	leaky create ended --follow
	leaky follow gh --left 2 --of 5000 --until 1h --name core
	leaky wait gh
	leaky follow crawl --key a --refused
	leaky follow ended --left 0 --until 1min
	sleep 1
	leaky save
	move_clock 300
	reboot_module
	gives 0 '^$' leaky restore

	gives 0 'follow yes.*allowance "core" of 5000req, 1 left for 5[45]' leaky stat gh
	gives 0 'a .*spacing 1.4 ms for (4|5)[.0-9]* min' leaky keys crawl
	[[ ! -e /dev/leaky.d/ended ]]
	leaky wait gh -n
	expect_status 75 leaky wait gh -q -w 50min
	leaky wait gh -w 5min
}

test_a_reload_keeps_allowances_and_output() {
	install_module "$LEAKY_MODULES/leaky.ko"
	leaky wait llm --key-quota '100 output tokens/d' --key a --output 60
	leaky follow llm --key a --left 0 --of 10 --until 10h --steady --counts cost
	leaky reload
	gives 0 '100 output/d, 60 used.*allowance of 10, 0 left and rising' leaky keys llm
	expect_status 75 leaky wait llm --key a -q -w 59min
	leaky wait llm --key a -w 2min
}

test_an_idle_save_writes_nothing() {
	local before

	leaky create gh --follow
	leaky follow gh --refused
	leaky follow gh --refused --left 2 --until 1h
	leaky follow gh --refused --left 2 --of 10 --until 8h --steady
	sleep 5
	leaky save
	expect_eq 3 "$(grep -c '^spacing\|^allowance' "$state")"
	before=$(stat -c '%i %y' "$state")
	for _ in {1..3}; do
		sleep 60
		leaky save
	done
	expect_eq "$before" "$(stat -c '%i %y' "$state")"
}

test_a_take_over_takes_nothing_that_a_server_said() {
	chmod 666 /dev/leaky
	"${alice[@]}" leaky wait web --quota 9/d --cost 2
	"${alice[@]}" leaky follow web --refused
	"${alice[@]}" leaky follow web --refused --left 0 --until 1d
	leaky save
	echo 'web --quota 9/d' >conf
	boot
	gives 0 'takes over' leaky restore
	gives 0 '"used": 2,.*"spacing_ns": null.*"allowances": \[]' leaky stat web --json
}

test_a_power_cut_never_lets_output_pass_its_quota() {
	local given=0

	leaky create llm --quota '1000 output tokens/d'
	start_watcher
	leaky wait llm -w 1s --output 30
	leaky wait llm -w 1s --output 30
	sleep 1
	gives 0 'margin +[0-9]+ output more' leaky stat llm
	kill -STOP "$watcher"
	while leaky wait llm -q -w 20ms --output 10; do
		((given += 10))
	done
	((given > 0))
	cut_power
	leaky restore
	(($(used llm) >= 60 + given && $(used llm) <= 160))
}

test_usage_of_release_1_1_goes_to_the_limit_for_output() {
	leaky wait llm --quota 100/d --cost 60
	leaky save
	echo 'llm --quota "100 output tokens/d"' >conf
	boot
	leaky restore
	gives 0 '100 output/d, 60 used' leaky stat llm
}

run_tests "$@"
