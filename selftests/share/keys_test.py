#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""A simulated fleet shares the limits and the holds of its keys."""

from collections import Counter

from fleet import MS, Fleet, Network, calendar, cap, quota, rate
from leaky_share import keys
from leaky_share.facts import SECOND
from python_ktap import expect_eq, expect_within, run_tests
from servers import Server

HOUR = 3600 * SECOND


def fleet_of(hosts, key_limits, *limits):
    return Fleet(server, hosts, *limits, keys=key_limits).settle()


def sites(count):
    return [b"site%d" % number for number in range(count)]


def kept(fleet):
    expect_eq([], fleet.violations()[:3])


def stored_keys():
    return sum(1 for _ in server.client.hscan_iter("leaky:api", "k:*"))


def test_129_two_hosts_want_one_key():
    fleet = fleet_of(2, (rate(1), quota(5, 86400)))
    for host in fleet.hosts:
        host.crawl([b"site"])
    times = sorted(turn.time for turn in fleet.run(30))
    expect_eq(5, len(times))
    for earlier, later in zip(times, times[1:]):
        expect_within(SECOND, 1.02 * SECOND, later - earlier)


def test_hosts_take_turns_at_a_key():
    for limit in rate(5), rate(50, burst=10), quota(20, 2), calendar(20, 2):
        fleet = fleet_of(3, (limit,))
        for host in fleet.hosts:
            host.crawl([b"site"] * 10)
        fleet.run(4)
        shares = Counter(turn.host for turn in fleet.run(20))
        expect_within(0.9, 1.01, shares.total() / 20 / limit.amount * limit.window_ns / 10**9)
        for host in range(3):
            expect_within(0.25, 0.42, shares[host] / shares.total())
        kept(fleet)


def test_any_bytes_make_a_key():
    names = [b"", b"\0", b"a\0b", b"\xff\xfe", "é".encode(), b"\xe9", b'"\\*', b"k" * 255]
    fleet = fleet_of(2, (quota(3, 3600),))
    fleet.hosts[0].crawl(names)
    fleet.run(5)
    fleet.store.come_back(None)
    fleet.hosts[1].crawl(names)
    fleet.run(10)
    expect_eq(dict.fromkeys(names, 3),
              Counter(turn.key for host in fleet.hosts for turn in host.bucket.turns))


def test_131_a_hold_of_a_key_reaches_every_host_and_no_other_key():
    for key_limits in (rate(10),), ():
        fleet = fleet_of(2, key_limits, rate(100, burst=20))
        fleet.hosts[1].crawl([b"held", b"free"])
        fleet.run(2)
        fleet.hosts[0].keyed.hold_key(b"held", 5 * SECOND)
        fleet.run(0.5)
        expect_eq({b"free"}, {turn.key for turn in fleet.run(4.5)})
        assert b"held" in {turn.key for turn in fleet.run(0.2)}


def test_a_hold_of_a_key_outlasts_the_record_and_ends_with_a_resume():
    fleet = fleet_of(2, (rate(10),))
    fleet.hosts[0].keyed.hold_key(b"site", 60 * SECOND)
    fleet.run(1)
    fleet.store.come_back(None)
    fleet.hosts[1].crawl([b"site"])
    expect_eq([], fleet.run(20))
    fleet.hosts[0].keyed.hold_key(b"site", 0)
    assert fleet.run(4)


def test_a_resume_of_a_key_outlasts_a_lost_call_and_the_hold_does_not_come_back():
    fleet = fleet_of(2, (quota(100, 3600),))
    first, second = fleet.hosts
    first.ask(b"site", 50)
    turn, = fleet.run(1)
    first.keyed.hold_key(b"site", HOUR)
    fleet.run(1)
    second.cut_off = True
    second.keyed.hold_key(b"site", 0)
    fleet.run(3)
    second.cut_off = False
    fleet.run(3)
    first.bucket.refund(turn, 10)
    fleet.run(5)
    second.crawl([b"site"])
    expect_eq(60, len(fleet.run(5)))


def test_a_resume_of_a_key_counts_from_a_host_that_is_new_to_the_record():
    fleet = fleet_of(2, (rate(10),))
    first, second = fleet.hosts
    second.kill_agent()
    first.keyed.hold_key(b"site", HOUR)
    fleet.store.come_back(None)
    fleet.run(20)
    second.keyed.hold_key(b"site", 0)
    second.start_agent()
    second.crawl([b"site"])
    assert fleet.run(10)


def test_a_resume_that_is_late_lifts_no_hold_that_came_after_it():
    fleet = fleet_of(2, (rate(10),))
    first, second = fleet.hosts
    second.kill_agent()
    second.keyed.hold_key(b"site", 0)
    fleet.run(1)
    first.keyed.hold_key(b"site", HOUR)
    fleet.run(5)
    second.start_agent()
    second.crawl([b"site"])
    expect_eq([], fleet.run(10))


def test_many_keys_that_other_hosts_block_starve_no_other():
    fleet = fleet_of(2, (cap(1),))
    for host in fleet.hosts:
        host.bucket.lease_time = lambda: HOUR
        host.crawl(sites(800))
        fleet.run(2)
        fleet.network.round_trip = 20 * MS
    fleet.hosts[1].ask(b"free", 1)
    expect_eq([b"free"], [turn.key for turn in fleet.run(2)])


def test_a_reset_lifts_no_hold_that_the_record_has_yet_to_hear_of():
    fleet = fleet_of(2, (rate(10),))
    first, second = fleet.hosts
    fleet.store.call({"call": "reset"})
    serial = first.bucket.serial
    while first.bucket.serial == serial:
        fleet.run(0.0001)
    first.keyed.hold_key(b"site", HOUR)
    fleet.run(5)
    second.crawl([b"site"])
    expect_eq([], fleet.run(5))
    expect_eq(1, first.disk.resets)


