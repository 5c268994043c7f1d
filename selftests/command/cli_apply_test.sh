#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# apply, and /etc/leaky.conf. The file's syntax is in cli_parse_test.

# shellcheck source=selftests/lib/cli.sh
. ../lib/cli.sh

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

run_tests "$@"
