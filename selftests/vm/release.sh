# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154 # lib.sh sets top, and build.sh sets kbuild_flags
#
# Release 1.0, taken from git, so that a guest can run some of its parts with
# the rest of the checkout. It is built in a build/ of its own.

release_commit=d2e4e4c

unpack_release() {
	git -C "$top" archive "$release_commit" | tar -x ||
		die "release 1.0 is commit $release_commit, which takes a clone with its whole history"
}

# Prints the directory of its source.
release_tree() {
	cached "$top/build/1.0" "$release_commit" unpack_release
	echo "$top/build/1.0"
}

# make_old_drivers RELEASE MIRROR KDIR: the release's own Makefile builds them,
# but is pointed at the headers and symbols of the module in MIRROR.
make_old_drivers() {
	kernel_make "$3" -C "$1" MIRROR="$PWD" mirror
	kernel_make "$3" -C "$1" MIRROR="$PWD" --assume-old=module test-modules KBUILD_FLAGS="$kbuild_flags" \
		dependent="KBUILD_EXTRA_SYMBOLS=$2/Module.symvers LEAKY_INCLUDE=$2/include"
	collect_modules
	ln -s "$2/leaky.ko" modules
}

# build_old_drivers DIR MIRROR KDIR: collects in DIR/modules the module that was
# built in MIRROR, and 1.0's samples and test modules, built for it unchanged.
build_old_drivers() {
	cached "$1" "$(<"$2.done")" make_old_drivers "$(release_tree)" "$2" "$3"
}
