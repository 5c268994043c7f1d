#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Following a server from the command, and counting output.
# shellcheck disable=SC2016 # the commands expand their own variables

# shellcheck source=selftests/scripts/cli.sh
. ../scripts/cli.sh

# github STATUS LEFT: prints a reply whose limit resets in ten minutes, by a clock of its own.
github() {
	printf '%s\r\n' "HTTP/2 $1" 'date: Sun, 06 Nov 2033 08:49:37 GMT' 'x-ratelimit-limit: 5000' \
		"x-ratelimit-remaining: $2" 'x-ratelimit-reset: 2014880377' 'x-ratelimit-resource: core' ''
}

test_follow_is_a_setting() {
	leaky create --follow b
	gives 0 '^$' leaky apply - <<<'b --follow=yes'
	gives 0 'follow yes.*slow start with 0 of 1 out' leaky stat b
	gives 1 'leaves no limit' leaky set b --follow=no
	gives 1 'it has follow yes, not follow no' leaky create b --rate 1/s
	gives 2 'write --follow=no, with no space' leaky run b --follow no true
	leaky set b --follow=no --rate 1/s
	gives 0 '"follow": false' leaky stat b --json
}

test_an_allowance_delays_turns_until_it_ends() {
	leaky create b --rate 1000/s
	leaky follow b --left 1 --of 60 --until 1min --name Core
	leaky wait b -n
	gives 0 "by the server's allowance \"core\" of 60req.*0 left for" leaky stat b
	gives 75 'would be over 55 s' leaky wait b -w 55s --fail-fast
	leaky wait b -w 60s

	leaky follow b --left 0 --of 60 --until 10min --steady --counts cost
	gives 75 'would be over' leaky wait b --cost 2 -w 15s --fail-fast
	leaky wait b --cost 2 -w 20s
	leaky resume b
	leaky wait b -n --cost 50
}

test_a_refusal_pauses_only_its_key() {
	leaky create b --fair
	leaky follow b --key a --refused --until 1h
	gives 75 'no turn is free' leaky wait b --key a -n
	leaky wait b --key other -n
	gives 0 'a .*held for .*slow start.*spacing .*1 refused by the server' leaky keys b --key a
	gives 0 'key_server_held_seconds_total\{bucket="b",key="a"} 3600.000000000$' \
		leaky keys b --prometheus
}

test_headers_come_from_a_file_or_a_pipe() {
	leaky create b --follow
	github 200 4100 >headers
	gives 0 '^$' leaky follow b --headers headers
	gives 0 'allowance "core" of 5000req, 4100 left for (9.* min|10 min)' leaky top --count 1
	github 403 0 | leaky follow b --headers -
	gives 0 '"by": "hold".*"refusals": 1, "held_ns": 600000000000,.*"left": 0,' leaky stat b --json
}

test_bad_reports_are_explained() {
	leaky create b --follow
	gives 2 'nothing to report' leaky follow b
	gives 2 '--left needs --until' leaky follow b --left 1
	gives 2 '--until needs --left' leaky follow b --until 1
	gives 2 '--steady needs --of' leaky follow b --left 1 --until 1 --steady
	gives 2 'printable ASCII' leaky follow b --left 1 --until 1 --name $'\e[2J'
	gives 1 'cannot read absent' leaky follow b --headers absent
	gives 1 'no status line and no limit' leaky follow b --headers - <<<'{"a": "body"}'
	printf '\xff\xfeH\0T\0' >wide
	gives 1 'not text in UTF-8' leaky follow b --headers wide
	gives 1 'longer than 1 MiB' leaky follow b --headers /dev/zero
}

test_a_servers_name_stays_text() {
	leaky create b --follow
	leaky follow b --left 7 --until 1h --counts output --name '"\%s'
	gives 0 '\{"name": "\\"\\\\%s", "counts": "output", "left": 7, "of": null,' leaky stat b --json
	gives 0 'allowance_left\{bucket="b",counts="output",of="0",name="\\"\\\\%s"} 7' \
		leaky stat b --prometheus
}

test_run_reports_headers_with_its_lease() {
	mkdir tmp
	github 200 3 >headers
	gives 0 'blocked until the server replies, with 1 out' env TMPDIR="$PWD/tmp" \
		leaky run b --follow sh -c 'leaky stat b; cp headers "$LEAKY_HEADERS_FILE"'
	rmdir tmp
	# Only a reply with its lease can raise an allowance.
	github 200 90 >headers
	gives 0 '^$' leaky run b sh -c 'cp headers "$LEAKY_HEADERS_FILE"'
	gives 0 ', 90 left' leaky stat b

	github 200 many >headers
	gives 3 '^leaky: warning: .LEAKY_HEADERS_FILE: the header x-ratelimit-remaining is ignored[[:print:]]*$' \
		leaky run b sh -c 'cp headers "$LEAKY_HEADERS_FILE"; exit 3'
}

test_output_is_reserved_and_then_charged() {
	leaky create b --quota '1k input tokens/d' --quota '100 output tokens/d'
	gives 0 'no turn is free' leaky run b --cost 5 --output 90 \
		sh -c 'leaky wait b -n --output 11; echo 7 >"$LEAKY_OUTPUT_FILE"'
	leaky run b --output 10 sh -c 'echo 20 >"$LEAKY_COST_FILE"'
	leaky wait b --cost 100 --output 0
	leaky charge b 200 --output 30
	leaky charge b '3 output tokens'
	gives 0 'quota 1000/d, 325 used.*quota 100 output/d, 50 used' leaky stat b
	gives 1 'a cost of 1 with an output of 101 can never fit' leaky wait b --output 101
}

test_a_true_output_may_be_too_large_for_32_bits() {
	gives 0 '^$' leaky run b --quota 1T/d --quota '1T output bytes/d' \
		sh -c 'echo 5G >"$LEAKY_COST_FILE"; echo 10G >"$LEAKY_OUTPUT_FILE"'
	gives 0 '1T/d, 5000000000 used.*output/d, 10000000000 used' leaky stat b
}

test_a_limit_of_release_1_1_is_the_same_setting_until_it_is_applied() {
	leaky wait b --quota 100/d --cost 7
	gives 0 '^$' leaky create b --quota '100 output tokens/d'
	gives 0 "no limit of 'b' counts output" leaky wait b --output 5
	gives 1 'nothing was charged' leaky charge b 0 --output 5
	leaky charge b '2 output tokens'
	leaky apply - <<<'b --quota "100 output tokens/d"'
	leaky charge b 1
	gives 0 'quota 100 output/d, 11 used' leaky stat b
}

test_a_shared_limit_counts_output_too() {
	leaky create b --quota 100otpm --shared
	gives 75 'no agent' leaky wait b --output 5 -n
	leaky charge b 1 --output 5
	leaky charge b '7 output tokens'
	gives 0 'quota 100 output/min, 12 used' leaky stat b
}

test_a_quota_that_comes_to_count_output_keeps_its_record_beside_another() {
	leaky wait b --quota 100/d --quota 500/d --cost 60
	leaky set b --quota '100 output tokens/d' --quota '500 input tokens/d'
	expect_status 75 leaky wait b -nq --output 41
	leaky wait b -n --output 40
}

run_tests "$@"
