# SPDX-License-Identifier: MIT
"""Running agents in real time, with a thread for each bucket."""

import contextlib
import errno
import functools
import logging
import os
import secrets
import socket
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from leaky import Removed, _abi

from . import identity
from .agent import Agent, Pause
from .bucket import KernelBucket, snapshot
from .facts import SECOND
from .store import Store, StoreError

log = logging.getLogger("leaky")

DEFAULT_NODE, NODES = Path("/dev/leaky"), Path("/dev/leaky.d")
# Opening a node gives one of these while the module is being reloaded, or is not loaded.
MODULE_AWAY = (errno.EBUSY, errno.ENOENT, errno.ENODEV, errno.ENXIO)
# Buckets are looked for this often, in seconds.
SCAN = 1.0
# The pause after a failure doubles from the one to the other. An agent must be back within a
# second of the store, since a new record waits only so long for hosts that it has not heard of.
RETRY_LEAST, RETRY_MOST = SECOND // 20, SECOND // 2

WAITING = "waiting for the module, which is being reloaded or is not loaded"
STATES = {
    "ok": "sharing",
    "starting": "the record is new or was lost; waiting a moment for other hosts",
    "recovering": "the record was lost; waiting for hosts that 'leaky-share status' names",
    "isolated": "the store lacks a replica and a host has stopped calling, so there may be "
                "another master; see 'leaky-share status'",
    "joining": "waiting for another host to learn of this one",
    "superseded": "another host has this one's name, from a copy of its disk; taking a new one",
}


def now() -> int:
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME) // 1000


class Notices:
    """Logs the state of one bucket, once for each change."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.last = ""

    def say(self, topic: str, text: str) -> None:
        if topic != self.last:
            log.info("%s: %s", self.name, text)
        self.last = topic

    def trouble(self, error: Exception) -> None:
        text = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
        if isinstance(error, OSError) and error.filename not in (None, self.name):
            text = f"{error.filename}: {text}"
        self.say(error.cause if isinstance(error, StoreError) else text,
                 f"{text}; no turns until that ends")


def run_agent(agent: Agent, bucket: KernelBucket, store: Store, notices: Notices) -> None:
    """Returns once the bucket is no longer shared."""
    retry = RETRY_LEAST
    while True:
        try:
            if call := agent.begin(now(), time.time_ns() // 1000):
                pause = agent.finish(call, store.sync(call.report.record, call.request), now())
                if text := STATES.get(agent.state):
                    notices.say(text, text)
                elif agent.state == "held":
                    # Holds are too common to log, unless the agent has yet to say that it shares.
                    left = (agent.held_until - now()) // SECOND
                    note = f", but the fleet is held for {left} s" if left > 0 else ""
                    notices.say(STATES["ok"], STATES["ok"] + note)
            elif bucket.info().extras.shared:
                notices.say("closed", "the bucket is closed; waiting for it to be restored")
                pause = Pause(0, SECOND)
            else:
                return
            retry = RETRY_LEAST
        except StoreError as error:
            notices.trouble(error)
            pause, retry = Pause(retry, retry), min(2 * retry, RETRY_MOST)

        if pause.least:
            time.sleep(pause.least / SECOND)
        if pause.most > pause.least:
            bucket.wait(pause.most - pause.least)


def device_error() -> int | None:
    try:
        os.close(os.open(DEFAULT_NODE, os.O_RDONLY))
    except OSError as error:
        return error.errno
    return None


def explain_failure(error: OSError, notices: Notices) -> None:
    name = notices.name
    if error.filename == name and error.errno in MODULE_AWAY and (
            error.errno == errno.EBUSY or device_error() in MODULE_AWAY):
        notices.say("away", WAITING)
    elif not isinstance(error, Removed):
        notices.trouble(error)
    # A short reload may be over by now, and then the bucket is still there.
    elif name != "default" and not (NODES / name).exists():
        notices.say("removed", "the bucket was removed")


def serve_bucket(notices: Notices, store: Store, directory: Path) -> None:
    name = notices.name
    path = directory / f"{name}.json"
    try:
        with contextlib.closing(KernelBucket(name)) as bucket:
            agent = Agent(bucket, identity.load(path), functools.partial(identity.store, path),
                          lambda: f"{socket.gethostname()}/{name}/{secrets.token_hex(4)}")
            run_agent(agent, bucket, store, notices)
        notices.say("unshared", "the bucket is not shared; give it --shared")
    except OSError as error:
        explain_failure(error, notices)
    except identity.Unreadable as error:
        notices.trouble(error)


def shared_buckets() -> dict[str, str]:
    """Returns the record of each shared bucket that an administrator or this user made.

    Other users' buckets are served only by name, or any user could join a fleet's record.
    """
    records, names = {}, ["default"]
    # The directory disappears with the last bucket, which may happen at any moment.
    with contextlib.suppress(OSError):
        names += os.listdir(NODES)
    for name in names:
        info = snapshot(name)
        if not info or not info.extras.shared:
            continue
        if info.flags & _abi.INFO_ADMIN or info.uid == os.geteuid():
            records[name] = info.extras.shared.decode()
    return records


def serve(names: Sequence[str], store: Store, directory: Path) -> NoReturn:
    """Serves the buckets that are named, or else all shared ones, as they come and go."""
    threads: dict[str, threading.Thread] = {}
    notices = functools.cache(Notices)
    if not names and not shared_buckets():
        log.info(WAITING if device_error() in MODULE_AWAY else
                 "no bucket is shared yet; give one --shared")
    while True:
        threads = {name: thread for name, thread in threads.items() if thread.is_alive()}
        # A node's mode gives EACCES. EPERM is from a cgroup's list of devices, which systemd
        # makes when the unit starts, and which lacks leaky if the module came later.
        if not threads and device_error() == errno.EPERM:
            log.error("this process is barred from %s, as when the module is loaded after the "
                      "unit starts; ending, to be started again", DEFAULT_NODE)
            sys.exit(1)
        for name in set(names or shared_buckets()) - set(threads):
            threads[name] = threading.Thread(target=serve_bucket, daemon=True,
                                             args=(notices(name), store, directory))
            threads[name].start()
        time.sleep(SCAN)
