#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""The agent's ways to a real store, and what it says of a store that does not serve it."""

import dataclasses
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import redis
from fleet import Fleet, calendar, cap, quota, rate
from leaky_share import identity, status
from leaky_share.agent import Agent
from leaky_share.facts import SECOND, Allowance, Amount
from leaky_share.serve import now
from leaky_share.store import Store, StoreError
from model import Bucket, Clocks, Timeline
from python_ktap import expect_eq, raises, run_tests, until
from servers import RIGHTS, Server, cluster, free_port, replica_of, sentinel_of

PASSWORD = "s3cret/?#@ word"
QUOTED = "s3cret%2F%3F%23%40%20word"


def first_request():
    bucket = Bucket(Clocks(Timeline()), (rate(10), quota(500, 86400)), 0, lambda: None)
    return Agent(bucket, None, lambda _: None, lambda: "host\x1b[2J").begin(0, 0).request


def epoch(store):
    return store.sync("api", first_request())["epoch"]


def works(store):
    try:
        return epoch(store)
    except StoreError:
        return None


def command(url, *words, **variables):
    return subprocess.run([sys.executable, "-m", "leaky_share", *words], text=True,
                          capture_output=True, timeout=300,
                          env=os.environ | variables | {"LEAKY_STORE": url})


def expect_error(url, text):
    with raises(StoreError, text) as caught:
        epoch(Store(url))
    assert "s3cret" not in str(caught.exception)


def test_tcp_and_a_unix_socket_with_a_password():
    with Server(password=PASSWORD) as server:
        expect_eq(epoch(Store(f"redis://:{QUOTED}@127.0.0.1:{server.port}/3")),
                  epoch(Store(f" unix://:{QUOTED}@{server.socket}?db=3\r\n")))
        expect_error(f"redis://:s3cret@127.0.0.1:{server.port}", "refuses the password")
        expect_error(server.url, "needs a password")
        # redis-py speaks RESP3 from version 5, and by default from 8.
        if redis.VERSION[0] >= 5:
            assert epoch(Store(f"redis://:{QUOTED}@127.0.0.1:{server.port}?protocol=3"))
            expect_error(f"redis://:s3cret@127.0.0.1:{server.port}?protocol=3", "refuses the")
            expect_error(f"{server.url}?protocol=3", "needs a password")
    with Server('rename-command AUTH ""') as server:
        expect_error(f"redis://:s3cret@127.0.0.1:{server.port}", "AUTH")


def test_a_user_with_only_the_documented_rights():
    with Server(f"user agent on >s3cret {RIGHTS}", "user weak on >s3cret ~* +get",
                f"user loader on >s3cret {RIGHTS} -eval -cluster +script|load") as server:
        for user in "agent", "loader":
            server.client.script_flush()
            assert epoch(Store(f"redis://{user}:s3cret@127.0.0.1:{server.port}/1"))
        expect_error(f"redis://weak:s3cret@127.0.0.1:{server.port}", "does not allow")


def test_a_store_that_hides_info_is_refused_at_the_start():
    for line in "user default on nopass ~* +@all -info", 'rename-command INFO ""':
        with Server(line) as server:
            expect_error(server.url, "read INFO")
            result = command(server.url, "serve", STATE_DIRECTORY=str(server.directory))
            expect_eq((1, True), (result.returncode, "read INFO" in result.stderr))


def test_a_silent_server_is_tried_once_and_for_a_second():
    with socket.create_server(("127.0.0.1", 0)) as silent, Server() as master, Server(
            f"sentinel monitor main 127.0.0.1 {master.port} 1", sentinel=True) as sentinel:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        store = Store(f"redis+sentinel://{address},127.0.0.1:{sentinel.port}/main")
        assert epoch(store)
        expect_error(f"redis://{address}", "cannot be reached")
        silent.setblocking(False)
        for _ in range(2):
            silent.accept()[0].close()
        with raises(BlockingIOError, ""):
            silent.accept()
        pool = store.nodes.client(store.nodes.named).connection_pool
        first = pool.sentinel_manager.sentinels[0].connection_pool.make_connection()
        expect_eq((1, 1), (first.socket_connect_timeout, first.socket_timeout))


