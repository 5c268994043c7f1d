# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154 # lib.sh sets top, vm and cache
#
# Kernels. Each ends up shaped like /lib/modules/RELEASE, with its image in
# "vmlinuz" and the tree to build modules against in "build".

fetch_source() {
	say "unpacking linux-source-6.12"
	refresh_lists amd64
	private_apt amd64 get download linux-source-6.12
	dpkg-deb --fsys-tarfile linux-source-6.12_*.deb | tar -xO --wildcards '*/linux-source-6.12.tar.xz' |
		xz -dT0 | tar -x --strip-components=1
	rm linux-source-6.12_*.deb
}

# Prints the directory of the kernel's source.
kernel_source() {
	[[ ${LEAKY_KERNEL_SOURCE-} ]] || cached "$cache/source" unpacked fetch_source
	realpath "${LEAKY_KERNEL_SOURCE:-$cache/source}"
}

# install_tree TREE DIR: installs the kernel that was built in TREE under DIR.
install_tree() {
	rm -rf "$2/lib/modules"
	make -s -C "$1" INSTALL_MOD_PATH="$2" modules_install
	cp "$1/arch/x86/boot/bzImage" "$2/lib/modules/$(<"$1/include/config/kernel.release")/vmlinuz"
}

# configure_kernel SOURCE: tinyconfig plus wanted.config, all of which must take.
configure_kernel() {
	make -s -C "$1" O="$PWD" tinyconfig >/dev/null
	"$1/scripts/kconfig/merge_config.sh" -m .config wanted.config >/dev/null
	make -s olddefconfig
	! grep -v '=n$' wanted.config | grep -vxFf .config || die "the options above did not take"
}

# Runs make with the sanitizers kept to the code that can touch leaky's memory.
# KASAN and UBSAN double the time that a file takes to compile, so they skip the
# directories that only boot the guest and serve its files and sockets. They also
# skip the other checkers' own code, where most of a guest's time would go. KCSAN
# watches only our modules, so that each report is ours.
sanitized_make() {
	local skipped=({arch/x86,kernel}/events drivers/{acpi,pci,pnp,tty,virtio} fs/{9p,netfs,overlayfs} ipc net)
	# In the environment, so that a directory's own Makefile can still say no.
	local choice="\$(if \$(filter ${skipped[*]/%//%},\$(obj)/),n)"

	KASAN_SANITIZE=$choice UBSAN_SANITIZE=$choice make -s -j"$(nproc)" KCSAN_SANITIZE=n \
		{KASAN,UBSAN}_SANITIZE_{lockdep,kmemleak,debugobjects,unwind_frame}.o=n "$@"
}

build_kernel() {
	local source

	need kernel
	source=$(kernel_source)
	entries "$vm"/config/{base,"$1"}.config >wanted.config
	say "building the $1 kernel; this takes some minutes, once"
	configure_kernel "$source"
	sanitized_make bzImage modules
	install_tree "$PWD" "$PWD/root"
}

# fetch_kernel ARCH FLAVOUR: the kernel that Debian's meta-packages point to,
# with the build tools for the host's architecture.
fetch_kernel() {
	local image headers release

	refresh_lists amd64
	[[ $1 == amd64 ]] || refresh_lists "$1"
	image=$(dependency "$1" "linux-image-$2" ^linux-image-)
	headers=$(dependency "$1" "linux-headers-$2" ^linux-headers-)
	release=${image#linux-image-}
	say "unpacking $image"
	rm -rf root && mkdir root && cd root || return
	private_apt "$1" get download "$image" "$headers" "$(dependency "$1" "$headers" -common)"
	private_apt amd64 get download "$(dependency "$1" "$headers" ^linux-kbuild-)"
	unpack_debs
	sed -i "s| /usr/src/| $PWD/usr/src/|" "usr/src/$headers/Makefile"
	ln -sfn "$PWD/usr/src/$headers" "lib/modules/$release/build"
	ln -sfn "$PWD/boot/vmlinuz-$release" "lib/modules/$release/vmlinuz"
	depmod -b . "$release"
}

# Debian leaves i2c-stub out of this kernel, so it is built from the same source.
fetch_arm64() {
	local source modules

	source=$(kernel_source)
	compiler arm64 >/dev/null
	fetch_kernel arm64 6.12-arm64
	modules=$(echo "$PWD"/lib/modules/*)
	install -D -m 644 -t "$modules/updates" "$source/drivers/i2c/i2c-stub.c"
	echo 'obj-m := i2c-stub.o' >"$modules/updates/Kbuild"
	quiet_make -C "$modules/build" M="$modules/updates" CONFIG_DEBUG_INFO_BTF_MODULES=
	depmod -b . "${modules##*/}"
}

# The newest kernel is in the backports of this release of Debian.
latest_release=trixie

refresh_latest_lists() {
	local mirror

	refresh_lists amd64
	# shellcheck disable=SC2016 # apt's own variable
	mirror=$(private_apt amd64 get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
	mkdir -p "$cache/apt/latest"
	printf "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] %s %s main\n" \
		"$mirror" "$latest_release" "$mirror" "$latest_release-backports" >"$cache/apt/latest/sources.list"
	refresh_lists latest
}

# Its headers need that release's compiler and libc, so these are unpacked with it.
fetch_latest() {
	local release

	refresh_latest_lists
	rm -rf root && mkdir root && cd root || return
	say "unpacking Debian's newest kernel, and its compiler"
	unpack_with_dependencies latest -t "$latest_release-backports" linux-{image,headers}-amd64 \
		make binutils bash dash coreutils sed grep findutils mawk diffutils
	ln -s mawk usr/bin/awk
	release=$(basename lib/modules/*)
	depmod -b . "$release"
}

kernel_arch() {
	case $1 in
	arm64 | i386) echo "$1" ;;
	*) echo amd64 ;;
	esac
}

# A kernel's name as the name of a directory under build/.
kernel_label() {
	echo "${1//\//_}"
}

# kernel_dir NAME|PATH: prints the kernel's directory, making it if need be.
kernel_dir() {
	local dir=$cache/kernels/$1

	case $1 in
	debug | kcsan) cached "$dir" "$(entries "$vm"/config/{base,"$1"}.config | digest)" build_kernel "$1" ;;
	6.1) cached "$dir" unpacked fetch_kernel amd64 amd64 ;;
	6.12 | 6.12-rt) cached "$dir" unpacked fetch_kernel amd64 "$1-amd64" ;;
	latest) cached "$dir" unpacked fetch_latest ;;
	arm64) cached "$dir" built fetch_arm64 ;;
	i386) cached "$dir" unpacked fetch_kernel i386 686-pae ;;
	*)
		if [[ -e $1/modules.dep ]]; then
			realpath "$1"
			return
		fi
		[[ -e $1/arch/x86/boot/bzImage ]] || die "no kernel '$1': see $vm/run --help"
		dir=$top/build/kernels/$(kernel_label "$1")
		cached "$dir" "$(digest <"$1/arch/x86/boot/bzImage")" install_tree "$(realpath "$1")" "$dir/root"
		;;
	esac
	echo "$dir"/root/lib/modules/*
}

# kernel_image DIR: distributions keep it either beside the modules or in /boot.
kernel_image() {
	local image=$1/vmlinuz

	[[ -e $image ]] || image=/boot/vmlinuz-${1##*/}
	[[ -r $image ]] || die "cannot read $1/vmlinuz or $image"
	echo "$image"
}
