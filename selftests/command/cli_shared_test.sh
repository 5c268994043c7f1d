#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# What the command does with a shared bucket. The test stands in for the agent.

# shellcheck source=selftests/scripts/state.sh
. ../scripts/state.sh

never='no agent has ever reported; start leaky-share'

# grant BUCKET COST REQUESTS LIFE [WAIT [LEASE]]: answers one report. The times are seconds.
grant() {
	python3 - "$@" <<-'END'
		import ctypes, os, sys
		from leaky import _abi, _library
		fd, report = os.open(f"/dev/leaky.d/{sys.argv[1]}", os.O_WRONLY), _abi.Report()
		cost, requests, *times = map(int, sys.argv[2:])
		lib, times = _library.library(), [seconds * _abi.SEC for seconds in times]
		assert not lib.leaky_report_sized(fd, report, ctypes.sizeof(report))
		credit = _abi.Credit(report.serial, (cost, requests))
		for name, time in zip(("life_ns", "wait_ns", "lease_ns"), times):
		    setattr(credit, name, time)
		assert not lib.leaky_give_credit_sized(fd, credit, ctypes.sizeof(credit))
	END
}

test_sharing_starts_changes_and_stops_on_a_live_bucket() {
	gives 0 '^$' leaky wait api --quota 9/h
	gives 1 'no shared record, not shared record api' leaky create api --quota 9/h --shared
	gives 0 '^$' leaky set api --shared
	gives 0 '^$' leaky create api --quota 9/h --shared=api
	gives 0 '^$' leaky set api --quota 8/h
	gives 1 'can have no --reserve' leaky set api --reserve 20%
	gives 1 'nothing would be shared' leaky set api --quota none --gap 1s
	leaky wait api &
	await_request $!
	gives 0 '^$' leaky set api --shared=none --reserve 20%
	wait $!

	gives 0 '^$' leaky apply - <<<'api --quota 8/h --shared=acme'
	gives 0 'quota 8/h, 2 used.*shared +as acme' leaky stat api
	gives 75 '' leaky wait api -n
	gives 0 '^$' leaky apply - <<<'api --quota 8/h'
	leaky wait api -n
}

test_advice_comes_once_and_only_where_it_matters() {
	local note='note: these are not shared.*' burst='warning: credit .* --burst'

	gives 0 '^$' leaky create slow --rate 3/s --shared
	gives 0 '^$' leaky create fast --rate 1000/s --burst 200 --shared
	gives 75 "$burst 20, .*${note}max-active .*, the keys by user" \
		leaky run all --rate 100/s --max-active 2 --key-by user --shared -nq true
	gives 75 '^$' leaky run all --rate 100/s --max-active 2 --key-by user --shared -nq true
	gives 1 'nothing would be shared, since the keys of --key-by' leaky set all --rate none
	gives 0 '^$' leaky create crawl --rate 3/s --key-rate 1/s --shared
	gives 0 'rate 3/s is dropped$' leaky set crawl --rate none
	gives 0 '^$' leaky set all --capacity 9
	gives 0 "$burst 400," leaky set fast --rate 2000/s --burst 200
	gives 0 "^leaky: ${note}the gap$" leaky set slow --gap 1s

	echo 'new --rate 50/s --gap 1ms --shared' >conf
	gives 0 "conf:1: $burst 10, .*conf:1: $note" leaky apply --check conf
	gives 0 "conf:1: $burst 10, .*conf:1: $note" leaky apply conf
	gives 0 '^$' leaky apply conf
}

test_a_bucket_with_no_agent_says_so_everywhere() {
	leaky create api --rate 3/s --shared=acme
	gives 75 "no turn is free; it is shared, and $never$" leaky wait api -n
	gives 75 "timed out after 1 s \(no credit, as $never\)" leaky wait api -w 1
	gives 0 "^api: no credit, as $never.*as acme, with no credit.*depends on credit"$'\n' \
		leaky stat api
	gives 0 "rate 3/s, shared as acme \($never\)" leaky ls
	gives 0 "$never; shared as acme" leaky top --count 1
	gives 0 '"by": "credit".*"record": "acme", "report_age_ns": null, "agent_missing": true' \
		leaky stat api --json
	gives 0 'by="credit"} 1.*record="acme"} 1.*age_seconds\{bucket="api"} \+Inf' \
		leaky stat api --prometheus
	leaky hold api 1h
	gives 0 "\(held\) \($never\)" leaky ls
	gives 0 "held for .*$never" leaky top --count 1
}

