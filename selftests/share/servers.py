# SPDX-License-Identifier: GPL-2.0
"""Real servers for a test, on loopback or a Unix socket.

LEAKY_TEST_SERVER is the program, by default Redis's. Debian's redis-tools has the server
under another name, and unlike redis-server it starts no service.
"""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import redis
from python_ktap import until

# What leaky-share(8) says that a user needs.
RIGHTS = ("~leaky:* +evalsha +eval +info +time +hmget +hset +hdel +hscan +unlink +select +wait "
          "+asking +cluster|slots")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class Server(contextlib.AbstractContextManager["Server"]):
    """It has the given lines of configuration, and keeps a snapshot only when told to SAVE."""

    def __init__(self, *lines: str, sentinel: bool = False, password: str | None = None) -> None:
        self.directory = Path(tempfile.mkdtemp(prefix="leaky-store-"))
        self.port = free_port()
        self.socket = self.directory / "socket"
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client: Any = redis.Redis(unix_socket_path=str(self.socket), password=password)

        config = self.directory / "config"
        config.write_text("\n".join([
            "bind 127.0.0.1", f"port {self.port}", f"unixsocket {self.socket}",
            f"dir {self.directory}", "logfile log",
            *([] if sentinel else ['save ""', "repl-diskless-sync-delay 0"]),
            *([f'requirepass "{password}"'] if password else []), *lines, ""]))
        self.command = ["redis-server", str(config), *(["--sentinel"] if sentinel else [])]
        self.start()

    def answers(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(f"the server stopped: {(self.directory / 'log').read_text()}")
        try:
            return bool(self.client.ping())
        except redis.ConnectionError:
            return False

    def start(self) -> None:
        program = os.environ.get("LEAKY_TEST_SERVER") or shutil.which("redis-server")
        self.process = subprocess.Popen(self.command, executable=program or "redis-check-rdb",
                                        stdin=subprocess.DEVNULL)
        until(self.answers, "the server to start")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def __exit__(self, *_: object) -> None:
        self.kill()
        shutil.rmtree(self.directory)


def replica_of(master: Server) -> Server:
    replica = Server(f"replicaof 127.0.0.1 {master.port}")
    until(lambda: replica.client.info("replication")["master_link_status"] == "up", "a replica")
    return replica


@contextlib.contextmanager
def cluster(size: int) -> Iterator[list[Server]]:
    """Yields masters that know each other. The first has every slot."""
    with contextlib.ExitStack() as stack:
        nodes: list[Server] = []
        for _ in range(size):
            bus = free_port()
            nodes.append(stack.enter_context(Server(
                "cluster-enabled yes", f"cluster-port {bus}", "cluster-allow-replica-migration no",
                f"user agent on >s3cret {RIGHTS}")))
            nodes[-1].client.execute_command("CLUSTER", "SET-CONFIG-EPOCH", len(nodes))
            nodes[0].client.execute_command("CLUSTER", "MEET", "127.0.0.1", nodes[-1].port, bus)
        nodes[0].client.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
        until(lambda: all(b"cluster_state:ok" in node.client.execute_command("CLUSTER", "INFO")
                          and node.client.execute_command("CLUSTER", "NODES").count(b"master")
                          == size for node in nodes), "the cluster to form")
        yield nodes


def sentinel_of(master: Server, name: str) -> Server:
    """Returns a Sentinel that decides alone, once it knows a replica."""
    sentinel = Server(f"sentinel monitor {name} 127.0.0.1 {master.port} 1",
                      f"sentinel down-after-milliseconds {name} 2000",
                      f"sentinel failover-timeout {name} 10000", sentinel=True)
    until(lambda: any(each.get("master-link-status") == "ok"
                      for each in sentinel.client.sentinel_slaves(name)),
          "Sentinel to find a replica")
    return sentinel
