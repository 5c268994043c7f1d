# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154 # lib.sh sets top, vm and cache
#
# Debian packages: installed if the host runs them, unpacked if a guest does.

# Prints the lines of a file without comments and blank lines.
entries() {
	sed -E '/^\s*(#|$)/d' "$@"
}

on_debian() {
	grep -qsx 'ID=debian' /etc/os-release
}

# Reads "PACKAGE [COMMAND|FILE]" lines and prints the packages that are absent.
absent() {
	local package probe

	while read -r package probe; do
		[[ $probe == /* && -e $probe ]] || command -v "${probe:-$package}" >/dev/null ||
			echo "$package"
	done
}

# install_lines LINES: looks again, as whoever had the lock may have installed them.
install_lines() {
	local missing apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600)

	mapfile -t missing < <(absent <<<"$1")
	((${#missing[@]})) || return 0
	on_debian || die "install your system's equivalents of these Debian packages: ${missing[*]}"
	((EUID == 0)) || apt=(sudo "${apt[@]}")
	say "installing ${missing[*]}"
	"${apt[@]}" update >&2
	"${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# Installs the absent packages among the lines it reads. It always takes the
# lock, because a package's files appear before it is ready for use.
install_absent() {
	locked "$cache/install" install_lines "$(cat)"
}

# need LIST: installs what packages/LIST names.
need() {
	entries "$vm/packages/$1" | install_absent
}

# private_apt ARCH|latest get|cache ARGUMENT...
# Runs apt on package lists of our own, which takes no privilege. A guest of the
# host's architecture shares the host's files; any other starts from nothing.
# So does "latest", which is amd64 in a later release of Debian than the host's.
private_apt() {
	local state=$cache/apt/$1 arch=${1/latest/amd64} status=/dev/null sources=()

	[[ $1 != amd64 ]] || status=/var/lib/dpkg/status
	[[ $1 != latest ]] || sources=(-o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=-)
	mkdir -p "$state/lists/partial"
	locked "$state" "apt-$2" -c "$vm/packages/apt.conf" -o Dir::State="$state" \
		-o Dir::Cache="$state" -o Dir::State::status="$status" "${sources[@]}" \
		-o APT::Architecture="$arch" -o APT::Architectures="$arch" "${@:3}"
}

refresh_lists() {
	on_debian || die "Debian's kernels and source are fetched only on Debian." \
		"Name a kernel by its path (KERNEL=DIR, --kernel DIR) and a Linux 6.12" \
		"source tree in LEAKY_KERNEL_SOURCE."
	private_apt "$1" get update
}

# dependency ARCH PACKAGE PATTERN: the package's first dependency that matches.
dependency() {
	private_apt "$1" cache depends "$2" | sed -n 's/^ *|\?Depends: //p' | grep -- "$3" | sed -n 1p
}

# Replaces the .deb files in the current directory with their contents. The
# links keep /bin and /lib from hiding the host's when this is laid over it.
unpack_debs() {
	local name

	for name in bin sbin lib lib32 lib64; do
		mkdir -p "usr/$name"
		ln -sfn "usr/$name" "$name"
	done
	for name in *.deb; do
		dpkg-deb --fsys-tarfile "$name" | tar -x --keep-directory-symlink
		rm "$name"
	done
}

# unpack_with_dependencies ARCH|latest APT_ARGUMENT...: into the current directory.
unpack_with_dependencies() {
	private_apt "$1" get install -y --download-only --no-upgrade --no-install-recommends \
		-o Dir::Cache::archives="$PWD" "${@:2}" >/dev/null
	unpack_debs
	rm -rf lock partial
}

fetch_guest_packages() {
	local names

	if ! on_debian; then
		say "tests will fail if they use: $(entries "$vm/packages/guest" | absent | xargs)"
		return
	fi
	say "unpacking the guest's $1 packages"
	mapfile -t names < <(entries "$vm/packages/guest" | awk '{ print $1 }')
	refresh_lists "$1"
	unpack_with_dependencies "$1" "${names[@]}"
}

# guest_packages ARCH: prints the directory to lay over the host's root. A new
# list gets a new directory, as a running guest may be using the old one.
guest_packages() {
	local dir

	dir=$cache/guest/$1-$(entries "$vm/packages/guest" | digest)
	cached "$dir" unpacked fetch_guest_packages "$1"
	echo "$dir"
}
