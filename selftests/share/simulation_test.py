#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""A simulated fleet keeps the promise, and uses the limit, through one fault at a time."""

from collections import Counter

from fleet import MS, Fleet, Network, calendar, quota, rate
from leaky_share.facts import SECOND
from python_ktap import expect_eq, expect_within, run_tests
from servers import Server

HOUR = 3600 * SECOND
FAST = rate(1000, burst=200)


def fleet_of(hosts, *limits):
    return Fleet(server, hosts, *limits).settle()


def busy_fleet(hosts, *limits):
    fleet = fleet_of(hosts, *limits)
    for host in fleet.hosts:
        host.keep_busy()
    fleet.run(2)
    return fleet


def use_up(fleet, host, count):
    host.bucket.ask(*[1] * count)
    expect_eq(count, len(fleet.run(10)))


def turns_with_backlog(fleet, seconds, hosts=None):
    for host in hosts or fleet.hosts:
        host.keep_busy()
    return len(fleet.run(seconds))


def kept(fleet):
    expect_eq([], fleet.violations()[:3])


# Sharing.

def test_78_three_hosts_share_the_limit_evenly():
    for limit, seconds in (rate(3), 60), (FAST, 10):
        fleet = busy_fleet(3, limit)
        turns = fleet.run(seconds)
        expect_within(0.97, 1.01, len(turns) / seconds / limit.amount)
        shares = Counter(turn.host for turn in turns)
        for host in range(3):
            expect_within(0.30, 0.37, shares[host] / len(turns))
        kept(fleet)


def test_79_one_busy_host_gets_the_whole_limit():
    for limit, seconds in (rate(3), 60), (FAST, 10):
        fleet = fleet_of(3, limit)
        fleet.hosts[0].keep_busy()
        fleet.run(2)
        expect_within(0.95, 1.01, len(fleet.run(seconds)) / seconds / limit.amount)
        kept(fleet)


def test_quotas_are_used_and_shared():
    for limit in quota(100, 5), calendar(100, 5):
        fleet = busy_fleet(3, limit)
        shares = Counter(turn.host for turn in fleet.run(50))
        expect_within(970, 1000, shares.total())
        for host in range(3):
            expect_within(300, 370, shares[host])
        kept(fleet)


def test_a_call_serves_twenty_turns_and_an_idle_host_calls_seldom():
    fleet = busy_fleet(3, FAST)
    before = fleet.store.calls
    assert len(fleet.run(10)) >= 20 * (fleet.store.calls - before)
    for host in fleet.hosts:
        host.rest()
    fleet.run(10)
    before = fleet.store.calls
    fleet.run(60)
    expect_within(3 * 14, 3 * 15, fleet.store.calls - before)


def test_a_cost_above_the_burst_has_its_turn():
    fleet = busy_fleet(3, rate(100, burst=20))
    fleet.hosts[0].rest()
    fleet.hosts[0].bucket.ask(300)
    assert 300 in [turn.cost for turn in fleet.run(2)]
    assert fleet.run(4)
    kept(fleet)


def test_a_refused_try_asks_for_credit():
    fleet = fleet_of(2, rate(1))
    bucket = fleet.hosts[0].bucket
    assert not bucket.try_turn(1)
    for _ in range(5):
        fleet.run(2)
        assert bucket.try_turn(1)


def test_a_cheap_try_does_not_hide_the_need_of_a_dear_one():
    fleet = Fleet(server, 1, rate(100, burst=40)).settle()
    bucket = fleet.hosts[0].bucket
    assert not bucket.try_turn(8) and not bucket.try_turn(1)
    fleet.run(0.01)
    assert bucket.try_turn(8)


def test_a_new_fleet_starts_with_its_whole_burst():
    fleet = Fleet(server, 1, rate(10, 3600, burst=10))
    fleet.hosts[0].keep_busy()
    expect_eq(0, len(fleet.run(4.9)))
    expect_eq(10, len(fleet.run(1)))


