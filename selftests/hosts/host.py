# SPDX-License-Identifier: GPL-2.0
"""One host of the fleet: a guest, its agent, and its turns on the test's timeline.

The timeline is this machine's CLOCK_MONOTONIC, in nanoseconds. QEMU derives the guest's HPET
from that clock, so the guest's CLOCK_BOOTTIME differs from it by a constant.
"""

import json
import os
import queue
import shlex
import signal
import socket
import subprocess
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from python_ktap import PATIENCE, until
from relay import Relay, in_background, listen

TOP = Path(__file__).resolve().parents[2]
# Without the option a guest would count on a TSC whose rate it knows only roughly.
RUN = [str(TOP / "selftests/vm/run"), "--cpus=1", "--append=clocksource=hpet", "--timeout=3600"]
MS, SECOND = 10**6, 10**9
# No moment on the timeline is wrong by more than this.
ERROR = 2 * MS

now = time.monotonic_ns


class Failure(Exception):
    pass


class Host:
    """Only the main thread gives orders. Another reads, and only ever appends to _turns."""

    def __init__(self, name: str, out: Path, nginx_port: int, store_ports: list[int]) -> None:
        self.name = name
        self.out = out / name
        self.relay = Relay()
        self.killed = False
        self._listener = listen()
        self._control: socket.socket | None = None
        self._answers: queue.Queue[Any] = queue.Queue()
        self._turns: dict[str, list[tuple[int, int]]] = defaultdict(list)
        # The bounds of what must be added to the guest's clock.
        self._least, self._most = -2**63, 2**63

        direct = [self._listener.getsockname()[1], nginx_port]
        ports = {port: port for port in direct}
        ports |= {port: self.relay.lead_to(port) for port in store_ports}
        self.out.mkdir()
        with open(self.out / "log", "w") as log:
            self._rig = subprocess.Popen(
                [*RUN, f"--out={self.out}", *(f"--forward={g}:{h}" for g, h in ports.items()),
                 "--", "python3", "selftests/hosts/guest.py", *map(str, direct)],
                stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        in_background(self._read)

    def _read(self) -> None:
        self._control = self._listener.accept()[0]
        for line in self._control.makefile():
            kind, *rest = json.loads(line)
            if kind == "turn":
                self._turns[rest[0]].append((rest[1], rest[2]))
            else:
                self._answers.put(rest[0])

    def check_alive(self) -> None:
        if not self.killed and self._rig.poll() is not None:
            raise Failure(f"host {self.name} stopped: {(self.out / 'log').read_text()}")

    def _is_connected(self) -> bool:
        self.check_alive()
        return self._control is not None

    def order(self, *words: Any) -> Any:
        until(self._is_connected, f"host {self.name} to boot")
        assert self._control
        self._control.sendall(json.dumps(words).encode() + b"\n")
        try:
            return self._answers.get(timeout=PATIENCE)
        except queue.Empty:
            self.check_alive()
            raise Failure(f"host {self.name} did not answer {words}") from None

    def shell(self, command: str) -> str:
        return str(self.order("shell", command))

    def compare_clocks(self) -> bool:
        """The guest reads its clock between our two readings, however slow the exchange is."""
        for _ in range(10):
            before, guest, after = now(), self.order("clock"), now()
            self._least = max(self._least, before - guest)
            self._most = min(self._most, after - guest)
        if self._least > self._most:
            raise Failure(f"the clock of host {self.name} does not keep this machine's pace")
        return self._most - self._least <= 2 * ERROR

    def turns(self, bucket: str) -> list[tuple[int, int]]:
        """Returns the moment and the cost of each."""
        self.check_alive()
        offset = (self._least + self._most) // 2
        return [(moment + offset, cost) for moment, cost in self._turns[bucket]]

    def stat(self, bucket: str) -> Any:
        return json.loads(self.shell(f"leaky stat {bucket} --json"))

    def start_agent(self, store: str) -> None:
        self.shell(f"LEAKY_STORE={shlex.quote(store)} python3 -m leaky_share"
                   " >>$LEAKY_OUT/agent 2>&1 & echo $! >/run/agent")

    def signal_agent(self, name: str) -> None:
        self.shell(f"kill -{name} $(cat /run/agent)")

    def kill(self) -> None:
        self.killed = True
        os.kill(int((self.out / "pid").read_text()), signal.SIGKILL)
        self._rig.wait()

    def shut_down(self) -> None:
        """The rig then unloads the module, and looks for complaints of the kernel's."""
        assert self._control
        # Closing this end instead would race with the turns that the guest still reports,
        # and the guest could see its connection reset.
        self._control.sendall(b"\n")
        if self._rig.wait(PATIENCE):
            raise Failure(f"host {self.name} ended badly: {(self.out / 'log').read_text()}")

    def close(self) -> None:
        if self._rig.poll() is None:
            until(lambda: (self.out / "pid").exists() or self._rig.poll() is not None,
                  f"host {self.name} to start")
        if self._rig.poll() is None:
            self.kill()
