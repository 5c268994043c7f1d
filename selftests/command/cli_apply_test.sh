#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# apply, and /etc/leaky.conf. The file's syntax is in cli_parse_test.

# shellcheck source=selftests/scripts/cli.sh
. ../scripts/cli.sh

test_apply_creates_then_updates() {
	printf '%s\n' 'a --rate 1/h --capacity 5 --mode 660 --group 1050' 'b --rate 1/s' >/etc/leaky.conf
	gives 0 '^$' leaky apply
	leaky wait a
	gives 0 '^leaky: /etc/leaky.conf:2: warning: this line undoes the change' leaky set b --rate 2/s
	gives 0 '^$' leaky set b --period 1s
	printf '%s\n' 'a --rate 1/h --quota 9/d' 'b --rate 7/s --if-missing' >/etc/leaky.conf
	gives 0 '^$' leaky apply
	rm /etc/leaky.conf
	gives 0 'a: next turn in 60 min.*group root, mode 600.*quota 9/d.*capacity 1024.*b: .*rate 1/s' \
		leaky stat
}

test_a_bad_file_changes_nothing() {
	leaky create old --rate 1/s
	printf '%s\n' 'old --rate 2/s' 'new --rate 1/s' >good
	gives 0 '^$' leaky apply --check good
	printf '%s\n' 'old --rate 2/s' 'a --rate 5' '' 'b --gap 1s --group absent' >bad
	gives 1 "bad:2: --rate '5': expected AMOUNT/TIME.*bad:4: no group 'absent'.*nothing was changed" \
		leaky apply bad
	printf '%s\n' 'old --rate 2/s' 'new --rate 1/s' 'c --rate 1/s --handler absent' >bad
	gives 1 "bad:3: no handler 'absent'.*nothing was changed" leaky apply bad
	printf '%s\n' 'new --rate 1/s' 'old --rate 2/s --handler echo' >bad
	gives 1 "bad:2: the handler of 'old' cannot change" leaky apply bad
	gives 1 'cannot read absent: No such file' leaky apply absent
	gives 0 $'handler echo\nold .* rate 1/s$' leaky ls
}

test_a_user_is_told_before_anything_changes() {
	chmod 666 /dev/leaky
	"${alice[@]}" leaky apply - <<<$'a --rate 1/s\nb --rate 1/s --group 1050'
	chmod 600 /dev/leaky
	gives 1 '-:2: you are not in group root' \
		"${alice[@]}" leaky apply - <<<$'a --rate 2/s\nb --rate 1/s --group root'
	gives 0 'limit +rate 1/s' leaky stat a
}

test_only_the_first_errors_are_printed() {
	printf 'b%d --rate 5\n' {1..500} >bad
	gives 1 $'bad:20: [^\n]*\nleaky: and 480 more, not shown\nleaky: nothing was changed$' \
		leaky apply bad
	printf 'b%d --rate 5/s --handler absent\n' {1..25} >bad
	gives 1 $'bad:20: no handler[^\n]*\nleaky: and 5 more, not shown\n' leaky apply bad
}

test_at_boot_a_bad_line_fails_only_itself() {
	leaky wait used --quota 1/d
	leaky save usage
	leaky rm used
	leaky create old --rate 1/s
	echo >/dev/leaky.d/plain
	printf '%b\n' 'a --rate 5' 'b --gap 1 --group absent' 'c --gap 1 --handler absent' \
		'old --rate 2/s --handler echo' 'c --key k --key-gap 1' '\0' 'plain --rate 1/s' \
		'used --quota 1/d' >conf
	gives 1 'conf:1: .*conf:2: .*conf:6: .*conf:5: .*conf:7: warning: removed the plain file '\
'.*conf:4: .*conf:3: .*the other lines have taken effect$' leaky apply --closed conf
	leaky restore usage
	gives 0 $'handler echo\nold [^\n]* rate 1/s\nplain [^\n]* rate 1/s\nused [^\n]*$' leaky ls
	gives 75 'no turn is free; try again in' leaky wait used -n
}

test_at_boot_the_key_of_a_bad_line_is_held() {
	leaky create old --fair
	printf '%s\n' 'b --key-rate 9/s' 'b --key-rate 1 --key typo' 'b --key good --key-rate 1/h' \
		'b --key=many --key-quota "1/s;2/min;3/h;4/d"' \
		'old --fair --handler echo' 'old --key k --key-rate 1/h' >conf
	gives 1 "conf:2: its key is held for 1d.*'leaky resume b --key typo'" leaky apply --closed conf
	gives 0 $'\ngood [^\n]*own key-rate 1/h\nmany [^\n]* held for [^\n]*\ntypo [^\n]* held for ' \
		leaky keys b
	gives 0 'own key-rate 1/h' leaky keys old
}

run_tests "$@"
