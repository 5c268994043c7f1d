# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# In the guest: the agent, from Debian's package and from pip, against a store on loopback.

password=only-root-may-read-this
store=redis://:$password@localhost

# Prints a number that is new at each start of the agent.
agent_run() {
	systemctl is-active --quiet leaky-share && systemctl show -P InvocationID leaky-share
}

agent_is_off_by_default() {
	expect_eq 'disabled inactive' "$(systemctl is-enabled leaky-share) $(systemctl is-active leaky-share)"
	expect_eq 'root:root 600' "$(access_to /etc/leaky-share.env)"
}

# Credit that is left from an earlier agent expires during the sleep.
gives_turns_again() {
	sleep 1
	as member 'leaky wait web -w 10min' || fail "$(journalctl -b -u leaky-share)"
}

agent_serves_the_file() {
	echo "requirepass $password" >>/etc/redis/redis.conf
	systemctl enable --now redis-server
	sed -i '/^web /s/$/ --shared/' /etc/leaky.conf
	cp /etc/leaky.conf /root/edited
	as admin 'sudo leaky apply'
	expect_status 75 as member 'leaky wait web -w 2s'

	echo "LEAKY_STORE=$store" >>/etc/leaky-share.env
	as admin 'sudo systemctl enable --now leaky-share'
	gives_turns_again
	expect_match web "$(LEAKY_STORE=$store leaky-share status)"
	expect_match web "$(ls /var/lib/leaky-share)"
}

# CAP_SYS_ADMIN is bit 21, and a seccomp filter is mode 2.
agent_is_confined() {
	local process

	process=/proc/$(systemctl show -P MainPID leaky-share)
	expect_eq 'CapEff: 0000000000200000 CapBnd: 0000000000200000 NoNewPrivs: 1 Seccomp: 2' \
		"$(grep -E '^(CapEff|CapBnd|NoNewPrivs|Seccomp):' "$process/status" | xargs)"
	expect_match 'Read-only' "$(touch "$process/root/etc/mark" 2>&1)"
	expect_eq 0 "$(systemctl show -P NRestarts leaky-share)"

	journalctl --sync
	{
		cat "$process/cmdline"
		journalctl -b -u leaky-share
		as outsider 'systemctl show leaky-share'
	} >public
	expect_status 1 grep -a "$password" public
}

# The agent's device policy names leaky's major, which a reload keeps.
reload_keeps_the_agent() {
	local before

	gives_turns_again
	before=$(agent_run)
	leaky reload
	gives_turns_again
	expect_eq "$before" "$(agent_run)"
}

# There is no network, so the environments take pip, setuptools and redis-py from the system.
# This comes before python3-leaky, which pip would find there too.
pip_installs() {
	local pip='python -m pip install --no-index --no-build-isolation --no-compile'
	local url=git+file://localhost/mnt/leaky.git#subdirectory=userspace/python

	as admin "git config --global safe.directory '*'
		  git clone -q file:///mnt/leaky.git checkout
		  python3 -m pip wheel --no-index --no-build-isolation checkout/userspace/python
		  rm -rf checkout
		  python3 -m venv --system-site-packages --without-pip from_wheel from_git
		  from_wheel/bin/$pip \"\$(echo leaky-*.whl)[share]\"
		  from_git/bin/$pip 'leaky[share] @ $url'"
}

# environment_works NAME: its agent serves a bucket, and its binding takes the turns.
environment_works() {
	local dir=~admin/$1 agent status=0

	expect_match "^$dir/" "$("$dir/bin/python" -c 'import leaky; print(leaky.__file__)')"
	ls "$dir"/lib/*/site-packages/leaky/py.typed
	systemctl stop leaky-share
	leaky create "$1" --rate 10/s --shared
	LEAKY_STORE=$store STATE_DIRECTORY=$PWD "$dir/bin/leaky-share" "$1" &
	agent=$!
	"$dir/bin/python" -c '
import leaky, sys
with leaky.Bucket(sys.argv[1]).turn(timeout=600): pass' "$1" || status=$?
	kill "$agent"
	wait "$agent" || true
	leaky rm "$1"
	return "$status"
}

wheel_works() {
	environment_works from_wheel
}

git_url_works() {
	environment_works from_git
}
