#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Saved usage with keys and calendars, and reload.

# shellcheck source=selftests/scripts/state.sh
. ../scripts/state.sh

new_year_2030=1893456000

test_the_sample_of_version_1_is_restored() {
	cp "$top/selftests/state/version_1" sample
	move_clock $((new_year_2030 - EPOCHSECONDS + 600))
	chmod 666 /dev/leaky
	leaky create crawl --key-rate 1/h --key-burst 5
	leaky create daily --quota 9req/d --resets '00:00 America/Los_Angeles'
	"${alice[@]}" leaky create modem --gap 1h
	leaky create web --quota 500/d
	gives 0 '^$' leaky restore sample
	expect_eq '498 4 1' "$(used web) $(used daily) $(used modem)"
	expect_held web 2990 3001
	expect_status 75 leaky wait crawl -nq --key example.com
	leaky wait crawl -n --cost 4
	expect_status 75 leaky wait crawl -nq
	leaky save again
	grep -qxF 'key "a b\x00\xff\x0a\x22\x5c"' again
	sleep 3100
	expect_eq 400 "$(used web)"
	leaky wait crawl -n --key example.com --cost 3
	expect_status 75 leaky wait crawl -nq --key example.com
}

test_the_sample_of_version_2_is_restored() {
	cp "$top/selftests/state/version_2" sample
	move_clock $((new_year_2030 - EPOCHSECONDS + 600))
	gives 0 '^$' leaky restore sample
	expect_eq '660 0 7 600 1001 1001' "$(stat -c '%a %u %g' /dev/leaky.d/{crawl,daily} | xargs)"
	expect_eq 13 "$(used daily)"
	gives 0 'output/d, 780 used.*follow yes.*4100 left.*"a \\"b\\"" of 2000 output, 42. left' leaky stat llm
	expect_status 75 leaky wait crawl -nq --key example.com
	leaky wait crawl -n --key big.example --cost 38
	expect_status 75 leaky wait crawl -nq --key big.example
}

test_a_reset_while_the_machine_was_off_counts() {
	move_clock $((new_year_2030 - EPOCHSECONDS - 600))
	echo 'web --quota 3/d --resets "00:00 UTC"' >conf
	leaky apply conf
	leaky wait web --cost 3
	leaky save
	for used in 3 0; do
		move_clock 400
		reboot_module
		leaky apply --closed conf
		leaky restore
		expect_eq "$used" "$(used web)"
	done
}

test_usage_that_is_unknown_keeps_a_bucket_with_keys_closed() {
	printf '%s\n' 'all --key-quota 1/d' 'one --fair' 'one --key k --key-quota 1/d' 'none --fair' >conf
	leaky apply --closed conf
	: >empty
	gives 1 'leaky resume all.*leaky resume one' leaky restore empty
	leaky wait none -n

	leaky resume all
	leaky wait all --key a
	leaky wait all --key b
	leaky save
	reboot_module
	leaky apply --closed - <<<'all --key-quota 1/d --max-keys 1'
	gives 1 'max-keys of 1 is too low.*leaky resume all' leaky restore
	expect_status 75 leaky wait all -nq --key a
}

test_retime_follows_the_clock() {
	local turn

	move_clock $((new_year_2030 - EPOCHSECONDS - 36000))
	leaky create own --quota 1/d --resets '00:00 UTC'
	leaky create keys --key-quota 1/d --resets '00:00 UTC'
	leaky set keys --key b --key-quota 1/d --resets '01:00 Europe/Paris'
	for turn in own 'keys --key a' 'keys --key b'; do
		# shellcheck disable=SC2086 # several words
		leaky wait $turn -n
	done
	move_clock 35900
	gives 0 '^$' leaky retime
	expect_status 75 leaky wait keys -nq --key b
	sleep 101
	leaky wait own -n
	leaky wait keys -n --key a
	leaky wait keys -n --key b
}

