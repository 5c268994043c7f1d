# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154 # lib.sh sets top, vm and cache
#
# A clean Debian as a disk image, with all that leaky needs and nothing of leaky.
# The guest has no network and is slow, so this work is done in a chroot.

# Debian's cloud kernels have few modules, which keeps depmod short.
first_flavour=cloud-amd64
second_flavour=6.12-cloud-amd64

# Mounts and processes that the command leaves behind end with it.
as_root() {
	local sudo=()

	((EUID == 0)) || sudo=(sudo)
	"${sudo[@]}" unshare --mount --pid --fork "$@"
}

in_root() {
	# shellcheck disable=SC2016 # for the inner shell
	as_root chroot tree /usr/bin/env -i PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive \
		sh -ec 'mount -t proc proc /proc; exec "$@"' sh "$@"
}

# Prints "URI SUITE" for each of Debian's own archives that the host uses, the release first.
debian_sources() {
	# shellcheck disable=SC2016 # apt's own variables
	private_apt amd64 get indextargets --format '$(REPO_URI) $(CODENAME)' 'Origin: Debian' | sort -u -k2,2
}

bootstrap() {
	local mirror suite

	refresh_lists amd64
	read -r mirror suite <<<"$(debian_sources)"
	as_root debootstrap --variant=minbase "$suite" tree "$mirror"
	debian_sources | sed 's/.*/deb & main/' | in_root tee /etc/apt/sources.list
	apt-config dump Acquire | grep -E 'Proxy|Check-' | in_root tee /etc/apt/apt.conf.d/host || true
	in_root tee /etc/dpkg/dpkg.cfg.d/unsafe-io <<<force-unsafe-io
	in_root apt-get update
}

# The second kernel lacks only its own headers, which the guest installs from /var/cache.
install_packages() {
	local names image headers

	mapfile -t names < <(entries "$here/packages")
	image=$(dependency amd64 "linux-image-$second_flavour" ^linux-image-)
	headers=$(dependency amd64 "linux-headers-$second_flavour" ^linux-headers-)

	in_root install -D -m 644 /dev/stdin /etc/initramfs-tools/conf.d/small <<<MODULES=list
	printf '%s\n' virtio_pci virtio_blk ext4 | in_root tee -a /etc/initramfs-tools/modules
	in_root apt-get install -y --no-install-recommends -o Dpkg::Options::=--force-confold \
		"${names[@]}" linux-{image,headers}-"$first_flavour" "$image" "$headers"
	in_root dpkg --purge "$headers"
	in_root systemctl disable redis-server
	in_root find /var/cache/apt/archives -name '*.deb' ! -name "${headers}_*" -delete
	echo "${image#linux-image-}" >second
	dependency amd64 "linux-image-$first_flavour" ^linux-image- | sed s/linux-image-// >first
}

# The host builds a module for the first kernel much faster than an emulated guest does.
copy_headers() {
	local headers

	headers=usr/src/linux-headers-$(<first)
	rm -rf usr headers
	in_root sh -c 'tar -c usr/src usr/lib/linux-kbuild-*' | tar -x
	sed -i "s| /usr/src/| $PWD/usr/src/|" "$headers/Makefile"
	ln -s "$headers" headers
}

# Leaves the disk, each kernel's image and initrd, their releases in "first" and "second",
# and the first kernel's build tree in "headers".
make_root() {
	say "making a clean Debian root; this takes some minutes, once"
	as_root rm -rf tree disk
	{
		bootstrap
		install_packages
	} >log 2>&1
	in_root tar -C /boot -c . | tar -x
	copy_headers
	: >disk
	as_root mke2fs -q -t ext4 -d tree disk 4G
	as_root rm -rf tree
}

# Prints the directory of the clean root, making it if need be.
clean_root() {
	cached "$cache/debian" "$(entries "$here/packages" | digest)" make_root
	echo "$cache/debian"
}
