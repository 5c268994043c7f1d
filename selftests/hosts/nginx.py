# SPDX-License-Identifier: GPL-2.0
"""A real nginx on this machine's loopback. It has a page, and a limit, for each bucket."""

import subprocess
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from host import TOP
from relay import listen

# For each bucket, a rate a second and how many requests beyond the first pass at once, if any.
Limits = Mapping[str, tuple[int, int] | None]


class Nginx:
    def __init__(self, out: Path, limits: Limits) -> None:
        self._dir = out / "nginx"
        (self._dir / "www").mkdir(parents=True)
        with listen() as probe:
            self.port: int = probe.getsockname()[1]

        zones = locations = ""
        for name, limit in limits.items():
            (self._dir / "www" / name).touch()
            if limit:
                zones += f"limit_req_zone all zone={name}:1m rate={limit[0]}r/s;\n"
                locations += (f"location = /{name} "
                              f"{{ limit_req zone={name} burst={limit[1]} nodelay; }}\n")
        self._run("run_nginx", f"{zones}keepalive_requests 1000000; keepalive_timeout 1h;\n"
                  f"server {{ listen 127.0.0.1:{self.port};\n{locations}}}")

    def _run(self, function: str, text: str = "") -> None:
        """It is the guests' nginx, as to install one would start a service."""
        script = ('. "$0/vm/lib.sh"; . "$0/scripts/nginx.sh"; usr=$(guest_packages amd64)/usr; '
                  'PATH=$usr/sbin:$PATH LD_LIBRARY_PATH=$usr/lib/x86_64-linux-gnu "$1"')
        subprocess.run(["bash", "-c", script, str(TOP / "selftests"), function],
                       cwd=self._dir, input=text, text=True, check=True)

    def answers(self, bucket: str) -> Counter[str]:
        """Counts them by their status."""
        lines = (line.split() for line in (self._dir / "access.log").read_text().splitlines())
        return Counter(words[1] for words in lines if words[2:] == [bucket])

    def close(self) -> None:
        self._run("stop_nginx")
