#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""leaky-share with the real module and a real store: two buckets of one machine share a record."""

import contextlib
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path += [f"{os.environ['LEAKY_TESTS']}/../../../selftests/{name}"
             for name in ("scripts", "share")]

import leaky  # noqa: E402
import promise  # noqa: E402
from python_ktap import (command, create, expect_eq, expect_within, raises,  # noqa: E402
                         run_tests, take, until)
from servers import RIGHTS, Server  # noqa: E402

AGENT = [sys.executable, "-m", "leaky_share"]
WAITING = "waiting for the module, which is being reloaded or is not loaded"
MODULE = Path("/sys/module/leaky")

records = itertools.count()


@contextlib.contextmanager
def running(*words):
    with subprocess.Popen(words, stderr=log) as process:
        try:
            yield process
        finally:
            process.kill()


def agent(*names):
    return running(*AGENT, *names)


def said():
    log.seek(0)
    return log.read()


def turns_until_blocked(name, most, patience, terms):
    bucket, times = leaky.Bucket(name), []
    with contextlib.suppress(leaky.TimedOut):
        while len(times) < most:
            take(bucket, timeout=patience, **terms)
            times.append(time.monotonic_ns())
    return times


def together(names, most, patience=8, **terms):
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda name: turns_until_blocked(name, most, patience, terms), names))


def test_one_agent_serves_buckets_as_they_come_and_go():
    options = "--rate 5/s --shared=pace"
    first = create(options)
    with raises(leaky.TimedOut, ""):
        take(leaky.Bucket(first), timeout=5)
    with agent():
        take(leaky.Bucket(first), timeout=60)
        second = create(options)
        take(leaky.Bucket(second), timeout=60)
        times = together([first, second], 10)
        expect_eq([10, 10], [len(each) for each in times])
        # These are the callers' own times, which may lag by their waking.
        expect_eq([], promise.check_rate([(each, 1) for each in sum(times, [])], 5, 10**9, 1,
                                         20 * 10**6))

        leaky.Bucket(first).hold(30)
        time.sleep(0.5)
        expect_eq([[]], together([second], 1, patience=29))
        take(leaky.Bucket(second), timeout=5)
        command("rm", first)
        command("rm", second)
        until(lambda: f"{second}: the bucket was removed" in said())


def test_an_agent_each_keeps_a_quota_through_a_kill_and_a_restart_of_the_store():
    names = [create("--quota 30/h --quota 900req/d --shared=quota") for _ in range(2)]
    with agent(names[0]) as first, agent(names[1]):
        expect_eq([5, 5], [len(each) for each in together(names, 5, patience=60)])
        server.client.save()
        with leaky.Bucket(names[0]).turn(cost=12) as turn:
            turn.cost = 8
        command("charge", names[1], "2")
        time.sleep(1)
        first.kill()
        server.kill()
        until(lambda: "cannot be reached" in said())
        time.sleep(0.4)  # The last credit expires.
        expect_eq([[], []], together(names, 1))
        expect_eq(1, said().count("cannot be reached"))

        server.start()
        expect_eq([[], []], together(names, 1))
        record, = json.loads(subprocess.check_output([*AGENT, "status", "--json", names[1]]))
        expect_eq(("recovering", 1), (record["state"], len(record["missing"])))
        with agent(names[0]):
            expect_eq(10, len(sum(together(names, 30, patience=20), [])))
            subprocess.run([*AGENT, "reset", names[0]], check=True)
            expect_eq(30, len(sum(together(names, 40), [])))


def test_a_calendar_resets_for_the_fleet():
    names = ["minute0", "minute1"]
    for name in names:
        command("create", name, "--quota", "4/min", "--resets", ":00 UTC", "--shared=minute")
    with agent(*names):
        offset = time.time_ns() - time.monotonic_ns()
        times = sum(together(names, 6, patience=200), [])
    expect_eq(12, len(times))
    expect_eq([], promise.check_calendar([(each + offset, 1) for each in times], 4, 60 * 10**9))


