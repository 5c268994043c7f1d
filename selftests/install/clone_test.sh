#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# In the guest: "make install" from a clone, first as if there were no DKMS, then
# with it. The argument says which boot this is.

# shellcheck source=selftests/install/guest.sh
. "$(dirname "$0")/guest.sh"

clone_installs() {
	set_up_machine
	as admin 'git config --global safe.directory /mnt/leaky.git
		  git clone file:///mnt/leaky.git
		  cd leaky
		  make -j2
		  sudo make install DKMS='
	expect_eq '' "$(dkms status)"
}

sample_module_builds() {
	build_sample ~admin/leaky/kmod/samples /usr/local/lib/leaky/include \
		"/usr/local/lib/leaky/$(uname -r)/Module.symvers"
}

uninstall_refuses_while_in_use() {
	exec 3>/dev/leaky
	expect_status 2 as admin 'sudo make -C leaky uninstall'
	expect_eq enabled "$(systemctl is-enabled leaky)"
	expect_eq active "$(systemctl is-active leaky-watch)"
	leaky wait web
}

# Only the edited file stays.
uninstall_undoes_it() {
	as admin 'sudo make -C leaky uninstall'
	cmp /root/edited /etc/leaky.conf
	mv /etc/leaky.conf /tmp
	nothing_is_left
	mv /tmp/leaky.conf /etc
}

install_obeys_the_file_it_finds() {
	as admin 'sudo make -C leaky install DKMS='
	buckets_are_back
}

upgrade_to_dkms_keeps_the_module() {
	keeps_the_module as admin 'sudo make -C leaky install'
	dkms_installed "$(uname -r)"
	expect_match /updates/dkms/ "$(modinfo -n leaky)"
}

uninstall_undoes_dkms() {
	cp ~admin/leaky/system/leaky.conf /etc
	as admin 'sudo make -C leaky uninstall'
	nothing_is_left
}

case $1 in
install)
	stage "$1" clone_installs works_without_a_reboot main_job_runs manual_is_there \
		c_program_builds example_file_applies
	;;
reboot)
	stage "$1" buckets_are_back buckets_precede_services shell_and_python_share \
		sample_module_builds uninstall_refuses_while_in_use uninstall_undoes_it \
		install_obeys_the_file_it_finds upgrade_to_dkms_keeps_the_module uninstall_undoes_dkms
	;;
esac
