#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The Go module at real buckets. The cases are in selftests/go.

# shellcheck source=selftests/scripts/cli.sh
. ../scripts/cli.sh
# shellcheck source=selftests/scripts/go_ktap.sh
. ../scripts/go_ktap.sh

# The clock jumps while a page of the host's is read, so the timed programs are copied first.
programs=$(mktemp -d)
cp go_cases "$userspace/bin/leaky" "$programs"
PATH=$programs:$PATH
add_go_tests "$programs/go_cases" .
run_tests "$@"