def test_keys_with_no_limits_need_no_calls_and_no_room():
    counts = []
    for names in [b"one"] * 100, sites(100):
        fleet = fleet_of(3, (), rate(1000, burst=200))
        for host in fleet.hosts:
            host.crawl(names)
        fleet.run(2)
        before = fleet.store.calls
        counts.append(len(fleet.run(5)) / (fleet.store.calls - before))
        expect_eq(0, stored_keys())
    assert min(counts) >= 20, counts


def test_132_ten_hosts_crawl_ten_thousand_sites():
    fleet = fleet_of(10, (rate(1),), rate(1000, burst=200))
    for host in fleet.hosts:
        host.crawl(fleet.dice.sample(sites(10000), 10000))
    fleet.run(2)
    before = fleet.store.calls
    turns = len(fleet.run(5))
    expect_within(4500, 5200, turns)
    assert turns > 10 * (fleet.store.calls - before)
    fleet.hosts[0].kill_agent()
    fleet.hosts[1].stop_agent(3 * SECOND)
    fleet.hosts[2].cut_off = True
    fleet.run(2)
    fleet.store.come_back(None)
    fleet.run(6)
    assert len(fleet.run(2)) > 1800
    kept(fleet)


def test_hosts_that_all_want_the_same_few_sites_use_them_up():
    fleet = fleet_of(5, (rate(1),))
    for host in fleet.hosts:
        host.crawl(sites(50))
    fleet.run(3)
    expect_within(0.95 * 500, 500, len(fleet.run(10)))
    kept(fleet)


def test_a_refused_try_asks_for_credit_for_its_key():
    fleet = fleet_of(2, (rate(1),))
    bucket = fleet.hosts[0].keyed
    assert not bucket.try_key(b"site", 1)
    for _ in range(5):
        fleet.run(2)
        assert bucket.try_key(b"site", 1)
    kept(fleet)


def test_use_of_a_key_counts_once_however_often_it_is_sent():
    for network in Network(repeated=1), Network(MS, 1, 0.3, 0, 0.3):
        fleet = fleet_of(2, (quota(40, 3600),))
        fleet.network = network
        for host in fleet.hosts:
            host.crawl([b"site"])
        fleet.run(20)
        fleet.network = Network()
        fleet.run(120)
        expect_eq(40, sum(len(host.bucket.turns) for host in fleet.hosts))


def test_credit_for_a_key_that_is_never_reported_counts_as_spent_until_it_is():
    fleet = fleet_of(2, (quota(100, 3600),))
    first, second = fleet.hosts
    first.keyed.ask_key(b"site", *[1] * 5)
    fleet.run(0.0007)
    first.kill_agent()
    first.rest()
    second.crawl([b"site"])
    expect_eq(95, len(fleet.run(10)))


def test_a_true_cost_gives_room_back_to_its_key():
    fleet = fleet_of(2, (quota(100, 3600),))
    first, second = fleet.hosts
    first.keyed.ask_key(b"site", 90)
    turn, = fleet.run(1)
    first.bucket.refund(turn, 30)
    fleet.run(5)
    second.crawl([b"site"])
    expect_eq(40, len(fleet.run(10)))


def test_a_lost_record_gets_back_every_page_of_keys():
    names = sites(2 * keys.PAGE + 10)
    for network in Network(), Network(MS, 1, 0.2, 0, 0.2):
        fleet = fleet_of(2, (quota(2, 3600),))
        for name in names:
            fleet.hosts[0].keyed.ask_key(name, 1)
        expect_eq(len(names), len(fleet.run(5)))
        fleet.network = network
        fleet.store.come_back(None)
        fleet.hosts[1].crawl(names)
        fleet.run(20)
        fleet.network = Network()
        fleet.run(10)
        expect_eq(dict.fromkeys(names, 1),
                  Counter(turn.key for turn in fleet.hosts[1].bucket.turns))


def test_a_lost_record_waits_for_a_host_as_long_as_its_keys_remember():
    fleet = fleet_of(2, (quota(1, 60),))
    fleet.hosts[0].keyed.ask_key(b"site", 1)
    expect_eq(1, len(fleet.run(1)))
    fleet.hosts[0].kill_agent()
    fleet.store.come_back(None)
    fleet.hosts[1].crawl([b"site"])
    expect_eq([], fleet.run(59))
    expect_eq(1, len(fleet.run(15)))


def test_a_reset_forgets_the_use_of_keys():
    fleet = fleet_of(2, (quota(3, 3600),))
    for host in fleet.hosts:
        host.crawl([b"site"])
    expect_eq(3, len(fleet.run(5)))
    assert fleet.store.call({"call": "reset"})
    expect_eq(3, len(fleet.run(70)))


def test_keys_that_no_longer_matter_leave_the_record():
    fleet = fleet_of(2, (rate(1), cap(1)))
    for host in fleet.hosts:
        host.bucket.lease_time = lambda: 10 * MS
    most, names = 0, iter(sites(6000))
    for _ in range(60):
        for _ in range(100):
            fleet.dice.choice(fleet.hosts).keyed.ask_key(next(names), 1)
        expect_eq(100, len(fleet.run(0.5)))
        most = max(most, stored_keys())
    assert 200 <= most < 1000, most
    fleet.run(30)
    expect_eq(0, stored_keys())


with Server() as server:
    run_tests(globals())
