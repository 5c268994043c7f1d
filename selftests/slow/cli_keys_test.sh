#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Keys and the reserve through the command: bad input, full tables, files and every output.

# shellcheck source=selftests/scripts/cli.sh
. ../scripts/cli.sh

test_a_key_that_the_bucket_does_not_take_is_explained() {
	local verb

	leaky create plain --rate 1/s
	for verb in wait resume rm keys 'set --key-gap 1'; do
		# shellcheck disable=SC2086 # a verb may bring an option
		gives 1 '^leaky: plain: it has no keys' leaky $verb plain --key a
	done
	gives 1 'it has no keys' leaky hold plain 1 --key a
	gives 1 'it has no keys' leaky set plain --key-rate 1/s
	gives 1 'it has no keys, not keys by request' leaky create plain --rate 1/s --fair
	gives 2 'from 1 to 4096, or to 65536 in a bucket with keys' leaky set plain --capacity 4097
	gives 2 'needs a bucket with keys' leaky wait new --rate 1/s --key a
	gives 2 'the module names the key' leaky wait new --key-by user --key a
	[[ ! -e /dev/leaky.d/new ]]
	leaky create b --key-by user --capacity 65536
	gives 1 "takes the caller's user as the key" leaky wait b --key a
	gives 2 '--rate is for the whole bucket' leaky set b --key a --rate 1/s
}

test_a_full_key_and_a_full_table_are_told_apart() {
	leaky wait b --key-rate 1/h --key-capacity 1 --max-keys 1 --key a
	leaky wait b --key a &
	await_request $!
	gives 75 "key 'a' is full, at key-capacity 1; try again in" leaky wait b --key a
	gives 75 'no room for a new key, with all 1 in use; raise --max-keys' leaky wait b --key c
	gives 1 'no room for a new key' leaky hold b 1 --key c
	gives 0 "^b: next turn in .*, by the keys' own limits.*1 of at most 1, 1 waiting; no room" \
		leaky stat b
	gives 0 'b +root +600 +1 +0  key-rate 1/h(.default|$)' leaky ls
	gives 0 '1 of 1 keys wait' leaky top --count 1
	leaky who b --json >clients
	leaky stat b --json >bucket
	python3 -IS - $! <<-'END'
		import json, sys
		(client,), bucket = json.load(open("clients")), json.load(open("bucket"))
		assert client == {
		    "pid": int(sys.argv[1]), "fd": 3, "uid": 0, "waiting": 1, "waiting_cost": 1,
		    "waiting_by_priority": {"high": 0, "normal": 1, "low": 0},
		    "leases": 0, "command": "leaky wait b --key a"}, client
		assert (bucket["blocked"]["by"], bucket["keys_refused"]) == ("keys", 1), bucket
		assert bucket["keys"] == {
		    "by": "request", "count": 1, "max": 1, "waiting": 1, "capacity": 1,
		    "max_active": None,
		    "limits": [{"kind": "rate", "counts": "cost", "amount": 1,
		                "window_ns": 3600 * 10**9, "burst": 1, "resets": None}]}, bucket
	END
	leaky reset b
	wait $!
}

test_too_many_keys_for_one_user_are_explained() {
	chmod 666 /dev/leaky
	"${alice[@]}" leaky create a --max-keys 4Mi
	"${alice[@]}" leaky create b --max-keys 4194303
	gives 1 'room for too many keys.*lower --max-keys' "${alice[@]}" leaky create c --fair
	"${alice[@]}" leaky create c --max-keys 1
	chmod 600 /dev/leaky
	gives 1 'may not have room for so many keys' "${alice[@]}" leaky set c --max-keys 2
}