def test_while_limits_differ_the_strictest_holds():
    fleet = busy_fleet(3, rate(100, burst=20), quota(5000, 600))
    lower = rate(50, burst=10), quota(3000, 600)
    fleet.hosts[0].bucket.change(lower)
    fleet.run(1)
    since = fleet.now
    expect_within(480, 510, len(fleet.run(10)))
    for host in fleet.hosts:
        host.bucket.change(lower)
    fleet.run(100)
    expect_eq([], fleet.violations(lower[0], since=since) + fleet.violations(lower[1]))
    expect_eq(3000, sum(len(host.bucket.turns) for host in fleet.hosts))


def test_a_change_of_window_or_unit_frees_no_room():
    day, week = 86400, 7 * 86400
    for old, new in [((quota(100, 2), quota(10, day)), (quota(10, week),)),
                     ((quota(10, day),), (quota(10, day, "requests"),)),
                     ((quota(100, 2, "requests"), quota(10, day)), (quota(10, day, "requests"),)),
                     ((calendar(10, day),), (calendar(10, day, "requests"),)),
                     ((rate(1, 3600, 10),), (rate(1, 3600, 10, "requests"),))]:
        for lost in False, True:
            fleet = fleet_of(2, *old)
            use_up(fleet, fleet.hosts[0], 6)
            # The host that has used nothing changes first, and is then the only one that calls.
            fleet.hosts[1].bucket.change(new)
            if lost and new[0].kind != "rate":
                fleet.store.come_back(None)
            fleet.run(10)
            fleet.hosts[0].kill_agent()
            fleet.run(20)
            fleet.hosts[1].bucket.ask(*[1 if new[0].unit == "cost" else 2] * 10)
            expect_eq(4, len(fleet.run(10)))


def test_a_second_limit_in_another_unit_starts_empty():
    fleet = fleet_of(1, quota(10, 86400))
    fleet.hosts[0].bucket.ask(7)
    fleet.run(1)
    fleet.hosts[0].bucket.change((quota(10, 86400), quota(10, 86400, "requests")))
    fleet.run(1)
    expect_eq({"0", "7"}, set(fleet.store.status()["limits"].values()))


def test_the_limits_of_a_host_that_is_away_lapse():
    fleet = fleet_of(1, rate(100, burst=20))
    fleet.add_host(rate(10))
    fleet.hosts[0].keep_busy()
    fleet.run(10)
    fleet.hosts[1].kill_agent()
    fleet.run(16)
    expect_within(970, 1000, len(fleet.run(10)))


def test_a_host_with_a_calendar_of_its_own_is_forgotten_too():
    fleet = fleet_of(1, rate(10))
    fleet.add_host(calendar(100, 20))
    fleet.run(10)
    fleet.hosts[1].kill_agent()
    fleet.run(30)
    expect_eq([fleet.hosts[0].disk.name], list(fleet.store.status()["hosts"]))


# Faults of hosts and of the network.

def test_80_the_others_have_the_whole_rate_within_two_seconds():
    faults = [lambda host: host.kill_agent(), lambda host: host.stop_agent(10 * SECOND),
              lambda host: setattr(host, "cut_off", True)]
    for limit in rate(3), FAST:
        for fault in faults:
            fleet = busy_fleet(3, limit)
            # It is at its worst while the host has credit.
            host = fleet.hosts[0]
            host.bucket.after_turn = lambda turn: fleet.timeline.after(0, lambda: fault(host))
            count = len(host.bucket.turns)
            while len(host.bucket.turns) == count and fleet.now < 20 * SECOND:
                fleet.run(0.001)
            fleet.run(2)
            expect_within(0.97 * 7 * limit.amount - 1, 7.1 * limit.amount, len(fleet.run(7)))
            fleet.run(3)
            kept(fleet)


def test_80_messages_are_lost_late_and_repeated():
    fleet = busy_fleet(3, FAST, quota(8000, 10))
    fleet.network = Network(MS, 1, 0.05, 0.05, 0.2)
    assert len(fleet.run(30)) > 10000
    kept(fleet)


