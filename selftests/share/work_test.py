#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""A simulated fleet shares its work under way: leases, output, and what servers allow."""

from collections import Counter

from fleet import MS, Fleet, cap, quota, rate
from leaky_share.facts import SECOND, Allowance
from python_ktap import expect_eq, expect_within, run_tests
from servers import Server


def working(fleet, time, max_lease=0, output=0, true_output=0):
    for host in fleet.hosts:
        host.bucket.lease_time, host.bucket.max_lease = lambda: time, max_lease
        host.bucket.output, host.bucket.true_output = output, true_output
    return fleet.settle()


def start(*hosts):
    for host in hosts:
        if host.bucket.key_limits is None:
            host.keep_busy(20)
        else:
            host.crawl([b"site"] * 20)


def fleets(*limits, hosts=2):
    """Yields a fleet whose bucket has the limits, and then one whose keys have them."""
    yield Fleet(server, hosts, *limits)
    yield Fleet(server, hosts, keys=limits)


def kept(fleet):
    expect_eq([], fleet.violations()[:3])


def test_a_cap_is_used_and_shared():
    for most in 1, 10:
        for fleet in fleets(cap(most), hosts=3):
            start(*working(fleet, SECOND).hosts)
            shares = Counter(turn.host for turn in fleet.run(60))
            expect_within(0.85 * 60 * most, 60 * most, shares.total())
            assert min(shares[host] for host in range(3)) > shares.total() / 5, shares
            kept(fleet)


def test_a_gap_follows_the_end_of_any_hosts_lease():
    fleet = working(Fleet(server, 2, keys=(cap(1, 0.5),)), 500 * MS)
    start(*fleet.hosts)
    expect_within(27, 30, len(fleet.run(30)))
    kept(fleet)


def test_130_the_lease_of_a_host_that_is_killed_counts_until_it_is_revoked():
    for max_lease, seconds in (20 * SECOND, 20), (0, 600):
        for limits, keys in ([cap(1)], None), ([], (cap(1),)), ([], (cap(1, 0.5),)):
            fleet = Fleet(server, 2, *limits, keys=keys)
            first, second = working(fleet, 3600 * SECOND, max_lease).hosts
            start(first)
            expect_eq(1, len(fleet.run(1)))
            first.kill_agent()
            fleet.run(seconds - 20)
            start(second)
            expect_eq([], fleet.run(19))
            expect_eq([1], [turn.host for turn in fleet.run(4)])
            kept(fleet)


def test_a_long_lease_lasts_while_its_host_calls_even_through_a_loss():
    for fleet in fleets(cap(1)):
        first, second = working(fleet, 700 * SECOND).hosts
        start(first)
        turn, = fleet.run(1)
        first.rest()
        fleet.run(679)
        start(second)
        expect_eq([], fleet.run(10))
        fleet.store.come_back(None)
        expect_eq([], fleet.run(10))
        expect_eq(1, len(fleet.run(1)))
        expect_eq(700 * SECOND, turn.ended - turn.time)


def test_a_lost_record_waits_for_the_leases_of_a_host_that_is_away():
    for fleet in fleets(cap(1)):
        first, second = working(fleet, 3600 * SECOND, 30 * SECOND).hosts
        start(first)
        fleet.run(1)
        first.kill_agent()
        fleet.store.come_back(None)
        start(second)
        expect_eq([], fleet.run(29))
        assert fleet.run(10)
        kept(fleet)


def test_a_lost_record_waits_by_the_max_lease_of_the_host_that_is_away():
    for fleet in fleets(cap(1)):
        first, second = working(fleet, 3600 * SECOND, 10 * SECOND).hosts
        first.bucket.max_lease = 40 * SECOND
        start(first)
        fleet.run(5)
        first.kill_agent()
        second.start_agent()
        fleet.store.come_back(None)
        start(second)
        expect_eq([], fleet.run(35))
        assert fleet.run(15)
        kept(fleet)


def test_a_master_that_may_have_a_rival_prolongs_no_lease():
    for fleet in fleets(cap(1)):
        first, second = working(fleet, 3600 * SECOND).hosts
        fleet.store.replicas = [None]
        first.ask(b"site", 1)
        fleet.run(5)
        second.store = fleet.promote()
        fleet.run(590)
        start(second)
        expect_eq([1], [turn.host for turn in fleet.run(40)])
        kept(fleet)