# Prints what a reload must keep, by leaving out the counters and what time changes.
describe() {
	local bucket

	stat -c '%n %u %g %a' /dev/leaky /dev/leaky.d/*
	grep . /sys/module/leaky/parameters/*
	for bucket in default hers echo crawl; do
		leaky stat "$bucket" --json
	done
	leaky keys crawl --json
} >raw

settled() {
	python3 -IS - "$@" <<-'END'
		import json, re, sys
		changing = re.compile(r"id|now_ns|counters|waits|pid|turns|cost|(for|expected_wait|refill)_ns")
		def settle(pairs):
		    return {name: value for name, value in pairs if not changing.fullmatch(name)}
		for path in sys.argv[1:]:
		    text, decoder = open(path).read(), json.JSONDecoder(object_pairs_hook=settle)
		    head, text = text.split("{", 1)[0], text[text.index("{"):]
		    with open(path, "w") as out:
		        print(head, file=out)
		        while text := text.lstrip():
		            value, end = decoder.raw_decode(text)
		            for item in sorted(value, key=repr) if isinstance(value, list) else [value]:
		                print(json.dumps(item, indent=1), file=out)
		            text = text[end:]
	END
}

test_reload_keeps_everything() {
	install_module "$LEAKY_MODULES/leaky.ko"
	reboot_module capacity=7 handler=
	chmod 666 /dev/leaky
	leaky set default --rate 3/s
	"${alice[@]}" leaky wait hers --quota 5/month --resets '1st 00:00 UTC' --cost 4 --mode 660 --group 1050
	leaky create echo --handler echo --gap 1h --capacity 3
	chown 1002 /dev/leaky.d/echo
	leaky create crawl --quota 99/d --reserve 10% --max-lease 1min --key-rate 1/h \
		--key-quota 9/d --resets '00:00 Asia/Tokyo'
	leaky set crawl --key slow --key-quota 2/d --resets '09:00 UTC' --key-capacity 5
	leaky wait crawl --key slow
	leaky wait crawl --key $'other\n\xff' --cost 3
	leaky hold crawl 1h --key held
	leaky set crawl --max-keys 2
	leaky hold hers 1h
	echo 1 >/sys/module/leaky/parameters/max_buckets

	describe
	mv raw before
	gives 0 '^$' leaky reload
	gives 0 '^$' leaky restore
	describe
	settled before raw
	diff before raw
	expect_eq 0 "$(field hers turns)"
	expect_held hers 3500 3600
	"${alice[@]}" leaky resume hers
	gives 1 'administrator' setpriv --bounding-set -sys_admin leaky resume crawl
}

test_reload_leaves_a_closed_bucket_closed() {
	install_module "$LEAKY_MODULES/leaky.ko"
	leaky apply --closed - <<<'shut --rate 9/s'
	leaky create open --rate 9/s
	gives 1 'cannot unload' setpriv --bounding-set -sys_module leaky reload
	expect_status 75 leaky wait shut -nq
	leaky wait open -n
	leaky reload
	expect_status 75 leaky wait shut -nq
	leaky wait open -w 1
}

test_reload_changes_nothing_unless_it_can_finish() {
	leaky wait web --quota 9/d
	gives 1 'use sudo' "${alice[@]}" leaky reload
	gives 1 'no module is installed' leaky reload
	install_module "$LEAKY_MODULES/leaky.ko"
	exec 7>/dev/leaky.d/web
	gives 1 "process $BASHPID .* of root has 'web' open.*nothing was changed" leaky reload
	exec 7>&-
	busybox insmod "$LEAKY_MODULES/leaky_upper.ko"
	gives 1 'the module leaky_upper uses leaky' leaky reload
	busybox rmmod leaky_upper
	leaky create hidden --rate 1/s
	rm /dev/leaky.d/hidden
	gives 1 'has no node' leaky reload
	leaky wait web -n
	expect_eq 2 "$(field web turns)"
}

run_tests "$@"
