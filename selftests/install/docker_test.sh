#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# In the guest: what docs/containers.md says of Docker.

# shellcheck source=selftests/install/containers.sh
. "$(dirname "$0")/containers.sh"

# It runs from the second disk, under its own units. No container here has a network.
docker_starts() {
	cp -rs /mnt/docker/usr/{bin,sbin} /usr
	cp /mnt/docker/usr/lib/systemd/system/* /etc/systemd/system
	cp -r /mnt/docker/etc/containerd /etc
	install -D /dev/stdin /etc/docker/daemon.json <<<'{"bridge": "none", "iptables": false}'
	groupadd --system docker
	systemctl daemon-reload
	systemctl start docker || fail "$(journalctl -b -u docker -u containerd)"
	make_image
	docker import /tmp/worker.tar worker
}

docker_shares_a_bucket() {
	as admin "$(example 'The bucket')"
	takes_a_turn crawl as admin "$(example Docker)"
}

a_turn_on_the_host_counts_in_a_container() {
	leaky wait slow
	expect_status 75 as admin "$(example Docker | sed 's/crawl/slow/; s/wait slow/& -n/')"
}

a_bound_node_cannot_be_opened() {
	refused 'device policy' as admin "$(example Docker | sed -E 's|--device (\S+)|-v \1:\1|')"
}

another_user_needs_the_group() {
	local group

	group=$(getent group leaky | cut -d: -f3)
	refused 'no permission' as admin "$(example Docker | sed 's/--rm/& --user 4000/')"
	takes_a_turn crawl as admin "$(example Docker | sed "s/--rm/& --user 4000 --group-add $group/")"
}

# uio takes the major that leaky had when the container was made.
old_container_looks_the_path_up() {
	local major

	echo 'fast --rate 1000/s' >>/etc/leaky.conf
	leaky apply
	as admin "sudo docker create --name old $(writer fast)"
	major=$(major_of leaky)
	unload_leaky
	modprobe uio
	expect_eq "$major" "$(major_of uio)"
	systemctl restart leaky
	takes_a_turn fast docker start --attach old
}

stage "$1" leaky_installs docker_starts docker_shares_a_bucket a_turn_on_the_host_counts_in_a_container \
	a_bound_node_cannot_be_opened another_user_needs_the_group old_container_looks_the_path_up