def test_a_repeated_request_counts_once():
    fleet = fleet_of(2, quota(100, 3600))
    fleet.network = Network(repeated=1)
    expect_eq(100, turns_with_backlog(fleet, 30))


def test_credit_that_is_never_reported_counts_as_spent_until_it_is():
    fleet = fleet_of(2, quota(100, 3600))
    first, second = fleet.hosts
    first.bucket.ask(*[1] * 5)
    fleet.run(0.0007)
    first.kill_agent()
    first.rest()
    expect_eq(95, turns_with_backlog(fleet, 10, [second]))
    first.start_agent()
    expect_eq(5, len(fleet.run(10)))


def test_a_copy_of_a_hosts_disk_takes_a_name_of_its_own():
    fleet = fleet_of(1, rate(20, burst=5))
    copy = fleet.add_host()
    copy.disk, copy.bucket.instance = fleet.hosts[0].disk, 77
    copy.start_agent()
    turns_with_backlog(fleet, 25)
    expect_eq({0, 1}, {turn.host for turn in fleet.run(5)})
    kept(fleet)


# Holds, charges and refunds.

def test_82_a_hold_reaches_every_host():
    fleet = busy_fleet(3, FAST)
    fleet.hosts[2].stop_agent(SECOND)
    fleet.hosts[0].bucket.hold(5 * SECOND)
    fleet.run(0.5)
    expect_eq([], fleet.run(4.5))
    expect_eq({0, 1, 2}, {turn.host for turn in fleet.run(0.5)})


def test_a_hold_outlasts_both_its_host_and_the_record():
    fleet = busy_fleet(2, FAST)
    fleet.hosts[0].bucket.hold(60 * SECOND)
    fleet.run(2)
    fleet.hosts[0].kill_agent()
    fleet.store.come_back(None)
    expect_eq([], fleet.run(58))
    assert fleet.run(1)


def test_resume_and_reset_act_on_every_bucket():
    fleet = busy_fleet(2, quota(100, 3600))
    fleet.hosts[0].bucket.hold(HOUR)
    fleet.run(2)
    assert fleet.store.call({"call": "resume"})
    expect_eq([], fleet.run(5))
    assert fleet.hosts[0].bucket.held_until <= fleet.now

    assert fleet.store.call({"call": "reset"})
    expect_eq(100, len(fleet.run(5)))
    # Had the buckets kept their use, the next record would count it again.
    expect_eq(100, sum(len(host.bucket.on_record) for host in fleet.hosts))


def test_a_charge_reaches_the_fleet_and_a_refund_does_once():
    for limit in quota(1000, 3600), calendar(1000, 3600):
        fleet = fleet_of(2, limit)
        first, second = fleet.hosts
        fleet.network = Network(repeated=1)
        first.bucket.charge(300)
        first.bucket.ask(600)
        turn, = fleet.run(1)
        expect_eq(100, turns_with_backlog(fleet, 10, [second]))
        first.bucket.refund(turn, 250)
        expect_eq(250, len(fleet.run(20)))


def test_only_a_turn_that_is_given_back_refunds_the_fleets_quota_of_requests():
    for requests in 0, 1:
        fleet = fleet_of(2, quota(10, 3600, "requests"))
        use_up(fleet, fleet.hosts[0], 6)
        bucket = fleet.hosts[0].bucket
        bucket.refund(bucket.turns[-1], 1, requests)
        fleet.run(1)
        fleet.hosts[1].bucket.ask(*[1] * 10)
        expect_eq(4 + requests, len(fleet.run(10)))


def test_a_refund_outlasts_a_lost_call_and_counts_once():
    for lost in "request", "answer":
        fleet = fleet_of(2, quota(1000, 3600))
        first, second = fleet.hosts
        first.bucket.ask(1000)
        turn, = fleet.run(10)
        for cost in 100, 50:
            first.cut_off = lost == "request"
            calls = fleet.store.calls
            first.bucket.refund(turn, cost)
            while lost == "answer" and fleet.store.calls == calls:
                fleet.run(0.0001)
            first.cut_off = True
            fleet.run(0.5)
        first.cut_off = False
        expect_eq(150, turns_with_backlog(fleet, 20, [second]))


