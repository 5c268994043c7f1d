#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The Go module's own tests, and those of the proxy, which run on the stand-in.

# shellcheck source=selftests/scripts/ktap.sh
. ../scripts/ktap.sh
# shellcheck source=selftests/scripts/go_ktap.sh
. ../scripts/go_ktap.sh

module=$PWD/../../userspace/go
programs=$(mktemp -d)
trap 'rm -r "$programs"' EXIT

for package in . llm cmd/leaky-proxy; do
	CGO_ENABLED=0 env -C "$module/$package" go test -c -o "$programs/${package##*/}.test" || exit
	add_go_tests "$programs/${package##*/}.test" "$module/$package"
done
run_tests "$@"