test_credit_is_shown_until_it_runs_out_and_then_the_agents_silence() {
	leaky create api --quota '100/h; 50req/h' --shared
	grant api 10 4 12 12
	leaky wait api -n --cost 3
	gives 0 '^api: free.*with credit 7 and 3req for .* more; its agent reported .* ago' \
		leaky stat api
	gives 0 'shared as api \(credit 7 and 3req\)' leaky ls
	gives 0 'free; shared as api, with credit 7 and 3req' leaky top --count 1
	gives 0 'counts="cost"} 7.*counts="requests"} 3' leaky stat api --prometheus
	leaky stat api --json | python3 -ISc 'if True:
		import json, sys
		shared = json.load(sys.stdin)["shared"]
		assert shared.pop("report_age_ns") + shared["credit"].pop("for_ns") == 12e9, shared
		assert shared.pop("credit") == dict(cost=7, requests=3)
		assert shared == dict(record="api", agent_missing=False, lease_ns=None), shared'

	leaky wait api -n --cost 7
	gives 75 'no turn is free; it lacks credit; try again in .* s or later$' leaky wait api -n
	gives 0 '\(no more credit for at least .* s\)' leaky ls
	sleep 16
	gives 0 '^api: no credit, as no agent has reported for .* s; check leaky-share' \
		leaky stat api

	grant api 0 0 0
	gives 75 'timed out after 1 s \(no credit in hand\)' leaky wait api -w 1
	leaky wait api &
	await_request $!
	gives 0 '^api: waiting for credit' leaky stat api
	kill $!
	expect_status 143 wait $!
}

test_a_key_that_lacks_credit_says_so() {
	leaky create crawl --key-rate 1/s --shared
	gives 75 "timed out after 1 s \(no credit, as $never\)" leaky wait crawl --key a -w 1
	grant crawl 9 9 60
	gives 75 'no turn is free; its key lacks credit' leaky wait crawl --key a -n
	leaky wait crawl --key a &
	await_request $!
	gives 0 '^crawl: waiting for credit.*with credit for ' leaky stat crawl
	gives 0 $'\na +1 .* waiting for credit$' leaky keys crawl
	gives 0 '"by": "credit"' leaky keys crawl --json
	kill $!
	expect_status 143 wait $!
}

test_the_cap_of_all_hosts_is_a_setting_like_any_other() {
	gives 0 '^$' leaky apply - <<<'pool --shared --shared-max-active 3'
	gives 0 'shared-max-active 3, shared as pool' leaky ls
	gives 0 'settings .*shared-max-active 3' leaky stat pool
	gives 0 '"shared_max_active": 3' leaky stat pool --json
	gives 0 'leaky_shared_max_active\{bucket="pool"} 3' leaky stat pool --prometheus
	gives 1 "use 'leaky run'" leaky wait pool -n
	gives 1 'shared-max-active 3, not shared-max-active 2' \
		leaky create pool --shared --shared-max-active 2
	gives 1 'needs --shared' leaky set pool --shared=none
	gives 1 'leaves no limit' leaky set pool --shared-max-active none
	gives 0 '^$' leaky apply - <<<'pool --rate 1/s'
	leaky wait pool -n
}

# Only SIGKILL ends the command. The second answer gives it until 25 s.
test_a_command_is_gone_before_other_hosts_stop_counting_its_lease() {
	local holder

	leaky create pool --shared --shared-max-active 1
	grant pool 1 1 5 0 20
	leaky run pool -- sh -c 'echo $$ >pid; trap "" TERM; exec sleep 1000' 2>said &
	holder=$!
	sleep 5
	grant pool 0 0 0 0 20
	sleep 17
	gives 0 'leases +revoked in 2' leaky stat pool
	[[ -e /proc/$(<pid) ]]
	sleep 2.5
	[[ ! -e /proc/$(<pid) ]]
	gives 0 ' 1 active' leaky stat pool
	expect_status 124 wait "$holder"
	slurp said
	expect_match "'sh' was stopped, as this host lost touch with the store" "$text"
	gives 0 '1 revoked \(1 for' leaky stat pool
}

test_resume_and_reset_act_here_and_point_to_the_fleets() {
	leaky wait api --quota 9/h --fair
	leaky set api --shared
	leaky hold api 1h
	gives 0 "on this host alone; 'leaky-share resume api'" leaky resume api
	gives 0 '^$' leaky resume api --key a
	gives 0 "on this host alone; 'leaky-share reset api'" leaky reset api
	gives 0 '^api: no credit.* 0 used' leaky stat api
}

test_a_reload_keeps_the_record() {
	install_module "$LEAKY_MODULES/leaky.ko"
	leaky create api --rate 3/s --shared=acme --shared-max-active 2
	gives 0 '^$' leaky reload
	gives 0 '^$' leaky create api --rate 3/s --shared=acme --shared-max-active 2
	gives 75 "$never" leaky run api -n true
}

run_tests "$@"