def test_a_charge_that_a_reboot_kept_from_the_store_reaches_the_fleet_once():
    for limit in quota(1000, 3600), calendar(1000, 3600):
        fleet = fleet_of(2, limit)
        first, second = fleet.hosts
        first.bucket.charge(300)
        fleet.run(1)
        for cost in 200, 0:
            first.kill_agent()
            first.bucket.charge(cost)
            first.bucket.boot()
            first.bucket.charge(10)
            first.start_agent()
            fleet.run(2)
        expect_eq(480, turns_with_backlog(fleet, 20, [second]))

    fleet = fleet_of(2, rate(10))
    first = fleet.hosts[0]
    first.kill_agent()
    first.bucket.charge(300)
    first.bucket.boot()
    first.start_agent()
    fleet.run(1)
    expect_stalled(fleet, 29)


def stalling_fleet(*limits):
    fleet = fleet_of(3, *limits)
    for host in fleet.hosts:
        host.bucket.max_stall = 60 * SECOND
    return fleet


def expect_stalled(fleet, seconds):
    expect_eq(0, turns_with_backlog(fleet, seconds - 1, fleet.hosts[-1:]))
    assert fleet.run(3)


def test_charges_block_a_rate_for_max_stall_and_a_quota_takes_all():
    for store_is in "up", "down", "lost":
        fleet = stalling_fleet(rate(10, burst=5), quota(10**10, 3600))
        fleet.store.up = store_is == "up"
        for host in fleet.hosts[:2]:
            host.bucket.charge(4 * 10**9)
        fleet.run(0.5)
        fleet.store.come_back(None if store_is == "lost" else fleet.store.snapshot(), "itself")
        fleet.run(1)
        expect_eq(0, turns_with_backlog(fleet, 9, fleet.hosts[2:]))
        expect_eq(str(8 * 10**9), fleet.store.status()["limits"][fleet.limits[1].text])
        expect_stalled(fleet, 50)


def test_a_charge_shortens_no_wait_that_another_host_has_caused():
    fleet = stalling_fleet(rate(10))
    fleet.hosts[0].bucket.max_stall = 100 * SECOND
    fleet.hosts[0].bucket.ask(1000)
    fleet.run(1)
    fleet.hosts[1].bucket.charge(10**9)
    expect_stalled(fleet, 99)


def test_a_turn_is_paid_for_though_that_takes_longer_than_max_stall():
    fleet = stalling_fleet(rate(1, 100))
    use_up(fleet, fleet.hosts[0], 1)
    expect_stalled(fleet, 90)


def test_a_slower_rate_takes_over_a_debt_only_up_to_max_stall():
    fleet = stalling_fleet(rate(1000))
    fleet.hosts[0].bucket.charge(30000)
    fleet.run(1)
    fleet.hosts[2].bucket.change((rate(1),))
    expect_stalled(fleet, 60)


def test_a_refund_frees_nothing_once_its_turn_has_left_the_window():
    fleet = fleet_of(2, quota(100, 10))
    fleet.hosts[0].bucket.ask(100)
    turn, = fleet.run(11)
    expect_eq(100, turns_with_backlog(fleet, 2, fleet.hosts[1:]))
    fleet.hosts[0].bucket.refund(turn, 100)
    expect_eq([], fleet.run(5))


# Losing the record.

def test_81_the_store_comes_back_empty_or_old():
    for how, old in ("restart", False), ("restart", True), ("failover", True), ("evicted", False):
        fleet = fleet_of(3, quota(1000, 3600))
        use_up(fleet, fleet.hosts[0], 300)
        snapshot = fleet.store.snapshot()
        use_up(fleet, fleet.hosts[1], 300)
        use_up(fleet, fleet.hosts[2], 300)
        fleet.store.up = False
        expect_eq(0, turns_with_backlog(fleet, 10))
        fleet.store.come_back(snapshot if old else None, how)
        expect_eq([], fleet.run(0.4))
        expect_eq(100, len(fleet.run(3)))
        expect_eq([], fleet.run(60))


