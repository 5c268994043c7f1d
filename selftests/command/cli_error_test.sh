#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Every failure closes, and says its cause and its cure.

# shellcheck source=selftests/scripts/cli.sh
. ../scripts/cli.sh

test_bad_usage_is_status_2() {
	gives 2 '^usage: leaky VERB' leaky
	gives 2 "unknown verb 'w.x1bit'" leaky $'w\eit'
	gives 2 "--rate '1,5/s': a comma is ambiguous.*usage: leaky run" leaky run b --rate 1,5/s true
	gives 2 'a bucket needs a limit' leaky wait b --capacity 5
	gives 2 "hold '': expected a number" leaky hold default ''
	[[ ! -e /dev/leaky.d/b ]]
}

test_a_missing_bucket_lists_those_that_exist() {
	leaky create web --rate 1/s
	gives 1 "^leaky: no bucket 'wbe' \(there are default, web\); make it with 'leaky create wbe" \
		leaky run wbe echo ran
	gives 1 "no handler 'absent'; load the module" leaky create b --rate 1/s --handler absent
}

test_a_plain_file_is_no_bucket() {
	leaky create web --rate 1/s
	echo >/dev/leaky.d/typo
	gives 1 'typo is not a bucket, and limits nothing; remove it' leaky wait typo --rate 1/s
	gives 0 'warning: /dev/leaky.d/typo is not a bucket' leaky ls
	gives 0 'warning: /dev/leaky.d/typo is not a bucket' leaky create web --rate 1/s
	rm /dev/leaky.d/typo
}

test_a_deleted_node_can_be_restored() {
	leaky create web --rate 1/s
	rm /dev/leaky.d/web
	gives 1 "'web' exists, but there is no /dev/leaky.d/web" leaky wait web --rate 1/s
	gives 1 "run 'sudo (mknod .*)'" leaky wait web
	eval "${BASH_REMATCH[1]}"
	leaky wait web
	leaky rm web
	rm -f /dev/leaky.d/web
}

test_a_user_needs_only_the_node() {
	leaky create web --rate 1/s --mode 660 --group 1050
	gives 0 '^$' "${alice[@]}" leaky wait web --rate 1/s
	gives 1 "only an administrator may change 'web'; use sudo" "${alice[@]}" leaky set web --rate 9/s
	gives 1 "not in group 1050: 'sudo usermod -aG 1050 1002'" "${bob[@]}" leaky wait web
	gives 1 'no permission for /dev/leaky \(root:root, mode 600\)' \
		"${bob[@]}" leaky wait new --rate 1/s
}

test_a_strangers_bucket_is_not_taken_on_trust() {
	chmod 666 /dev/leaky
	"${alice[@]}" leaky create web --rate 1/s --mode 666
	chmod 600 /dev/leaky
	gives 1 "'web' belongs to 1001, who can change it" "${bob[@]}" leaky wait web --rate 1/s
	gives 1 "^leaky: -:1: 'web' belongs to 1001" leaky apply - <<<'web --rate 1/s'
}

test_a_reload_in_progress_is_named() {
	leaky create web --rate 1/s
	sleep 1000 &
	echo $! >/sys/module/leaky/parameters/reloader
	gives 1 'web while a reload is in progress; try again' leaky wait web --rate 1/s
	gives 0 'web .*\(a reload is in progress\)' leaky ls
	kill $!
	expect_status 143 wait $!
}

test_without_the_module() {
	rmmod leaky
	gives 1 "^leaky: the module is not loaded; run 'sudo modprobe leaky'$" \
		leaky run web --rate 1/s echo ran
	gives 1 'the module is not loaded' leaky ls
	gives 0 '^$' leaky apply --check - <<<'web --rate 1/s'
	insmod "$LEAKY_MODULES/leaky.ko"
}

run_tests "$@"
