# SPDX-License-Identifier: GPL-2.0
"""A real nginx on this machine's loopback. Each of its virtual hosts has its own limit."""

import subprocess
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from host import TOP
from relay import listen

# For each site, a rate a second and how many requests beyond the first pass at once, if any.
Limits = Mapping[str, tuple[int, int] | None]


class Nginx:
    def __init__(self, out: Path, limits: Limits) -> None:
        self._dir = out / "nginx"
        (self._dir / "www").mkdir(parents=True)
        (self._dir / "www/page").touch()
        with listen() as probe:
            self.port: int = probe.getsockname()[1]

        text = "keepalive_requests 1000000; keepalive_timeout 1h; client_header_timeout 1h;\n"
        for name, limit in limits.items():
            rule = ""
            if limit:
                text += f"limit_req_zone all zone={name}:1m rate={limit[0]}r/s;\n"
                rule = f"limit_req zone={name} burst={limit[1]} nodelay;"
            text += f"server {{ listen 127.0.0.1:{self.port}; server_name {name}; {rule} }}\n"
        self._run("run_nginx", text)

    def _run(self, function: str, text: str = "") -> None:
        """It is the guests' nginx, as to install one would start a service."""
        script = ('. "$0/vm/lib.sh"; . "$0/scripts/nginx.sh"; usr=$(guest_packages amd64)/usr; '
                  'PATH=$usr/sbin:$PATH LD_LIBRARY_PATH=$usr/lib/x86_64-linux-gnu "$1"')
        subprocess.run(["bash", "-c", script, str(TOP / "selftests"), function],
                       cwd=self._dir, input=text, text=True, check=True)

    def answers(self, site: str) -> Counter[str]:
        """Counts them by their status."""
        lines = (line.split() for line in (self._dir / "access.log").read_text().splitlines())
        return Counter(words[1] for words in lines if words[2:] == [site])

    def close(self) -> None:
        self._run("stop_nginx")