def test_a_record_that_is_put_back_by_hand_is_lost():
    fleet = fleet_of(1, quota(100, 3600))
    snapshot = fleet.store.snapshot()
    use_up(fleet, fleet.hosts[0], 90)
    fleet.store.come_back(snapshot, "itself")
    expect_eq(10, turns_with_backlog(fleet, 10))


def test_grants_wait_for_a_missing_host_or_the_window_or_an_operator():
    for ending in "host", "window", "operator":
        fleet = fleet_of(2, quota(100, 100))
        use_up(fleet, fleet.hosts[1], 60)
        fleet.hosts[1].kill_agent()
        fleet.hosts[0].start_agent()
        fleet.store.come_back(None)
        expect_eq(0, turns_with_backlog(fleet, 30, fleet.hosts[:1]))
        expect_eq([fleet.hosts[1].disk.name], list(fleet.store.status()["missing"]))
        if ending == "host":
            fleet.hosts[1].start_agent()
        elif ending == "window":
            expect_eq([], fleet.run(70))
        else:
            fleet.store.call({"call": "resume"})
        expect_eq(40 if ending == "host" else 100, len(fleet.run(10)))


def test_the_debts_of_single_hosts_do_not_add_up_to_the_fleets():
    for restart_agents in False, True:
        fleet = fleet_of(3, rate(1, burst=30))
        for host in fleet.hosts:
            host.bucket.ask(*[1] * 10)
        expect_eq(30, len(fleet.run(10)))
        # No bucket owes anything now, but the fleet owes 20.
        fleet.store.come_back(None)
        for host in fleet.hosts if restart_agents else []:
            host.start_agent()
        assert turns_with_backlog(fleet, 30) > 20
        kept(fleet)


def test_a_rate_that_changes_during_a_loss_keeps_the_fleets_debt():
    fleet = fleet_of(4, rate(1, burst=100))
    for host in fleet.hosts:
        host.bucket.ask(*[1] * 25)
    expect_eq(100, len(fleet.run(20)))
    fleet.store.come_back(None)
    for host in fleet.hosts:
        host.bucket.change((rate(1, burst=99),))
    assert turns_with_backlog(fleet, 40)
    kept(fleet)


def test_charges_during_a_loss_add_up():
    fleet = fleet_of(2, rate(10))
    fleet.store.up = False
    for host in fleet.hosts:
        host.bucket.charge(300)
    fleet.run(1)
    fleet.store.come_back(None)
    expect_eq(0, turns_with_backlog(fleet, 59))
    assert fleet.run(3)


def test_a_host_that_was_forgotten_does_not_bring_back_a_hold():
    fleet = fleet_of(2, rate(10))
    fleet.hosts[0].bucket.hold(HOUR)
    fleet.run(5)
    fleet.hosts[1].cut_off = True
    fleet.run(20)
    fleet.store.call({"call": "resume"})
    fleet.hosts[1].cut_off = False
    fleet.run(5)
    assert turns_with_backlog(fleet, 1)


def test_a_host_whose_clock_is_ahead_cannot_make_a_loss_reset_a_calendar():
    fleet = fleet_of(2, calendar(100, 100))
    use_up(fleet, fleet.hosts[0], 90)
    fleet.hosts[0].clocks.error = 90 * SECOND
    fleet.store.come_back(None)
    assert turns_with_backlog(fleet, 90)
    kept(fleet)


def test_a_loss_costs_a_rested_rate_nothing():
    fleet = fleet_of(2, rate(1, 3600))
    fleet.store.come_back(None)
    expect_eq(1, turns_with_backlog(fleet, 6))