def test_a_cluster_by_any_node_while_the_slot_moves_and_the_named_node_fails():
    def tell(node, *words):
        return node.client.execute_command("CLUSTER", *words)

    with cluster(2) as (old, new):
        stores = [Store(f"redis://agent:s3cret@127.0.0.1:{node.port}") for node in (old, new)]
        idle = Store(f"redis://agent:s3cret@127.0.0.1:{old.port}")
        before, = {epoch(store) for store in stores}
        slot = tell(old, "KEYSLOT", "leaky:api")
        tell(new, "SETSLOT", slot, "IMPORTING", tell(old, "MYID"))
        tell(old, "SETSLOT", slot, "MIGRATING", tell(new, "MYID"))
        expect_eq({before}, {epoch(store) for store in stores})

        old.client.migrate("127.0.0.1", new.port, "leaky:api", 0, 60000)
        after, = {epoch(store) for store in stores}
        assert after != before
        for node in new, old:
            tell(node, "SETSLOT", slot, "NODE", tell(new, "MYID"))
        expect_eq({after}, {epoch(store) for store in stores})

        # This one has never been sent to the other node.
        idle.check()
        old.kill()
        assert not works(idle)
        expect_eq(after, epoch(idle))


def test_tls_checks_the_certificate_and_its_name():
    with tempfile.TemporaryDirectory() as directory:
        key, certificate, port = f"{directory}/key", f"{directory}/certificate", free_port()
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                        "ec_paramgen_curve:prime256v1", "-nodes", "-subj", "/CN=store", "-addext",
                        "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate],
                       check=True, capture_output=True)
        with Server(f"tls-port {port}", f"tls-key-file {key}", f"tls-cert-file {certificate}",
                    "tls-auth-clients no"):
            assert epoch(Store(f"rediss://127.0.0.1:{port}?ssl_ca_certs={certificate}"))
            expect_error(f"rediss://127.0.0.1:{port}", "certificate verify failed")
            expect_error(f"rediss://localhost:{port}?ssl_ca_certs={certificate}", "mismatch")
            assert epoch(Store(f"rediss://127.0.0.1:{port}?ssl_cert_reqs=none"))


def test_a_store_that_is_down_full_or_read_only():
    with Server() as server:
        store = Store(server.url)
        before = epoch(store)
        for setting, bad, good, text in [("maxmemory", 1, 0, "is full"),
                                         ("min-replicas-to-write", 1, 0, "more replicas")]:
            server.client.config_set(setting, bad)
            expect_error(server.url, text)
            server.client.config_set(setting, good)
            expect_eq(before, epoch(store))
        with replica_of(server) as replica:
            expect_error(replica.url, "is read-only")
        server.kill()
        expect_error(server.url, "cannot be reached")


def test_a_flushed_script_is_loaded_again():
    with Server() as server:
        store = Store(server.url)
        before = epoch(store)
        server.client.script_flush()
        expect_eq(before, epoch(store))


def test_a_restart_from_a_snapshot_and_an_eviction_lose_the_record():
    with Server() as server:
        store = Store(server.url)
        first = epoch(store)
        server.client.save()
        server.kill()
        server.start()
        assert server.client.exists("leaky:api")
        until(lambda: works(store), "the store again")
        second = epoch(store)

        server.client.config_set("maxmemory-policy", "allkeys-lru")
        server.client.config_set("maxmemory", 1)
        until(lambda: not server.client.exists("leaky:api"), "an eviction")
        server.client.config_set("maxmemory", 0)
        expect_eq(3, len({first, second, epoch(store)}))


def test_sentinel_leads_to_the_new_master_which_has_lost_the_record():
    with Server() as master, replica_of(master) as replica, sentinel_of(master, "main") as sentinel:
        store = Store(f"redis+sentinel://127.0.0.1:{free_port()},127.0.0.1:{sentinel.port}/main/0")
        before = epoch(store)
        until(lambda: replica.client.exists("leaky:api"), "the record on the replica")
        master.kill()
        until(lambda: works(store), "a failover")
        assert epoch(store) != before
        expect_error(f"redis+sentinel://:s3cret@127.0.0.1:{sentinel.port}/other", "No master")


def test_the_record_outlasts_the_new_ids_for_a_first_and_a_last_replica():
    def replication_id():
        epoch(store)
        return master.client.info("replication")["master_replid"]

    with Server("repl-backlog-ttl 1") as master:
        store = Store(master.url)
        before, first = epoch(store), replication_id()
        with replica_of(master):
            second = replication_id()
        until(lambda: replication_id() != second, "another id")
        assert first != second
        expect_eq(before, epoch(store))


