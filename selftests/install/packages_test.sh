#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# In the guest: the life of the packages. The argument says which boot this is.

# shellcheck source=selftests/install/guest.sh
. "$(dirname "$0")/guest.sh"
# shellcheck source=selftests/install/agent.sh
. "$(dirname "$0")/agent.sh"

apt='sudo apt-get -y --no-install-recommends'

packages_install() {
	as admin "$apt install /mnt/current/*.deb"
	dkms_installed "$(uname -r)"
}

sample_module_builds() {
	build_sample /usr/share/doc/leaky-dkms/examples/samples /usr/lib/leaky/include \
		"/var/lib/dkms/leaky/kernel-$(uname -r)-$(uname -m)/module/Module.symvers"
}

proxy_paces_a_program() {
	cat >program.py <<-END
		import http.server, threading, urllib.request
		server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
		threading.Thread(target=server.serve_forever, daemon=True).start()
		for _ in range(3):
		    urllib.request.urlopen(f"http://127.0.0.1:{server.server_port}/").read()
	END
	as member "leaky proxy site --quota 9/h -- python3 $PWD/program.py"
	expect_match '9/h, 3 used' "$(leaky stat site)"
	leaky rm site
}

bad_file_fails_the_unit() {
	echo 'oops --rate fast' >>/etc/leaky.conf
	expect_status 1 systemctl reload leaky
	cp /root/edited /etc/leaky.conf
	journalctl --sync
	expect_match "leaky.conf:$(($(wc -l </etc/leaky.conf) + 1)).*fast" "$(journalctl -b -t leaky)"
}

upgrade_keeps_the_module() {
	agent_run >/run/agent-before
	keeps_the_module as admin "$apt install /mnt/newer/*.deb"
	expect_match '^leaky/[0-9.]+\+next, [^,]+, x86_64: installed$' "$(dkms status leaky)"
}

# The hold that outlasted the upgrade is the whole fleet's, so it is lifted in the store.
upgrade_restarts_the_agent() {
	[[ $(agent_run) != "$(</run/agent-before)" ]]
	LEAKY_STORE=$store leaky-share resume web
	gives_turns_again
}

second_kernel_gets_the_module() {
	as admin 'sudo dpkg -i /var/cache/apt/archives/linux-headers-*.deb'
	dkms_installed "$(</mnt/second)"
}

usage_is_back() {
	expect_status 75 leaky wait -n api
	leaky reset api
}

# The agent and the watcher are running, and have the module in use.
purge_leaves_nothing() {
	as admin "$apt purge leaky leaky-proxy leaky-dkms libleaky1 libleaky-dev python3-leaky leaky-share"
	nothing_is_left
}

case $1 in
install)
	stage "$1" set_up_machine pip_installs packages_install works_without_a_reboot \
		manual_is_there c_program_builds example_file_applies agent_is_off_by_default \
		agent_serves_the_file agent_is_confined wheel_works git_url_works
	;;
reboot)
	stage "$1" buckets_are_back buckets_precede_services shell_and_python_share \
		udev_leaves_nodes_alone bad_file_fails_the_unit sample_module_builds \
		gives_turns_again upgrade_keeps_the_module upgrade_restarts_the_agent \
		second_kernel_gets_the_module
	;;
new_kernel)
	stage "$1" buckets_are_back usage_is_back shell_and_python_share main_job_runs \
		proxy_paces_a_program reload_keeps_the_agent purge_leaves_nothing
	;;
esac
