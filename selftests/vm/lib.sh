# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What the rig's scripts on the host share.

set -euo pipefail
shopt -s inherit_errexit nullglob

vm=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
top=${vm%/selftests/vm}
cache=${XDG_CACHE_HOME:-$HOME/.cache}/leaky
PATH=$PATH:/usr/sbin:/sbin

# Variables given to an outer make are not meant for the kernel's.
unset MAKEFLAGS MAKELEVEL

say() {
	echo "leaky: $*" >&2
}

die() {
	say "$@"
	exit 1
}

digest() {
	sha256sum | cut -c-12
}

# locked PATH COMMAND...: runs a command or function, in a subshell, alone on PATH.
locked() (
	mkdir -p "${1%/*}"
	exec {lock}>"$1.lock"
	flock "$lock"
	"${@:2}"
)

fill() {
	[[ $(cat "$1.done" 2>/dev/null) != "$2" || ! -d $1 ]] || return 0
	rm -f "$1.done"
	mkdir -p "$1"
	cd "$1"
	"${@:3}" >&2
	echo "$2" >"$1.done"
}

# cached DIR KEY FUNCTION...: runs the function in DIR, unless it has already
# succeeded there with this key. Several checkouts may share the cache.
cached() {
	locked "$1" fill "$@"
}

# Prints the option that tells an x86 guest on the wall clock the rate of its TSC. On a busy
# machine the guest's own estimate can be many times too low, and its clock then races.
# The guest reads the host's TSC, and an x86 host gives twice that rate as its BogoMIPS.
tsc_rate_option() {
	awk '/^bogomips/ { printf "tsc_early_khz=%d", $3 * 500; exit }' /proc/cpuinfo
}

# shellcheck source=selftests/vm/packages.sh
. "$vm/packages.sh"
# shellcheck source=selftests/vm/kernels.sh
. "$vm/kernels.sh"
# shellcheck source=selftests/vm/build.sh
. "$vm/build.sh"
# shellcheck source=selftests/vm/release.sh
. "$vm/release.sh"
# shellcheck source=selftests/vm/node.sh
. "$vm/node.sh"