def test_the_former_master_stops_when_sentinel_has_taken_a_host_elsewhere():
    def call(agent, store):
        timeline.run_until(now() - start)
        each = agent.begin(timeline.now, time.time_ns() // 1000)
        answer = store.sync("api", each.request)
        agent.finish(each, answer, now() - start)
        return answer

    def all_are(state, *pairs):
        return {call(*pair)["state"] for pair in pairs} == {state}

    timeline, start = Timeline(), now()
    stays, leaves = (Agent(Bucket(Clocks(timeline), (rate(10),), 0, lambda: None), None,
                           lambda _: None, name.__str__) for name in ("stays", "leaves"))
    stays.bucket.ask(*[1] * 10000)
    leaves.bucket.ask(*[1] * 10000)
    with Server() as master, replica_of(master) as replica, sentinel_of(master, "main") as sentinel:
        old, url = Store(master.url), f"redis+sentinel://127.0.0.1:{sentinel.port}/main"
        until(lambda: all_are("ok", (stays, old), (leaves, old)), "both hosts to be served")
        # Sentinel cannot tell the old master to step down, as if it were cut off from it.
        master.client.execute_command("ACL", "SETUSER", "default", "-slaveof", "-replicaof")
        sentinel.client.execute_command("SENTINEL", "FAILOVER", "main")
        until(lambda: all_are("ok", (stays, old), (leaves, old)) and sentinel.client
              .sentinel_master("main")["port"] == replica.port, "the failover")

        new = Store(url)
        until(lambda: (call(stays, old), call(leaves, new))[1]["state"] == "ok", "the new master")
        answer = call(stays, old)
        expect_eq(("isolated", 0), (answer["state"], answer["credit"][0]))
        assert "another master" in command(master.url, "status", "api").stdout
        until(lambda: all_are("ok", (stays, new), (leaves, new)), "both hosts to be served again")


def test_with_replicas_a_master_that_is_alone_gives_no_answer():
    with Server() as master:
        store = Store(f"{master.url}?replicas=1")
        with replica_of(master):
            until(lambda: works(store), "the replica to keep up")
        expect_error(f"{master.url}?replicas=1", "fewer than 1 replicas")


def test_a_later_format_and_another_key_are_left_alone():
    with Server() as server:
        epoch(Store(server.url))
        server.client.hset("leaky:api", "format", 3)
        before = server.client.hgetall("leaky:api")
        expect_error(server.url, "later format")
        assert "later format" in command(server.url, "reset", "api").stderr
        expect_eq(before, server.client.hgetall("leaky:api"))
        server.client.set("leaky:api", "text")
        expect_error(server.url, "something else")


def test_a_record_and_an_identity_of_format_1_open():
    with Server() as server:
        store = Store(server.url)
        epoch(store)
        sample = json.loads(Path("format_1.json").read_text())
        writer = server.client.hget("leaky:api", "server")
        server.client.delete("leaky:api")
        server.client.hset("leaky:api", mapping={"format": 1, "server": writer,
                                                 "state": bytes.fromhex(sample["state"])})
        known = identity.parse(json.dumps(sample["identity"]).encode())
        found = status.fetch(store, "api")
        expect_eq(list(known.hosts), [host["name"] for host in found["hosts"]])
        expect_eq([("--quota 900/h --resets 'each 3600 s'", 70), ("--rate 10/s --burst 40", 0),
                   ("--quota 500req/d", 7)], [tuple(each.values()) for each in found["limits"]])
        expect_eq(b"1", server.client.hget("leaky:api", "format"))
        expect_eq(known.epoch, epoch(store))
        expect_eq(b"2", server.client.hget("leaky:api", "format"))
        assert found["limits"][2] in status.fetch(store, "api")["limits"]


def test_a_fleet_goes_on_from_a_record_of_format_1_with_all_its_use():
    """The hosts of that record have used 70 in 7 requests, and their buckets remember none."""
    sample = json.loads(Path("format_1.json").read_text())
    known = identity.parse(json.dumps(sample["identity"]).encode())
    for cost, turns in (1, 493), (10, 83):
        with Server() as server:
            fleet = Fleet(server, 0, quota(500, 86400, "requests"), calendar(900, 3600),
                          rate(10, burst=40))
            fleet.run(40)
            writer = f"{fleet.store.run_id:040x}{fleet.store.replication_id:040x}"
            server.client.hset("leaky:api", mapping={"format": 1, "server": writer,
                                                     "state": bytes.fromhex(sample["state"])})
            for name, used in zip(known.hosts, [Amount(30, 3), Amount(40, 4)]):
                host = fleet.add_host()
                host.disk = dataclasses.replace(known, name=name)
                host.bucket.used, host.bucket.serial = used, 1000
                host.start_agent()
                host.keep_busy(cost=lambda: cost)
            expect_eq(turns, len(fleet.run(120)))
            expect_eq({known.epoch}, {host.disk.epoch for host in fleet.hosts})


def test_a_damaged_identity_names_its_file():
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "api.json")
        assert identity.load(path) is None
        known = identity.Identity(record="api", name="a", hosts=("a", "b"))
        identity.store(path, known)
        expect_eq(known, identity.load(path))
        text = path.read_text()
        for bad in "", "[]", text[:-9], text.replace('"b"', "7"), text.replace('t": 2', 't": 3'):
            path.write_text(bad)
            with raises(identity.Unreadable, "api.json"):
                identity.load(path)