def test_a_host_that_nobody_has_heard_of_has_had_no_credit():
    for delay in 0.5, 1, 2, 3, 4, 5:
        fleet = fleet_of(1, quota(100, 3600))
        fleet.run(delay * 0.7)
        newcomer = fleet.add_host()
        newcomer.keep_busy()
        fleet.run(delay)
        newcomer.cut_off = True
        fleet.store.come_back(None)
        turns_with_backlog(fleet, 10, fleet.hosts[:1])
        kept(fleet)
    expect_eq(100, len(newcomer.bucket.turns))


def test_a_new_host_that_finds_the_store_empty_waits_for_the_old_ones():
    fleet = fleet_of(2, quota(100, 3600))
    use_up(fleet, fleet.hosts[0], 90)
    fleet.store.come_back(None)
    expect_eq(10, turns_with_backlog(fleet, 20, [fleet.add_host()]))


def test_a_host_joins_a_fleet_that_has_gone():
    fleet = fleet_of(1, quota(100, 3600))
    use_up(fleet, fleet.hosts[0], 90)
    fleet.hosts[0].kill_agent()
    expect_eq(10, turns_with_backlog(fleet, 17, [fleet.add_host()]))


# Replicas.

def replicated_fleet(*limits, replicas=1):
    fleet = busy_fleet(3, *limits)
    fleet.store.replicas = [None] * replicas
    fleet.run(2)
    return fleet


def test_two_masters_never_both_grant():
    for limit in rate(20, burst=5), quota(100, 5), calendar(100, 5):
        for replicas in 1, 2:
            fleet = replicated_fleet(limit, replicas=replicas)
            fleet.hosts[0].store = fleet.promote()
            fleet.run(15)
            expect_eq({0}, {turn.host for turn in fleet.run(20)})
            for host in fleet.hosts:
                host.store = fleet.hosts[0].store
            expect_eq({0, 1, 2}, {turn.host for turn in fleet.run(15)})
            kept(fleet)


def test_a_former_master_that_restarts_still_lacks_its_replica():
    fleet = replicated_fleet(rate(20, burst=5))
    fleet.hosts[0].store = fleet.promote()
    fleet.store.come_back(None)
    fleet.store.replicas = []
    expect_eq({0}, {turn.host for turn in fleet.run(30)})
    kept(fleet)


def test_a_promoted_replica_that_only_a_new_host_calls_grants_nothing():
    fleet = replicated_fleet(rate(20, burst=5))
    newcomer = fleet.add_host()
    newcomer.store = fleet.promote()
    newcomer.keep_busy()
    expect_eq({0, 1, 2}, {turn.host for turn in fleet.run(30)})
    kept(fleet)


def test_a_host_that_goes_back_to_the_former_master_brings_its_use():
    fleet = replicated_fleet(quota(100, 3600))
    for host in fleet.hosts:
        host.rest()
    fleet.store.call({"call": "reset"})
    fleet.run(10)
    since, new = fleet.now, fleet.promote()
    for master, costs in (new, [1] * 60), (fleet.store, [1] * 60):
        for host in fleet.hosts:
            host.store = master
        fleet.hosts[master is new].bucket.ask(*costs)
        fleet.run(20)
    expect_eq(100, sum(turn.time >= since for host in fleet.hosts for turn in host.bucket.turns))


def test_a_new_master_does_not_rely_on_a_host_that_has_gone_back():
    fleet = replicated_fleet(rate(20, burst=5))
    old, new = fleet.store, fleet.promote()
    for number, master in (0, new), (0, old), (1, new):
        fleet.hosts[number].store = master
        fleet.run(3)
    fleet.run(10)
    kept(fleet)


def test_losing_only_a_replica_stops_nobody():
    fleet = replicated_fleet(rate(20, burst=5), quota(10**6, 86400))
    fleet.hosts[1].rest()
    fleet.hosts[2].kill_agent()
    fleet.run(20)
    fleet.store.replicas = []
    expect_within(595, 605, len(fleet.run(30)))
    # This happens an hour later. A loss would wait a day for the host that is away.
    fleet.store.replication_id += 1
    expect_within(195, 205, len(fleet.run(10)))


