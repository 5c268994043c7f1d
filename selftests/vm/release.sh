# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154 # lib.sh sets top
#
# The last release, taken from git, so that a guest can run its module or its programs
# with the rest of the checkout. It is built in a build/ of its own.

release_version=1.1
release_commit=c2867cf

unpack_release() {
	git -C "$top" archive "$release_commit" | tar -x ||
		die "release $release_version is commit $release_commit, which takes a clone with its whole history"
}

# Prints the directory of its source.
release_tree() {
	cached "$top/build/$release_version" "$release_commit" unpack_release
	echo "$top/build/$release_version"
}