def test_an_overlarge_charge_blocks_the_fleets_rate_for_max_stall():
    names = [create("--rate 10/s --max-stall 30s --shared=stall") for _ in range(2)]
    with agent(*names):
        expect_eq([1, 1], [len(each) for each in together(names, 1, patience=60)])
        with raises(leaky.OutOfRange, ""):
            leaky.Bucket(names[0]).charge(4 * 10**9)
        time.sleep(0.5)
        expect_eq([[]], together(names[1:], 1, patience=29))
        take(leaky.Bucket(names[1]), timeout=2)


def pair(options):
    """Returns two buckets that share a record."""
    record = f"record{next(records)}"
    return [create(f"{options} --shared={record}") for _ in range(2)]


def start(*pairs):
    """Waits until the fleets give turns, with a key that the tests leave alone."""
    for name in itertools.chain(*pairs):
        bucket = leaky.Bucket(name)
        take(bucket, timeout=60, key=name if bucket.info().key_by else None)


def test_keys_have_one_limit_and_one_hold_on_all_hosts():
    limited, fair = pair("--key-rate 1/s --key-quota 5/d"), pair("--fair")
    with agent(*limited, *fair):
        start(limited, fair)
        times = together(limited, 9, patience=4, key="site")
        expect_eq((5, True), (len(sum(times, [])), all(times)))
        expect_eq([], promise.check_rate([(each, 1) for each in sum(times, [])], 1, 10**9, 1,
                                         20 * 10**6))
        expect_within(4, 4.5, (max(map(max, times)) - min(map(min, times))) / 10**9 + 0.02)

        for first, second in limited, fair:
            take(leaky.Bucket(second), timeout=1, key="held")
            leaky.Bucket(first).hold(5, key="held")
            held_at = time.monotonic()
            time.sleep(0.5)
            take(leaky.Bucket(second), timeout=1, key="other")
            take(leaky.Bucket(second), timeout=9, key="held")
            expect_within(4.99, 5.5, time.monotonic() - held_at)

        # Only the kernels now know what each key has used.
        server.kill()
        server.start()
        expect_eq([1, 1], [len(each) for each in together(limited, 1, patience=20, key="new")])
        expect_eq([[], []], together(limited, 1, patience=2, key="site"))


def leases_of(name, key):
    bucket, leases = leaky.Bucket(name), []
    for _ in range(3):
        with bucket.turn(key=key, timeout=20):
            begun = time.monotonic_ns()
            time.sleep(0.2)
            leases.append((begun, time.monotonic_ns()))
    return leases


def test_leases_are_counted_on_all_hosts_until_they_are_revoked():
    capped = pair("--shared-max-active 1 --max-lease 3s")
    spaced = pair("--key-gap 500ms --max-lease 3s")
    cases = (capped, None, 0), (spaced, "site", 0.5)
    with agent(capped[0], spaced[0]) as first, agent(capped[1], spaced[1]):
        start(capped, spaced)
        with ThreadPoolExecutor() as pool:
            for names, key, gap in cases:
                leases = sum(pool.map(leases_of, names, [key] * 2), [])
                expect_eq([], promise.check_cap(leases, 1, int(gap * 10**9)))

            with contextlib.ExitStack() as stack:
                # The gap must pass first, or it would make the other lease older.
                lost = [stack.enter_context(leaky.Bucket(names[0]).turn(key=key, timeout=9))
                        for names, key, _ in reversed(cases)][::-1]
                first.kill()
                later = [pool.submit(take, leaky.Bucket(names[1]), key=key, timeout=20)
                         for names, key, _ in cases]
                for (_, _, gap), turn, other in zip(cases, lost, later):
                    expect_within(3 + gap, 5 + gap, other.result().granted - turn.granted)
            expect_eq([True, True], [turn.revoked for turn in lost])


def test_a_command_is_stopped_before_its_lease_goes_to_another_host():
    names = pair("--shared-max-active 1")
    with agent(names[0]) as first, agent(names[1]):
        start(names)
        with running("leaky", "run", names[0], "sleep", "1h") as process:
            until(lambda: leaky.Bucket(names[0]).info().active)
            first.kill()
            time.sleep(590)
            expect_eq(None, process.poll())
            with leaky.Bucket(names[1]).turn(timeout=20):
                expect_eq(124, process.wait(0.1))


