# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154 # lib.sh sets top, vm and cache
#
# Builds the checkout for a guest: modules into build/KERNEL, programs into
# build/ARCH. To build another source tree, call a function with $top set to it.

declare -A triplet=([amd64]=x86_64-linux-gnu [arm64]=aarch64-linux-gnu [i386]=i686-linux-gnu)
declare -A goarch=([amd64]=amd64 [arm64]=arm64 [i386]=386)
# No test reads a module's debugging information, which is slow to make.
kbuild_flags='CONFIG_DEBUG_INFO_BTF_MODULES= KCFLAGS=-g0'

# compiler ARCH: prints its name, installing it if it is a cross compiler.
compiler() {
	if [[ $1 == amd64 ]]; then
		echo gcc
		return
	fi
	install_absent <<-END
		gcc-${triplet[$1]} ${triplet[$1]}-gcc
		libc6-dev-$1-cross /usr/${triplet[$1]}/include/stdio.h
	END
	echo "${triplet[$1]}-gcc"
}

quiet_make() {
	make -s -j"$(nproc)" "$@" >&2
}

# kernel_make KDIR ARGUMENT...: make, with a compiler that suits the kernel. The
# newest kernel has its own, which runs in a chroot that sees the checkout.
kernel_make() {
	local root=$cache/kernels/latest/root checkout=${vm%/selftests/vm}

	if [[ $1 != "$root"/* ]]; then
		quiet_make KDIR="$1" "${@:2}"
		return
	fi
	mkdir -p "$root$checkout"
	# shellcheck disable=SC2016 # for the inner shell
	unshare --map-root-user --mount sh -ec \
		'for dir in /dev /proc "$1"; do mount --rbind "$dir" "$0$dir"; done; shift; exec chroot "$0" "$@"' \
		"$root" "$checkout" /usr/bin/env -i PATH=/usr/bin make -s -j"$(nproc)" KDIR="${1#"$root"}" "${@:2}" >&2
}

# Links into ./modules all that kbuild has made below the current directory.
# Newer kernels list a module by its path from the directory that was built.
collect_modules() {
	local dir

	rm -rf modules
	mkdir modules
	find . -name Module.symvers -printf '%h\n' | while read -r dir; do
		sed 's/\.k\?o$/.ko/' "$dir/modules.order" | env -C "$dir" xargs realpath
	done | xargs ln -sf -t modules
	mv modules/leaky_vm_*.ko .
}

# make_modules MIRROR KDIR KBUILD_FLAG...
make_modules() {
	kernel_make "$2" -C "$top" test-modules MIRROR="$1" KBUILD_FLAGS="$kbuild_flags ${*:3}"
	collect_modules
}

# build_modules MIRROR KDIR KBUILD_FLAG...: collects every module in
# MIRROR/modules. Kbuild takes seconds to find nothing to do, so ask it only
# when a source has changed.
build_modules() {
	local key

	key=$(find "$top"/{Kbuild,Makefile,kmod,uapi} "$top"/selftests/{,vm/}module[s] "$2/.config" \
		-type f -printf '%p %T@\n' | digest)
	cached "$1" "$key $*" make_modules "$@"
}

build_userspace() {
	local cc

	cc=$(compiler "$1")
	GOARCH=${goarch[$1]} locked "$top/build/$1" quiet_make -C "$top/userspace" \
		O="$top/build/$1/userspace" CC="$cc"
}

# build_tests ARCH: builds the kselftests into build/ARCH/selftests.
build_tests() {
	local cc source out=$top/build/$1/selftests

	need tests
	cc=$(compiler "$1")
	source=$(kernel_source)
	GOARCH=${goarch[$1]} locked "$out" quiet_make -C "$top/selftests" CC="$cc" O="$out" \
		USERSPACE="$top/build/$1/userspace" KSELFTEST="$source/tools/testing/selftests" all musl
}
