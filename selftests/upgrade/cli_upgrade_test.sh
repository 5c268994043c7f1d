#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Today's command on the module of release 1.0, as after an upgrade with no
# reboot. Whatever that module cannot do gets a case here, which expects the
# message that the loaded module is older.

# shellcheck source=selftests/lib/cli.sh
. ../lib/cli.sh

test_a_plain_wait_has_its_turn() {
	gives 0 '^$' leaky create web --rate 1/h
	gives 0 '^$' leaky wait web
	gives 75 '' leaky wait web -n
}

run_tests "$@"
