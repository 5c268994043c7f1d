#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# In the guest: docs/containers.md. The argument says which boot this is.

# shellcheck source=selftests/install/containers.sh
. "$(dirname "$0")/containers.sh"

image_is_made_from_local_files() {
	make_image
	podman import /tmp/worker.tar worker
	as member 'podman import /tmp/worker.tar worker'
}

# uio is the hardest case, as it claims every minor of its major.
lost_major_opens_nothing() {
	local major

	as admin "sudo podman create --name unpinned $(writer slow)"
	major=$(major_of leaky)
	unload_leaky
	modprobe uio
	expect_eq "$major" "$(major_of uio)"
	systemctl restart leaky
	refused 'No such device' podman start --attach unpinned
	modprobe -r uio
}

containers_are_made() {
	as admin "$(example 'Containers that outlast a reboot')"
	unload_leaky
	systemctl restart leaky
	as member 'leaky create own --rate 1/s'
	as admin "sudo podman create --name roots $(writer slow)
		  sudo podman create --name members $(writer own)"
	as member "podman create --name rootless $(writer own)"
	: >/etc/leaky.conf
}

# In the last boot, "slow" and "own" were the first buckets of their owners.
other_buckets_come_first() {
	leaky create fast --rate 1000/s
	as member 'leaky create early --rate 1000/s; leaky create own --rate 1/s'
	leaky create slow --rate 1/h
}

old_container_opens_its_own_bucket() {
	takes_a_turn slow podman start --attach roots
	expect_eq 0 "$(field fast counters turns)"
	expect_status 75 leaky wait -n slow
	expect_eq 60 "$(major_of leaky)"
}

old_node_of_a_users_bucket_opens_nothing() {
	refused 'No such device' podman start --attach members
}

old_rootless_container_looks_the_path_up() {
	takes_a_turn own as member 'podman start --attach rootless'
}

podman_shares_a_bucket() {
	as admin "$(example 'The bucket')"
	takes_a_turn crawl as admin "$(example Podman)"
}

rootless_podman_needs_the_group() {
	takes_a_turn crawl as member "$(example 'Rootless Podman')"
	refused 'no permission' as member "$(example 'Rootless Podman' | sed 's/--group-add keep-groups//')"
}

nspawn_shares_a_bucket() {
	takes_a_turn crawl as admin "$(example systemd-nspawn)"
}

# run_service SED_SCRIPT: runs the page's unit, so edited, and prints what it said.
run_service() {
	local status=0 unit=sandbox$SRANDOM

	example 'A systemd service' | sed -e "1a StandardError=file:$PWD/$unit" -e "$1" \
		>"/run/systemd/system/$unit.service"
	systemctl start "$unit" || status=$?
	cat "$unit"
	return "$status"
}

private_devices_need_both_settings() {
	takes_a_turn crawl run_service ''
	refused 'there is no .* here' run_service /^BindPaths/d
	refused 'device policy' run_service /^DeviceAllow/d
}

case $1 in
install)
	stage "$1" leaky_installs image_is_made_from_local_files lost_major_opens_nothing \
		containers_are_made
	;;
reboot)
	stage "$1" other_buckets_come_first old_container_opens_its_own_bucket \
		old_node_of_a_users_bucket_opens_nothing old_rootless_container_looks_the_path_up \
		podman_shares_a_bucket rootless_podman_needs_the_group nspawn_shares_a_bucket \
		private_devices_need_both_settings
	;;
esac