def test_a_reset_frees_a_lease_only_once_its_host_has_revoked_it():
    for fleet in fleets(cap(1)):
        first, second = working(fleet, 3600 * SECOND).hosts
        first.ask(b"site", 1)
        fleet.run(1)
        first.stop_agent(5 * SECOND)
        fleet.store.call({"call": "reset"})
        start(second)
        expect_eq([], fleet.run(4.9))
        assert fleet.run(5)
        kept(fleet)


def test_a_reboot_frees_a_hosts_leases_at_once():
    for fleet in fleets(cap(1)):
        first, second = working(fleet, 3600 * SECOND).hosts
        start(first)
        fleet.run(1)
        first.rest()
        start(second)
        first.bucket.boot()
        first.start_agent()
        expect_eq([1], [turn.host for turn in fleet.run(1)])


def test_output_is_reserved_for_the_fleet_and_the_true_one_is_charged():
    for fleet in fleets(quota(1000, 3600, "output")):
        start(*working(fleet, 10 * SECOND, output=100, true_output=50).hosts)
        expect_eq(10, len(fleet.run(9)))
        expect_eq(5, len(fleet.run(10)))
        expect_eq(4, len(fleet.run(50)))
        kept(fleet)


def test_a_rate_of_output_is_used():
    for fleet in fleets(rate(1000, burst=1000, unit="output")):
        start(*working(fleet, 200 * MS, output=100, true_output=50).hosts)
        fleet.run(5)
        expect_within(0.9 * 400, 1.02 * 400, len(fleet.run(20)))


def test_output_that_a_dead_host_reserved_counts_as_used():
    for fleet in fleets(quota(1000, 3600, "output")):
        first, second = working(fleet, 5 * SECOND, 10 * SECOND, 100, 100).hosts
        start(first)
        expect_eq(10, len(fleet.run(1)))
        first.kill_agent()
        start(second)
        expect_eq([], fleet.run(30))


class Service:
    """Allows so many requests in each window, and says in every reply what is left."""

    def __init__(self, fleet, most, window):
        self.fleet, self.most, self.window = fleet, most, window
        self.counts = Counter()
        for host in fleet.hosts:
            host.bucket.before_end = self.reply

    def reply(self, turn):
        now = self.fleet.now
        self.counts[now // self.window] += 1
        allowance = Allowance("requests", self.most, "",
                              max(0, self.most - self.counts[now // self.window]),
                              self.window - now % self.window)
        self.fleet.hosts[turn.host].bucket.follow(turn, allowance)


def test_hosts_together_keep_within_an_allowance():
    for fleet in fleets(hosts=5):
        service = Service(working(fleet, 50 * MS), 200, 10 * SECOND)
        first = fleet.hosts[0]
        first.ask(b"site", 1)
        fleet.run(1)
        start(*fleet.hosts)
        shares = Counter(turn.host for turn in fleet.run(59))
        expect_within(190, 200, min(service.counts.values()))
        expect_within(190, 200, max(service.counts.values()))
        expect_eq(5, len(shares))


def test_the_first_allowance_counts_the_turns_that_other_hosts_have_out():
    for fleet in fleets():
        for host in fleet.hosts:
            host.bucket.follows = True
        service = Service(working(fleet, 50 * MS), 20, 3600 * SECOND)
        first, second = fleet.hosts
        second.bucket.lease_time = lambda: 5 * SECOND
        for _ in range(15):
            second.ask(b"site", 1)
        fleet.run(1)
        first.ask(b"site", 1)
        fleet.run(1)
        start(first)
        fleet.run(10)
        expect_eq(20, service.counts.total())


def test_a_loss_gives_back_nothing_that_other_hosts_spent_of_an_allowance():
    fleet = working(Fleet(server, 2), 50 * MS)
    Service(fleet, 10, 3600 * SECOND)
    first, second = fleet.hosts
    second.bucket.before_end = lambda turn: None
    first.bucket.ask(1)
    fleet.run(10)
    start(second)
    expect_eq(9, len(fleet.run(1)))
    fleet.store.come_back(None)
    expect_eq([], fleet.run(20))


def test_an_allowance_outlasts_the_record_and_ends_with_a_resume():
    fleet = working(Fleet(server, 2), 50 * MS)
    Service(fleet, 10, 3600 * SECOND)
    fleet.hosts[0].bucket.ask(1)
    fleet.run(10)
    fleet.store.come_back(None)
    start(fleet.hosts[1])
    expect_eq(9, len(fleet.run(20)))
    expect_eq(["0"], [each["left"] for each in fleet.store.status()["allowances"].values()])
    fleet.hosts[1].rest()
    fleet.hosts[1].bucket.ask(1)
    fleet.store.call({"call": "resume"})
    assert fleet.run(2)


with Server() as server:
    run_tests(globals())