def test_a_bad_url_is_refused_and_not_repeated():
    for url in ["", "s3cret", "http://:s3cret@127.0.0.1", "redis://", "redis://:s3cret@",
                "redis://:s3cret@127.0.0.1:x", "redis://:s3cret@127.0.0.1/x", "unix://",
                "redis://:s3cret/x@127.0.0.1", "redis://:s3cret#x@127.0.0.1", "redis://[s3cret",
                "redis://:s3cret@127.0.0.1?replicas=all", "redis://:s3cret@127.0.0.1?s3cret=1",
                "redis://:s3cret@127.0.0.1?replicas", "redis+sentinel://:s3cret@127.0.0.1",
                "redis://:s3cret\uff03@127.0.0.1", "redis://s3cret@127.0.0.1",
                "redis://:s3cret@:6379", "unix://run/socket"]:
        with raises(ValueError, ".") as caught:
            Store(url)
        assert "s3cret" not in str(caught.exception), url
    for result in command("", "status"), command("s3cret", "status"):
        expect_eq(2, result.returncode)
        assert "LEAKY_STORE" in result.stderr and "s3cret" not in result.stderr


def test_status_is_plain_text_or_json():
    with Server() as server:
        assert "no record" in command(server.url, "status", "api").stdout
        expect_eq(1, command(server.url, "resume", "api").returncode)
        epoch(Store(server.url))
        text = command(server.url, "status", "api").stdout
        assert "host\\x1b[2J" in text and "--rate 10/s --quota 500/d" in text, text
        record, = json.loads(command(server.url, "status", "--json", "api").stdout)
        expect_eq(("starting", "host\x1b[2J"), (record["state"], record["hosts"][0]["name"]))
        expect_eq(0, command(server.url, "reset", "api").returncode)


def test_status_has_caps_output_and_allowances():
    with Server() as server:
        fleet = Fleet(server, 1, cap(3), quota(900, 60, "output")).settle()
        bucket = fleet.hosts[0].bucket
        bucket.lease_time = lambda: 3600 * SECOND
        bucket.ask(1)
        turn, = fleet.run(10)
        bucket.follow(turn, Allowance("requests", 100, "core", 7, 3600 * SECOND))
        fleet.run(10)
        text = "\n".join(status.lines(status.describe("api", fleet.store.status())))
    for line in ("--shared-max-active 3: 1 used", "--quota '900 output/min': 0 used",
                 "allowed  7 of 100 requests for 35"):
        assert line in text, text


def test_the_largest_amounts_and_windows_stay_exact():
    with Server() as server:
        for limit in quota(2**48, 366 * 86400), calendar(2**48, 86400):
            fleet = Fleet(server, 1, limit).settle()
            fleet.hosts[0].bucket.charge(2**48 - 3)
            fleet.hosts[0].keep_busy()
            expect_eq(3, len(fleet.run(10)))
        fleet = Fleet(server, 1, quota(1, 1e-9), rate(2**48, 1e-9, burst=2**48)).settle()
        fleet.hosts[0].keep_busy()
        fleet.timeline.run_until(fleet.now + SECOND // 10)
        assert fleet.hosts[0].bucket.turns


run_tests(globals())