def test_losing_a_replica_and_a_host_stops_all_until_one_is_back_or_an_operator_says():
    for ending in "replica", "host", "operator":
        fleet = replicated_fleet(rate(20, burst=5))
        fleet.store.replicas = []
        fleet.hosts[2].kill_agent()
        fleet.run(6)
        expect_eq([], fleet.run(30))
        expect_eq([fleet.hosts[2].disk.name], list(fleet.store.status()["missing"]))
        if ending == "replica":
            fleet.store.replicas = [None]
        elif ending == "host":
            fleet.hosts[2].start_agent()
        else:
            fleet.store.call({"call": "resume"})
        assert fleet.run(2)


# Clocks.

def test_83_wrong_and_stepped_clocks_change_nothing():
    for limit in rate(20, burst=5), quota(200, 10):
        for whose in "host", "store":
            for error in HOUR, -HOUR:
                fleet = Fleet(server, 3, limit)
                clocks = fleet.hosts[0].clocks if whose == "host" else fleet.store.clocks
                clocks.error = error
                turns_with_backlog(fleet.settle(), 5)
                clocks.error = 0
                expect_within(380, 405, len(fleet.run(20)))
                kept(fleet)


def test_a_step_frees_nothing_for_an_agent_that_has_just_started():
    fleet = busy_fleet(1, quota(100, 600))
    fleet.store.clocks.error = HOUR
    fleet.hosts[0].start_agent()
    expect_eq([], fleet.run(60))


def test_a_step_of_a_clock_that_an_agent_shares_with_the_store_is_seen_by_another():
    fleet = busy_fleet(2, quota(100, 600))
    fleet.store.clocks.error = fleet.hosts[0].clocks.error = HOUR
    fleet.hosts[0].start_agent()
    expect_eq([], fleet.run(60))


def test_many_small_steps_do_not_add_up():
    """A record that followed the store's clock would give 10,800 turns."""
    fleet = busy_fleet(3, FAST)
    count = 0
    for _ in range(400):
        fleet.store.clocks.error += 2 * MS
        count += len(fleet.run(0.025))
    expect_within(1, 10050, count)


def test_a_record_ages_while_the_whole_fleet_is_off():
    for count in 1, 2:
        fleet = Fleet(server, count, quota(100, 600))
        fleet.hosts[0].clocks.error = HOUR
        expect_eq(100, turns_with_backlog(fleet.settle(), 2))
        for host in fleet.hosts:
            host.kill_agent()
        fleet.run(590)
        fleet.hosts[0].start_agent()
        expect_eq([], fleet.run(5))
        expect_eq(100, len(fleet.run(20)))


def test_a_calendar_resets_only_when_both_clocks_agree():
    for whose in "host", "store":
        for error in 7 * SECOND, -7 * SECOND, 70 * SECOND, -70 * SECOND:
            fleet = Fleet(server, 2, calendar(100, 20))
            fleet.store.clocks.speed = 1
            (fleet.hosts[0].clocks if whose == "host" else fleet.store.clocks).error = error
            # What is left of one period must not be added to the next by a late reset.
            fleet.run(21)
            assert turns_with_backlog(fleet, 150) > 100
            kept(fleet)


def test_a_request_from_the_last_period_does_not_make_a_calendar_reset_early():
    fleet = fleet_of(2, calendar(100, 100))
    host = fleet.hosts[0]
    late = host.agent.begin(host.clocks.steady(), host.clocks.unix()).request
    fleet.run(100)
    fleet.store.come_back(None)
    expect_eq(100, turns_with_backlog(fleet, 20))
    fleet.store.clocks.error = -60 * SECOND
    fleet.store.call(late)
    fleet.store.clocks.error = 0
    expect_eq([], fleet.run(20))
    expect_eq(100, len(fleet.run(100)))


with Server() as server:
    run_tests(globals())