def test_what_a_server_says_and_the_output_reach_all_hosts():
    following, writing = pair("--follow"), pair("--quota 1000output/d")
    first, second = map(leaky.Bucket, following)
    with agent(*following, *writing):
        start(following, writing)
        with first.turn(timeout=2) as turn:
            turn.follow(429, {"Retry-After": "5"})
        refused_at = time.monotonic()
        time.sleep(0.5)
        with second.turn(timeout=9) as turn:
            expect_within(4.99, 5.5, time.monotonic() - refused_at)
            turn.follow(left=6, until=3600)
        time.sleep(0.5)
        expect_eq(6, len(sum(together(following, 9, patience=3), [])))

        # A refusal with no hint pauses for twice as long as the one before.
        subprocess.run([*AGENT, "resume", first.info().shared], check=True)
        for name in following:
            command("resume", name)
        for _ in range(4):
            with first.turn(timeout=9) as turn:
                turn.follow(429)
        pause, refused_at = first.info().blocked_for, time.monotonic()
        time.sleep(0.5)
        take(second, timeout=9)
        expect_within(max(1, pause - 0.01), pause + 0.5, time.monotonic() - refused_at)

        first, second = map(leaky.Bucket, writing)
        with first.turn(output=800, timeout=2) as turn:
            raises(leaky.TimedOut, "", take, second, output=300, timeout=2)
            turn.output = 98
        take(second, output=900, timeout=2)
        raises(leaky.TimedOut, "", take, first, output=1, timeout=2)


def accepts(*words):
    return not subprocess.run(["leaky", *words], stderr=subprocess.DEVNULL).returncode


def take_elsewhere(name, count, patience):
    """Returns how many turns came. No file stays open here, which would prevent a reload."""
    return sum(accepts("wait", name, "--timeout", str(patience)) for _ in range(count))


def begin_reload():
    """Makes this process the reloader, and checks that the agent lets go in time."""
    def accepted():
        # The agent may be looking for buckets just now.
        with contextlib.suppress(OSError):
            return (MODULE / "parameters/reloader").write_text(str(os.getpid()))

    until(accepted, "no other file to be open")
    time.sleep(0.2)
    expect_eq("0\n", (MODULE / "refcnt").read_text())


def test_the_agent_lets_go_for_a_reload_and_comes_back():
    for name, named in ("named", ["named"]), ("found", []):
        options = "create", name, "--quota", "12/d", "--shared"
        command(*options)
        before = len(said())
        with agent(*named) as process:
            expect_eq(3, take_elsewhere(name, 3, patience=60))

            # This reload is called off, and finds the agent waiting for a store that hangs.
            time.sleep(6)
            server.process.send_signal(signal.SIGSTOP)
            leaky.Bucket(name).hold(0.001)
            time.sleep(0.1)
            try:
                begin_reload()
            finally:
                server.process.send_signal(signal.SIGCONT)
                time.sleep(2)
                (MODULE / "parameters/reloader").write_text("0")
            expect_eq(3, take_elsewhere(name, 3, patience=5))

            # Nothing is restored after this one, so only the record knows of the six turns.
            time.sleep(6)
            begin_reload()
            subprocess.run(["busybox", "rmmod", "leaky"], check=True)
            time.sleep(3)
            subprocess.run(["busybox", "insmod", f"{os.environ['LEAKY_MODULES']}/leaky.ko",
                            f"reloader={os.getpid()}"], check=True)
            time.sleep(2)
            # A reloader makes the buckets before it lets others in, but the command cannot.
            process.send_signal(signal.SIGSTOP)
            (MODULE / "parameters/reloader").write_text("0")
            command(*options)
            process.send_signal(signal.SIGCONT)
            expect_eq(6, take_elsewhere(name, 8, patience=5))
        lines = [line.partition(f"{name}: ")[2] for line in said()[before:].splitlines()]
        expect_eq(["sharing", WAITING] * 2 + ["sharing"], lines[lines.index("sharing"):])
        command("rm", name)