test_any_key_stays_text_and_can_be_used_again() {
	local key

	leaky wait b --key-quota 9/h
	for key in 'a"\b' $'\e[2J\n\xff' %00 %2541 '(no key)' "$(printf '%%01%.0s' {1..255})"; do
		leaky wait b --key "$key"
	done
	leaky keys b --json >listed
	python3 -IS <<-'END'
		import json, subprocess, urllib.parse
		keys = [entry["key"] for entry in json.load(open("listed", encoding="ascii"))]
		keys.remove(None)
		assert {urllib.parse.unquote_to_bytes(key) for key in keys} == {
		    b'a"\\b', b"\x1b[2J\n\xff", b"\0", b"%41", b"(no key)", b"\1" * 255}, keys
		for key in keys:
		    subprocess.run(["leaky", "charge", "b", "2", "--key", key], check=True)
	END
	leaky keys b >table
	expect_eq 6 "$(LC_ALL=C grep -c '^[!-~]* *0 *0 *1 .* 3 used, 6 left' table)"
	grep '^(no key) .* 1 used' table
	leaky keys b --prometheus >sample
	grep -Fx 'leaky_key_turns_total{bucket="b",key="a\"\\b"} 1' sample
	leaky stat --prometheus >whole
	grep -Fx 'leaky_keys{bucket="b"} 7' whole
	expect_status 1 grep key= whole
	cat whole >>sample
	gives 0 '^$' promtool check metrics <sample
}

test_each_user_has_a_key_however_many_processes() {
	local i

	leaky create b --key-by user --key-rate 1/h --mode 666
	"${alice[@]}" leaky wait b
	for i in {1..9}; do
		"${alice[@]}" leaky wait b 2>/dev/null &
		await_request $!
	done
	"${bob[@]}" leaky wait b -n
	gives 75 '' "${bob[@]}" leaky wait b -n
	gives 0 $'STATE\n1001 +'"$i"$' +0 +1 [^\n]*\n1002 +0 +0 +1 ' leaky keys b
}

test_the_reserve_is_kept_for_high_priority() {
	leaky wait b --quota 100/h --capacity 10 --reserve 20% --cost 80 --priority low
	for _ in {1..8}; do
		leaky wait b --priority low 2>/dev/null &
		await_request $!
	done
	gives 75 'capacity 10 less the 20% reserved for high' leaky wait b --priority low
	leaky wait b -n --priority high --cost 20
	gives 1 'cost of 81 can never fit .*reserve 20%' leaky wait b --cost 81
	gives 1 'a reserve of 20% leaves nothing of max-active 1' leaky set b --max-active 1
	gives 1 'a reserve of 95% leaves nothing of capacity 10' leaky set b --reserve 95%
	gives 0 '"reserve_percent": 20' leaky stat b --json
}

test_a_file_with_a_bad_key_changes_nothing() {
	leaky create b --key-rate 1/s --key-rate 9/h --key-quota 99/d
	gives 1 "-:2: 'new' has no keys.* line 1" leaky apply --check - <<<$'new --gap 1\nnew --key a --key-gap 1'
	gives 1 "-:2: no bucket 'typo'" leaky apply - <<<$'new --gap 1\ntypo --key a --key-gap 1'
	gives 1 '-:2: that makes over four limits' \
		leaky apply - <<<$'new --gap 1\nb --key a --key-quota "1/s;2/h;3/d"'
	gives 1 'has keys by request, which cannot change to no keys' leaky apply - <<<'b --rate 1/s'
	[[ ! -e /dev/leaky.d/new ]]
	leaky set b --key a --key-gap 1
	gives 1 "a key of 'b' would have over four limits" leaky set b --key-quota '1/h;2/d'
}

test_a_change_that_the_file_undoes_is_pointed_out() {
	printf '%s\n' 'b --fair' 'b --key a --key-rate 1/s' >/etc/leaky.conf
	leaky apply
	gives 0 '^$' leaky set b --key other --key-rate 2/s
	gives 0 '^$' leaky set b --max-keys 64Ki
	gives 0 'leaky.conf:2: warning' leaky set b --key a --key-burst 2
	gives 0 'leaky.conf:2: warning' leaky rm b --key a
	rm /etc/leaky.conf
}

run_tests "$@"