def test_an_agent_that_is_barred_from_the_device_ends():
    group = Path(state, "devices")
    group.mkdir()
    subprocess.run(["busybox", "mount", "-t", "cgroup", "-o", "devices", "none", group], check=True)
    try:
        (group / "agent").mkdir()
        major = os.major(os.stat("/dev/leaky").st_rdev)
        (group / "agent/devices.deny").write_text(f"c {major}:* rw")
        result = subprocess.run(["sh", "-c", f'echo $$ >{group}/agent/cgroup.procs && exec "$@"',
                                 "sh", *AGENT], text=True, capture_output=True, timeout=300)
        expect_eq((1, True), (result.returncode, "barred from /dev/leaky" in result.stderr))
        (group / "agent").rmdir()
    finally:
        subprocess.run(["busybox", "umount", group], check=True)


def test_an_agent_makes_good_a_charge_from_before_a_reload_and_tells_of_a_hold():
    def used():
        record, = json.loads(subprocess.check_output([*AGENT, "status", "--json", name]))
        return record["limits"][0]["used"]

    name = create("--quota 1000/d --shared=late")
    install_module()
    command("charge", name, "300")
    with agent(name):
        until(lambda: f"{name}: sharing" in said())
    command("charge", name, "200")
    command("hold", name, "1h")
    command("reload")
    expect_eq(300, used())
    with agent(name):
        until(lambda: f"{name}: sharing, but the fleet is held" in said())
    expect_eq(500, used())
    command("rm", name)


def race(name, finished):
    """Returns the sum of the charges, the longest hold and the last capacity that were accepted."""
    charged = minutes = capacity = 0
    for n in itertools.count(10):
        charged += accepts("charge", name, "1")
        minutes = n if accepts("hold", name, f"{n}min") else minutes
        capacity = n if accepts("set", name, "--capacity", str(n)) else capacity
        if finished.wait(0.05):
            return charged, minutes, capacity


def install_module():
    """Makes the module under test the one that modprobe finds."""
    directory = Path(f"{state}/lib/modules/{os.uname().release}")
    directory.mkdir(parents=True, exist_ok=True)
    shutil.copy(f"{os.environ['LEAKY_MODULES']}/leaky.ko", directory)
    subprocess.run(["depmod", "-b", state], check=True, stderr=subprocess.DEVNULL)
    os.environ["MODPROBE_OPTIONS"] = f"-d {state}"


def test_what_is_accepted_during_reloads_stands():
    name, finished = create("--quota 100k/d --shared=race"), threading.Event()
    install_module()
    with running("leaky", "save", "--watch"), agent(name), ThreadPoolExecutor() as pool:
        expect_eq(5, take_elsewhere(name, 5, patience=60))
        racer = pool.submit(race, name, finished)
        try:
            # Some reloads find the agent at work, and others find it still away.
            for pause in [0.02, 0.3, 1.1, 0.7] * 5:
                command("reload")
                time.sleep(pause)
        finally:
            finished.set()
        charged, minutes, capacity = racer.result()
        # This hold is followed at once by a reload, so the agent may never have seen it.
        command("hold", name, f"{minutes + 10}min")
        command("reload")
        time.sleep(3)

        stat = json.loads(subprocess.check_output(["leaky", "stat", name, "--json"]))
        record, = json.loads(subprocess.check_output([*AGENT, "status", "--json", name]))
        assert charged >= 20
        expect_eq((5 + charged, capacity), (stat["limits"][0]["used"], stat["capacity"]))
        for hold in stat["blocked"]["for_ns"], record["hold_ns"]:
            expect_within(minutes + 9, minutes + 10, hold / (60 * 10**9))
        # Credit that a reload took counts as spent, so the record may have more.
        assert record["limits"][0]["used"] >= 5 + charged
        subprocess.run([*AGENT, "resume", name], check=True)
        expect_eq(1, take_elsewhere(name, 1, patience=10))


# The agents' user may do only what the manual asks for.
with Server(f"user agent on >s3cret {RIGHTS}") as server, tempfile.TemporaryDirectory() as state:
    log = open(f"{state}/log", "a+")
    os.environ.update(LEAKY_STORE=f"unix://agent:s3cret@{server.socket}", STATE_DIRECTORY=state)
    run_tests(globals())
